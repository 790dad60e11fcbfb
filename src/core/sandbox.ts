/** Confines the commands that the model chooses. Commands that the user types never pass through it. */
export interface Sandbox {
  /**
   * The argument list that runs `argv` confined as an agent in the folder `cwd` is.
   * `command` is the shell line, for matching exclusions.
   */
  confine(argv: string[], command: string, cwd: string): string[];
  /**
   * As `confine`, for a program that must leave the project of `checkout` as it is, and may also write in `scratch`.
   * It confines even while the sandbox is off. Where the backend fails, it throws unless the sandbox is off.
   */
  confineReader(argv: string[], checkout: string, scratch: string): string[];
  /** One line for the model on what holds for commands in `cwd` just now. */
  summarise(cwd: string): string;
  /** A line naming the denied path and how to allow it, if `output` shows that the sandbox refused something. */
  explainDenial(output: string, cwd: string): string | undefined;
}
