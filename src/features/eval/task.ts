export interface Task {
  /** Lower case with hyphens. */
  name: string;
  /** The repository's only commit. */
  files: Record<string, string>;
  /** What the user types. A later prompt continues the session in a new process. */
  prompts: string[];
  /** A command that the repository offers and the first prompt names, so every agent may run it. It never decides the grade. */
  check?: string;
  /** A bash command, run in the repository, that passes only once the task is done. `$ANSWER` is a file with the last reply. */
  grader: string;
  /** A bash command that does the task. It proves that `grader` can pass, and shows which files need to change. */
  solution: string;
}
