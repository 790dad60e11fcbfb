import { existsSync } from "node:fs";
import { join } from "node:path";
import type { Configured } from "../../../config/configured.ts";
import type { Embedder } from "../../../core/embedder.ts";
import type { Turn } from "../../../core/turn.ts";
import { isWithin } from "../../../core/within.ts";
import { worktreeAt } from "../../../core/worktree.ts";
import { findProjectRoot, realPath } from "../../../platform/paths.ts";
import { isLikelySecret } from "../../../platform/secret-files.ts";
import type { Searcher } from "./searcher.ts";

type Ranking = Configured["settings"]["index.ranking"];

/** Work that someone waits for, and may cancel. */
export type Work = Pick<Turn, "signal" | "emit">;

export interface Question {
  text: string;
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

/** The way in to the indexes of this run's trees. What reads and writes them is loaded on first use. */
export class ProjectIndex {
  readonly configured: Configured;
  readonly #mayRead: (path: string) => boolean;
  #realHome: string | undefined;
  #searcher: Searcher | undefined;
  #embedder: Promise<Embedder | undefined> | undefined;

  constructor(configured: Configured, mayRead: (path: string) => boolean) {
    this.configured = configured;
    this.#mayRead = mayRead;
  }

  /** `path` is a real path. The index outlasts this run, so neither `yolo` nor an allow rule lets a secret in. */
  admits(path: string): boolean {
    this.#realHome ??= realPath("/", this.configured.home);
    return !isLikelySecret(path) && !isWithin(this.#realHome, path) && this.#mayRead(path);
  }

  embedder(): Promise<Embedder | undefined> {
    return (this.#embedder ??= import("../embeddings.ts").then(({ embedderFor }) =>
      embedderFor(this.configured),
    ));
  }

  async search(root: string, question: Question, work: Work): Promise<Answer> {
    const { Searcher } = await import("./searcher.ts");
    return (this.#searcher ??= new Searcher(this)).search(root, question, work);
  }

  async close(): Promise<void> {
    await (await this.#embedder?.catch(() => undefined))?.close();
  }
}

/** The tree that an agent in this folder searches. */
export function treeAt(folder: string): string {
  return worktreeAt(folder)?.path ?? findProjectRoot(folder);
}

export function indexFolder(home: string): string {
  return join(home, "project-index");
}

/** One database for each tree, so a worktree has its own. `root` is a real path. */
export function indexPath(home: string, root: string): string {
  return join(indexFolder(home), `${Bun.hash(root).toString(16)}.sqlite`);
}

export function isBuilt(home: string, root: string): boolean {
  return existsSync(indexPath(home, root));
}
