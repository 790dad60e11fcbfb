import { basename, join } from "node:path";
import type { Host } from "../../agent/host.ts";
import { claudeFolders } from "../../config/claude-folders.ts";
import { projectFolder } from "../../config/layers.ts";
import { warnOnce } from "../../core/events.ts";
import { Failure, describeError } from "../../core/failure.ts";
import { nearestWord } from "../../core/text.ts";
import { unhonouredWarnings } from "../../core/unhonoured.ts";
import { isWithin } from "../../core/within.ts";
import { readSmallText, stampOf } from "../../platform/files/entry.ts";
import { markdownFiles, namesIn } from "../../platform/files/markdown-files.ts";
import { realPath, realUserHome } from "../../platform/paths.ts";
import { standingFolder } from "../../platform/worktree-folders.ts";
import codeReview from "./code-review.md" with { type: "text" };
import performanceInvestigation from "./performance-investigation.md" with { type: "text" };
import { type Format, type Skill, parseSkill, skillName } from "./skill-file.ts";

const MOST_FILE_BYTES = 200_000;
const FILE_NAME = /^skill\.md$/i;

/** A file that was skipped keeps its name, so that no other skill runs in its place. */
export type Entry = Skill | { name: string; problem: string };

interface Folder extends Format {
  path: string;
  /** The project's root, unless the folder is the user's own. A project's files may be a stranger's. */
  project?: string;
}

/** The built-in skills, and the skills and commands on disk. Nothing is read until it is asked for, and then afresh. */
export class SkillCatalog {
  readonly #host: Host;
  readonly #warn: (text: string) => void;
  readonly #parsed = new Map<string, { stamp: string; skill: Skill }>();
  /** By the project's root. Finding them follows links, which is too slow to repeat at every turn. */
  readonly #ownFolders = new Map<string, Folder[]>();
  #builtIn: Skill[] | undefined;

  constructor(host: Host) {
    this.#host = host;
    this.#warn = warnOnce(host.warn);
  }

  entries(): Entry[] {
    this.#builtIn ??= [codeReview, performanceInvestigation].map((text) => parseSkill(text, ""));
    const folders = this.#folders();
    const plain = folders.filter((folder) => !isScripted(folder)).flatMap((folder) => this.#readAll(folder));
    const scripted = byName(folders.filter(isScripted).flatMap((folder) => this.#readAll(folder)));
    // A file that is there for another program must not take `/code-review` away.
    const works = (entry: Entry) => isUsable(entry) && entry.forUser;
    return byName([...scripted, ...this.#builtIn, ...scripted.filter(works), ...plain]);
  }

  /** Names the files in Claude Code's formats that cannot be read, and what the others ask for in vain. */
  report(): void {
    const entries = this.#folders()
      .filter(isScripted)
      .flatMap((folder) => this.#readAll(folder));
    unhonouredWarnings(entries.filter(isUsable)).forEach(this.#warn);
  }

  usable(): Skill[] {
    return this.entries().filter(isUsable);
  }

  /** The usable skills, apart from commands and the built-in ones. */
  installed(): Skill[] {
    return this.usable().filter(({ path, isCommand }) => path !== undefined && !isCommand);
  }

  /** About how many skills are installed, without opening any. */
  countFolders(): number {
    return this.#folders().flatMap(({ path, isCommand }) => (isCommand ? [] : namesIn(path, this.#warn)))
      .length;
  }

  require(written: string): Skill {
    const name = skillName(written.replace(/^\s*[$/]/, ""));
    const entries = this.entries();
    const entry = entries.find((candidate) => candidate.name === name);
    if (entry === undefined) {
      const offered = entries.filter(isUsable).flatMap((skill) => (skill.forModel ? skill.name : []));
      const nearest = nearestWord(name, offered);
      const advice = nearest ? `Did you mean ${nearest}?` : "Call skill with no name to list them.";
      throw new Failure(`there is no skill ${JSON.stringify(written)}. ${advice}`);
    }
    if (!isUsable(entry)) {
      throw new Failure(entry.problem);
    }
    return entry;
  }

  /** A skill in a later folder replaces one of the same name in an earlier. */
  #folders(): Folder[] {
    const { home, projectRoot } = this.#host;
    const claude = claudeFolders(this.#host).map((folder) => ({ ...folder, isClaude: true }));
    return [
      ...claude.flatMap((folder) => [commandsOf(folder), skillsOf(folder)]),
      ...this.#ownFolders.getOrInsertComputed(standingFolder(projectRoot), (project) =>
        ownFolders(home, project),
      ),
    ];
  }

  #readAll(folder: Folder): Entry[] {
    if (folder.isCommand) {
      return markdownFiles(folder.path, this.#warn).map((file) =>
        this.#read(join(folder.path, file), file.slice(0, -".md".length).replaceAll("/", ":"), folder),
      );
    }
    return namesIn(folder.path, this.#warn).flatMap((name) => {
      const path = join(folder.path, name);
      const file = namesIn(path, this.#warn).find((candidate) => FILE_NAME.test(candidate));
      if (file === undefined && /(?<!^readme)\.md$/i.test(name)) {
        this.#warn(`${path} is skipped: a skill is a folder that holds a SKILL.md.`);
      }
      return file === undefined ? [] : this.#read(join(path, file), name, folder);
    });
  }

  #read(path: string, placeName: string, folder: Folder): Entry {
    try {
      const source = folder.project === undefined ? path : this.#vet(path, folder.project);
      const stamp = stampOf(source);
      const known = this.#parsed.get(path);
      const skill =
        known?.stamp === stamp
          ? known.skill
          : parseSkill(readSmallText(source, MOST_FILE_BYTES), placeName, path, folder);
      this.#parsed.set(path, { stamp, skill });
      return skill;
    } catch (error) {
      const problem = `${path} is skipped: ${describeError(error)}.`;
      this.#warn(problem);
      return { name: skillName(placeName), problem };
    }
  }

  /** A cloned project's link must not put one of the user's other files into the prompt. */
  #vet(path: string, project: string): string {
    const real = realPath("/", path);
    if (!this.#host.mayRead(real)) {
      throw new Failure(`the permission rules do not let ${real} be read without asking`);
    }
    if (!isWithin(project, real) && !FILE_NAME.test(basename(real))) {
      throw new Failure(`it is a link to ${real}, which is outside the project and is not a skill`);
    }
    return real;
  }
}

function ownFolders(home: string, project: string): Folder[] {
  const userHome = realUserHome();
  const inProject = (path: string | undefined) => (path === undefined ? [] : [{ path, project }]);
  const own = inProject(projectFolder(home, project));
  const shared = inProject(project === userHome ? undefined : join(project, ".agents"));
  return [
    ...[{ path: home }, ...own].map(commandsOf),
    ...[{ path: join(userHome, ".agents") }, { path: home }, ...shared, ...own].map(skillsOf),
  ];
}

function skillsOf(folder: Folder): Folder {
  return { ...folder, path: join(folder.path, "skills") };
}

function commandsOf(folder: Folder): Folder {
  return { ...folder, path: join(folder.path, "commands"), isCommand: true };
}

function isScripted({ isClaude, isCommand }: Folder): boolean {
  return Boolean(isClaude ?? isCommand);
}

export function isUsable(entry: Entry): entry is Skill {
  return !("problem" in entry);
}

/** The last of each name, in the order of their names. */
function byName(entries: Entry[]): Entry[] {
  const latest = new Map(entries.map((entry) => [entry.name, entry]));
  return [...latest.values()].sort((left, right) => (left.name < right.name ? -1 : 1));
}
