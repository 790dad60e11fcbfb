import { isWithin } from "./within.ts";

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

/** Where the model may write, by a file tool or by a command. Every path is real. */
export interface Boundary {
  /** The working directory, unless that lies above the user's home folder. */
  workspace: string | undefined;
  /** Temp folders, toolchain caches and `writablePaths`. */
  roots: string[];
  /** The git directory of the workspace and, for a linked worktree, the one that it shares. */
  git: GitDirectories | undefined;
  /** Set in one of plank's worktrees. It stays closed also under a root, such as a temp folder. */
  mainCheckout?: string;
  /** Closed, also under a root, until the user grants it. */
  plankHome: string;
  userHome: string;
  /** What the user has opened for the rest of the run. */
  grants: string[];
}

export interface GitDirectories {
  own: string;
  common: string;
}

/**
 * Tells how to open a refused path. `name` is the path as it should be granted on its own, which is
 * what is offered when its folder is the home folder or wider.
 */
export function howToAllow({ userHome, plankHome }: Boundary, path: string, name = path): string {
  const folder = path.slice(0, path.lastIndexOf("/"));
  const offer = isWithin(folder, userHome) ? name : `${folder}/`;
  return `The user can allow it for this run with "/sandbox allow ${offer}", or for good with "writablePaths" in ${plankHome}/sandbox.json.`;
}
