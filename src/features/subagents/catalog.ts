import { basename, join } from "node:path";
import { findToolName } from "../../agent/arguments/tool-names.ts";
import type { Host } from "../../agent/host.ts";
import { claudeFolders } from "../../config/claude-folders.ts";
import { projectFolder } from "../../config/layers.ts";
import { warnOnce } from "../../core/events.ts";
import { Failure, describeError } from "../../core/failure.ts";
import { nearestWord } from "../../core/text.ts";
import { unhonouredWarnings } from "../../core/unhonoured.ts";
import { isWithin } from "../../core/within.ts";
import { readSmallText } from "../../platform/files/entry.ts";
import { markdownFiles } from "../../platform/files/markdown-files.ts";
import { realPath } from "../../platform/paths.ts";
import { type Definition, PROFILES, parseDefinition } from "./definition.ts";
import type { SubagentModels } from "./models.ts";

const MOST_FILE_BYTES = 64_000;

type ProjectFile = { path: string; content: string };

/** A file that was skipped keeps its name, so that nothing looser runs in its place. */
type Entry = { definition: Definition; path?: string; projectFile?: ProjectFile } | { problem: string };

interface Folder {
  /** It holds `agents/`. */
  path: string;
  /** The project's root, unless the folder is the user's own. */
  project?: string;
  isClaude?: boolean;
}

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
    const model = definition.modelIsWish ? undefined : definition.model;
    if (projectFile && model && !(await this.#mayChoose(model, projectFile))) {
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

  /** Names the files that cannot be read, and what the others ask for in vain. */
  report(): void {
    const files = [...this.#read().values()].flatMap((entry) =>
      "problem" in entry ? [] : { path: entry.path, unhonoured: entry.definition.unhonoured },
    );
    unhonouredWarnings(files).forEach(this.#warn);
  }

  /** plank's own files come first, and one that is there for another program cannot take a profile away. */
  #read(): Map<string, Entry> {
    const { home, projectRoot } = this.#host;
    const project = projectFolder(home, projectRoot);
    const own = this.#merge([{ path: home }, ...(project ? [{ path: project, project: projectRoot }] : [])]);
    const others = this.#merge(claudeFolders(this.#host).map((folder) => ({ ...folder, isClaude: true })));
    for (const [name, entry] of others) {
      const rival = own.get(name);
      if (rival === undefined || (isProfile(rival) && !("problem" in entry))) {
        own.set(name, entry);
      }
    }
    return own;
  }

  #merge(folders: Folder[]): Map<string, Entry> {
    const entries = new Map<string, Entry>(PROFILES.map((definition) => [definition.name, { definition }]));
    for (const folder of folders) {
      const agents = join(folder.path, "agents");
      for (const file of markdownFiles(agents, this.#warn, folder.isClaude ? undefined : 1)) {
        for (const [name, entry] of this.#readFile(join(agents, file), folder)) {
          entries.set(name, folder.project === undefined ? entry : tightened(entries.get(name), entry));
        }
      }
    }
    return entries;
  }

  #readFile(path: string, { project, isClaude }: Folder): [string, Entry][] {
    const stem = basename(path).slice(0, -".md".length);
    let content = "";
    try {
      if (isClaude && project !== undefined) {
        this.#vet(path, project);
      }
      content = readSmallText(path, MOST_FILE_BYTES);
      // Claude Code takes such a file for documentation.
      if (isClaude && !/^\s*(?:---|name *:)/i.test(content)) {
        return [];
      }
      const findTool = (written: string) => findToolName(written, this.#host.tools);
      const definition = parseDefinition(content, stem, findTool, isClaude);
      const projectFile = project === undefined ? undefined : { path, content };
      return [[definition.name, { definition, path, projectFile }]];
    } catch (error) {
      const problem = `${path} is skipped: ${describeError(error)}.`;
      this.#warn(problem);
      const names = [stem, /^name: *["']?([\w.-]+)/im.exec(content)?.[1] ?? stem];
      return names.map((name) => [name.toLowerCase(), { problem }]);
    }
  }

  /** A cloned project's link must not put one of the user's other files into the prompt. */
  #vet(path: string, project: string): void {
    const real = realPath("/", path);
    if (!this.#host.mayRead(real) || !(isWithin(project, real) || real.includes("/agents/"))) {
      throw new Failure(`it leads to ${real}, which is not a definition that may be read without asking`);
    }
  }
}

function isProfile(entry: Entry): boolean {
  return !("problem" in entry) && entry.path === undefined;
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
