import { Refusal } from "./failure.ts";
import { isWithin } from "./within.ts";

/** Confines the commands that the model chooses. Commands that the user types never pass through it. */
export interface Sandbox {
  /**
   * The argument list that runs `argv` confined as an agent in the folder `cwd` is.
   * `command` is the shell line, for matching exclusions.
   */
  confine(argv: string[], command: string, cwd: string): string[];
  /** As `confine`, with no writable root and no network. It is for a command that the gate has found only to look. */
  confineLooking(argv: string[], cwd: string): string[];
  /**
   * As `confine`, for a program that must leave the project of `checkout` as it is, and may also write in `scratch`.
   * It confines even while the sandbox is off. Where the backend fails, it throws unless the sandbox is off.
   */
  confineReader(argv: string[], checkout: string, scratch: string): string[];
  /** One line for the model on what holds for commands in `cwd` just now. */
  summarise(cwd: string): string;
  /** What the sandbox refused, if `output` shows that it refused something. */
  explainDenial(output: string, cwd: string): Denial | undefined;
}

/** Something that the sandbox did not let a command or a file tool do. */
export interface Denial {
  /** The cause and the remedy, for the model. */
  text: string;
  /** The real path that could not be written, when that is known. */
  path?: string;
  /** The argument of `/sandbox allow` that lets the same call through, when one does. */
  offer?: string;
  /** The command has done a part of its work, which running it again would not mend. */
  halfDone?: boolean;
}

/** The gate refused a call that would write outside the boundary. */
export class SandboxRefusal extends Refusal {
  readonly denial: Denial;

  constructor(denial: Denial) {
    super(denial.text);
    this.denial = denial;
  }
}

/** Where the model may write, by a file tool or by a command. Every path is real. */
export interface Boundary {
  /** The working directory, unless that lies above the user's home folder. */
  workspace: string | undefined;
  /** Temp folders, toolchain caches and `writablePaths`. */
  roots: string[];
  /** The roots that are temp folders and caches, where nothing is worth a question. */
  scratch?: string[];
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

/** What to open for a refused path: its folder, or the path alone where that folder is the home folder or wider. */
export function offerFor({ userHome }: Boundary, path: string): string {
  const folder = path.slice(0, path.lastIndexOf("/"));
  return isWithin(folder, userHome) ? path : `${folder}/`;
}

export function howToAllow({ plankHome, mainCheckout }: Boundary, offer: string): string {
  const forThisRun = `The user can allow it for this run with "/sandbox allow ${offer}"`;
  // No root opens the checkout that a worktree keeps the model out of.
  return offer === `${mainCheckout}/`
    ? `${forThisRun}.`
    : `${forThisRun}, or for good with "writablePaths" in ${plankHome}/sandbox.json.`;
}
