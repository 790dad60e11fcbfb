import { existsSync, mkdirSync, readFileSync, renameSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import type { Attempt } from "../../src/features/eval/attempt.ts";
import type { Task } from "../../src/features/eval/task.ts";

/**
 * One agent's attempts under one set of conditions. Each has a file, named by its task's content, so an interrupted run
 * loses only the last, runs side by side share the folder, and a changed task outdates no other.
 */
export class Results {
  readonly folder: string;

  constructor(folder: string) {
    this.folder = folder;
    mkdirSync(folder, { recursive: true });
  }

  get(task: Task, seed: number): Attempt | undefined {
    const path = this.#path(task, seed);
    return existsSync(path) ? JSON.parse(readFileSync(path, "utf8")) : undefined;
  }

  add(task: Task, attempt: Attempt): void {
    const path = this.#path(task, attempt.seed);
    const partial = `${path}.${process.pid}.partial`;
    writeFileSync(partial, JSON.stringify(attempt, undefined, 2));
    renameSync(partial, path);
  }

  #path(task: Task, seed: number): string {
    const digest = Bun.SHA256.hash(JSON.stringify(task), "hex").slice(0, 8);
    return join(this.folder, `${task.name}.${seed}.${digest}.json`);
  }
}
