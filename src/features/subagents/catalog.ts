import { readdirSync } from "node:fs";
import { join } from "node:path";
import { findToolName } from "../../agent/arguments/tool-names.ts";
import type { Host } from "../../agent/host.ts";
import { projectFolder } from "../../config/layers.ts";
import { warnOnce } from "../../core/events.ts";
import { Failure, describeError, errorCode } from "../../core/failure.ts";
import { nearestWord } from "../../core/text.ts";
import { readSmallText } from "../../platform/files/entry.ts";
import { type Definition, PROFILES, parseDefinition } from "./definition.ts";
import type { SubagentModels } from "./models.ts";

const MOST_FILE_BYTES = 64_000;

type ProjectFile = { path: string; content: string };

/** A file that was skipped keeps its name, so that nothing looser runs in its place. */
type Entry = { definition: Definition; projectFile?: ProjectFile } | { problem: string };

/** The profiles and the user's and project's definitions. The files are read afresh each time. */
export class AgentCatalog {
  readonly #host: Host;
  readonly #models: SubagentModels;
  readonly #warn: (text: string) => void;

  constructor(host: Host, models: SubagentModels) {
    this.#host = host;
    this.#models = models;
    this.#warn = warnOnce(host.warn);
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
    if (projectFile && definition.model && !(await this.#mayChoose(definition.model, projectFile))) {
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

  async #mayChoose(model: string, file: ProjectFile): Promise<boolean> {
    const effects = [`send a subagent's work to ${model}`];
    return this.#models.staysOnServer(model) || this.#host.trust({ ...file, effects });
  }

  #read(): Map<string, Entry> {
    const { home, projectRoot } = this.#host;
    const project = projectFolder(home, projectRoot);
    const entries = new Map<string, Entry>(PROFILES.map((definition) => [definition.name, { definition }]));
    for (const [name, entry] of this.#readFolder(join(home, "agents"), false)) {
      entries.set(name, entry);
    }
    for (const [name, entry] of project ? this.#readFolder(join(project, "agents"), true) : []) {
      entries.set(name, tightened(entries.get(name), entry));
    }
    return entries;
  }

  #readFolder(folder: string, inProject: boolean): [string, Entry][] {
    try {
      return readdirSync(folder)
        .sort()
        .filter((file) => /^[^.].*\.md$/i.test(file) && !/^readme\.md$/i.test(file))
        .flatMap((file) => this.#readFile(join(folder, file), file.slice(0, -3), inProject));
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
      content = readSmallText(path, MOST_FILE_BYTES);
      const warn = (text: string) => this.#warn(`${path}: ${text}.`);
      const findTool = (written: string) => findToolName(written, this.#host.tools);
      const definition = parseDefinition(content, stem, findTool, warn);
      return [[definition.name, { definition, projectFile: inProject ? { path, content } : undefined }]];
    } catch (error) {
      const problem = `${path} is skipped: ${describeError(error)}.`;
      this.#warn(problem);
      const names = [stem, /^name: *["']?([\w-]+)/im.exec(content)?.[1] ?? stem];
      return names.map((name) => [name.toLowerCase(), { problem }]);
    }
  }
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
