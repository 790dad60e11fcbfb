import { lstatSync, mkdirSync, readFileSync, readdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { Failure, describeError, errorCode } from "../../core/failure.ts";
import { formatBytes } from "../../core/text.ts";
import { decodeTypedText } from "../../platform/files/codec.ts";
import { isWithin } from "../../core/within.ts";
import { realPath } from "../../platform/paths.ts";

const MOST_BYTES = 1_000_000;

export interface Plan {
  path: string;
  text: string;
}

/** A project's saved plans. A repository can hold links, so none is followed out of the project. */
export class PlanFolder {
  readonly #project: () => string;

  constructor(project: () => string) {
    this.#project = project;
  }

  save(text: string): Plan {
    const stamp = new Date().toISOString().slice(0, 19).replaceAll(/[-:]/g, "").replace("T", "-");
    try {
      const folder = this.#folder();
      const path = join(folder, `plan-${stamp}-${crypto.randomUUID().slice(0, 4)}.md`);
      mkdirSync(folder, { recursive: true });
      writeFileSync(path, `${text.trimEnd()}\n`, { flag: "wx", flush: true });
      return { path, text };
    } catch (error) {
      throw new Failure(`The plan was not saved: ${describeError(error)}`);
    }
  }

  /** Newest first. */
  list(): string[] {
    const folder = this.#folder();
    const changedAt = (name: string) => lstatSync(join(folder, name)).mtimeMs;
    return filesIn(folder)
      .filter((name) => name.endsWith(".md"))
      .map((name) => ({ name, time: changedAt(name) }))
      .sort((left, right) => right.time - left.time || right.name.localeCompare(left.name))
      .map(({ name }) => name);
  }

  /** Takes a file name, with or without `.md`. No name means the newest. */
  read(typed: string): Plan {
    const folder = this.#folder();
    const spellings = (name: string) => ["", name, name.slice(0, -".md".length), join(folder, name)];
    const name = this.list().find((candidate) => spellings(candidate).includes(typed));
    if (name === undefined) {
      throw new Failure(
        typed === "" ? "There are no saved plans." : `There is no plan named "${typed}". See /plan list.`,
      );
    }
    const path = join(folder, name);
    if (lstatSync(path).size > MOST_BYTES) {
      throw new Failure(`${path} is over ${formatBytes(MOST_BYTES)}, too long for a plan.`);
    }
    return { path, text: decodeTypedText(readFileSync(path)).trimEnd() };
  }

  #folder(): string {
    const project = this.#project();
    const folder = realPath(project, ".plank/plans");
    if (!isWithin(project, folder)) {
      throw new Failure(`.plank/plans leads out of the project, through a link to ${folder}.`);
    }
    return folder;
  }
}

function filesIn(folder: string): string[] {
  try {
    return readdirSync(folder, { withFileTypes: true }).flatMap((entry) =>
      entry.isFile() ? entry.name : [],
    );
  } catch (error) {
    if (errorCode(error) === "ENOENT") {
      return [];
    }
    throw new Failure(`The plans cannot be listed: ${describeError(error)}`);
  }
}
