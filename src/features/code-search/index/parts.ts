import type { Embedder } from "../../../core/embedder.ts";
import type { Outliner } from "../../../core/syntax.ts";

export type Ranking = "both" | "keywords" | "embeddings";

export interface IndexParts {
  home: string;
  /** The files under `root` that nothing ignores, relative to it. No link is followed or listed. */
  listFiles(root: string, signal: AbortSignal): Promise<string[]>;
  /** Whether a file, given by its real path, may be in the index. */
  admits(path: string): boolean;
  /** Differs whenever `admits` may have changed its mind, so that a search need not ask about every file. */
  rules(): string;
  outline: Outliner;
  embedder(): Promise<Embedder | undefined>;
  limits(): { fileBytes: number; files: number };
}

/** Work that someone waits for, and may cancel. */
export interface Work {
  signal: AbortSignal;
  progress: (activity: string, count?: { done: number; total: number; unit: string }) => void;
}

export interface Question {
  text: string;
  ranking: Ranking;
  /** A file or folder, relative to the project. */
  scope?: string;
  /** What the asker may see of the index, by real path. */
  mayRead?: (path: string) => boolean;
}

/** Lines start at 1, and a range includes both ends. */
export interface Location {
  path: string;
  startLine: number;
  endLine: number;
  /** The definitions there, if any. */
  name: string;
}

export interface Hit extends Location {
  /** One line for each line of the range. */
  text: string;
}

export interface Answer {
  status: "ok" | "empty" | "not_built" | "stale" | "unavailable" | "error";
  /** The ranking that was used, which is less than was asked for when embeddings are missing. */
  ranking?: Ranking;
  notes: string[];
  hits: Hit[];
  /** Definitions that the best hits use. */
  related: Location[];
}
