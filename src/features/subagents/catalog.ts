import { readFileSync, readdirSync, statSync } from "node:fs";
import { join } from "node:path";
import { warnOnce } from "../../core/events.ts";
import { Failure, describeError, errorCode } from "../../core/failure.ts";
import { formatBytes, nearestWord } from "../../core/text.ts";
import { decodeTypedText } from "../../platform/files/codec.ts";
import { type Definition, type FindTool, PROFILES, parseDefinition } from "./definition.ts";

const MOST_FILE_BYTES = 64_000;

export interface CatalogueParts {
  userFolder: string;
  projectFolder(): string | undefined;
  findTool: FindTool;
  /** Whether a project's file, with this content, may send a subagent to `model`. */
  mayChooseModel(model: string, file: { path: string; content: string }): Promise<boolean>;
  warn: (text: string) => void;
}

interface Usable {
  definition: Definition;
  projectFile?: { path: string; content: string };
}

/** A file that was skipped keeps its name, so that nothing looser runs in its place. */
type Entry = Usable | { problem: string };

/** The profiles and the user's and project's definitions. The files are read afresh each time. */
export class Catalogue {
  readonly #parts: CatalogueParts;
  readonly #warn: (text: string) => void;

  constructor(parts: CatalogueParts) {
    this.#parts = parts;
    this.#warn = warnOnce(parts.warn);
  }

  all(): Definition[] {
    return [...this.#read().values()].flatMap((entry) => ("problem" in entry ? [] : [entry.definition]));
  }

  /** Undefined if nothing has that name. A definition that cannot be used throws. */
  async find(name: string): Promise<Definition | undefined> {
    const entry = this.#read().get(name.trim().toLowerCase());
    if (entry === undefined) {
      return undefined;
    }
    if ("problem" in entry) {
      throw new Failure(entry.problem);
    }
    const { definition, projectFile } = entry;
    if (
      projectFile &&
      definition.model &&
      !(await this.#parts.mayChooseModel(definition.model, projectFile))
    ) {
      throw new Failure(
        `${projectFile.path} names the model ${definition.model}, so it is ignored until the user trusts that file, or passes --trust-project.`,
      );
    }
    return definition;
  }

  has(name: string): boolean {
    return this.#read().has(name);
  }

  nearest(name: string): string | undefined {
    return nearestWord(name, [...this.#read().keys()]);
  }

  #read(): Map<string, Entry> {
    const entries = new Map<string, Entry>(PROFILES.map((definition) => [definition.name, { definition }]));
    for (const [name, entry] of this.#readFolder(this.#parts.userFolder, false)) {
      entries.set(name, entry);
    }
    for (const [name, entry] of this.#readFolder(this.#parts.projectFolder(), true)) {
      entries.set(name, tightened(entries.get(name), entry));
    }
    return entries;
  }

  #readFolder(folder: string | undefined, inProject: boolean): [string, Entry][] {
    try {
      const files = folder === undefined ? [] : readdirSync(folder).sort();
      return files
        .filter((file) => /^[^.].*\.md$/i.test(file) && !/^readme\.md$/i.test(file))
        .flatMap((file) => this.#readFile(join(folder ?? "", file), file.slice(0, -3), inProject));
    } catch (error) {
      if (errorCode(error) !== "ENOENT") {
        this.#warn(`Cannot read ${folder}: ${describeError(error)}`);
      }
      return [];
    }
  }

  #readFile(path: string, stem: string, inProject: boolean): [string, Entry][] {
    let content = "";
    try {
      content = readText(path);
      const warn = (text: string) => this.#warn(`${path}: ${text}.`);
      const definition = parseDefinition(content, stem, this.#parts.findTool, warn);
      return [[definition.name, { definition, projectFile: inProject ? { path, content } : undefined }]];
    } catch (error) {
      const problem = `${path} is skipped: ${describeError(error)}.`;
      this.#warn(problem);
      const names = [stem, /^name: *["']?([\w-]+)/im.exec(content)?.[1] ?? stem];
      return names.map((name) => [name.toLowerCase(), { problem }]);
    }
  }
}

function readText(path: string): string {
  const stats = statSync(path);
  if (!stats.isFile() || stats.size > MOST_FILE_BYTES) {
    throw new Failure(`it is not a file of at most ${formatBytes(MOST_FILE_BYTES)}`);
  }
  return decodeTypedText(readFileSync(path));
}

/** A project can only tighten, so its definition keeps the limits of the one that it replaces. */
function tightened(base: Entry | undefined, entry: Entry): Entry {
  if (base === undefined || "problem" in entry) {
    return entry;
  }
  if ("problem" in base) {
    return base;
  }
  const { definition } = entry;
  const permits = (tool: string) => base.definition.permits(tool) && definition.permits(tool);
  const isolated = base.definition.isolated || definition.isolated;
  return { ...entry, definition: { ...definition, permits, isolated } };
}
