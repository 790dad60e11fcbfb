/** Where the model may write, by a file tool or by a command. Every path is real. */
export interface Boundary {
  /** The working directory, unless that lies above the user's home folder. */
  workspace: string | undefined;
  /** Temp folders, toolchain caches and `writablePaths`. */
  roots: string[];
  /** The git directory of the workspace and, for a linked worktree, the one that it shares. */
  git: GitDirectories | undefined;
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
