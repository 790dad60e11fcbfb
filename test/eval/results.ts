import { mkdirSync, readFileSync, readdirSync, renameSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import type { Attempt } from "./attempt.ts";

/** One agent's attempts under one set of conditions: a file for each, so that an interrupted run loses only the last. */
export class Results {
  readonly folder: string;

  constructor(folder: string) {
    this.folder = folder;
    mkdirSync(folder, { recursive: true });
  }

  all(): Attempt[] {
    const files = readdirSync(this.folder).filter((file) => file.endsWith(".json"));
    return files.sort().map((file) => JSON.parse(readFileSync(join(this.folder, file), "utf8")));
  }

  has(task: string, seed: number): boolean {
    return this.all().some((attempt) => attempt.task === task && attempt.seed === seed);
  }

  add(attempt: Attempt): void {
    const path = join(this.folder, `${attempt.task}.${attempt.seed}`);
    writeFileSync(`${path}.partial`, JSON.stringify(attempt, undefined, 2));
    renameSync(`${path}.partial`, `${path}.json`);
  }
}
