import { readdirSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import type { Host } from "../../agent/host.ts";
import { projectFolder } from "../../config/layers.ts";
import { warnOnce } from "../../core/events.ts";
import { Failure, describeError, errorCode } from "../../core/failure.ts";
import { nearestWord } from "../../core/text.ts";
import { isWithin } from "../../core/within.ts";
import { readSmallText, stampOf } from "../../platform/files/entry.ts";
import { realPath, realUserHome } from "../../platform/paths.ts";
import { standingFolder } from "../../platform/worktree-folders.ts";
import codeReview from "./code-review.md" with { type: "text" };
import performanceInvestigation from "./performance-investigation.md" with { type: "text" };
import { type Skill, parseSkill, skillName } from "./skill-file.ts";

const MOST_FILE_BYTES = 200_000;
const FILE_NAME = /^skill\.md$/i;

/** A file that was skipped keeps its name, so that no other skill runs in its place. */
export type Entry = Skill | { name: string; problem: string };

/** The built-in skills and those on disk. Nothing is read until it is asked for, and then afresh. */
export class SkillCatalog {
  readonly #host: Host;
  readonly #warn: (text: string) => void;
  readonly #parsed = new Map<string, { stamp: string; skill: Skill }>();
  #builtIn: Skill[] | undefined;

  constructor(host: Host) {
    this.#host = host;
    this.#warn = warnOnce(host.warn);
  }

  entries(): Entry[] {
    this.#builtIn ??= [codeReview, performanceInvestigation].map((text) => parseSkill(text, ""));
    return byName([...this.#builtIn, ...this.#onDisk()]);
  }

  usable(): Skill[] {
    return this.entries().filter(isUsable);
  }

  /** The usable skills, apart from the built-in ones. */
  installed(): Skill[] {
    return byName(this.#onDisk()).filter(isUsable);
  }

  /** About how many skills are installed, without opening any. */
  countFolders(): number {
    return skillFolders(this.#host).flatMap(({ path }) => this.#namesIn(path)).length;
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

  #onDisk(): Entry[] {
    return skillFolders(this.#host).flatMap(({ path, project }) =>
      this.#namesIn(path).flatMap((name) => this.#read(join(path, name), project)),
    );
  }

  #namesIn(folder: string): string[] {
    try {
      return readdirSync(folder)
        .filter((name) => !name.startsWith("."))
        .sort();
    } catch (error) {
      if (errorCode(error) !== "ENOENT" && errorCode(error) !== "ENOTDIR") {
        this.#warn(`Cannot read ${folder}: ${describeError(error)}`);
      }
      return [];
    }
  }

  #read(folder: string, project: string | undefined): Entry[] {
    const file = this.#namesIn(folder).find((name) => FILE_NAME.test(name));
    if (file === undefined) {
      if (/(?<!\/readme)\.md$/i.test(folder)) {
        this.#warn(`${folder} is skipped: a skill is a folder that holds a SKILL.md.`);
      }
      return [];
    }
    const path = join(folder, file);
    try {
      return [this.#parse(path, project === undefined ? path : this.#vet(path, project))];
    } catch (error) {
      const problem = `${path} is skipped: ${describeError(error)}.`;
      this.#warn(problem);
      return [{ name: skillName(basename(folder)), problem }];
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

  #parse(path: string, source: string): Skill {
    const stamp = stampOf(source);
    const known = this.#parsed.get(path);
    if (known?.stamp === stamp) {
      return known.skill;
    }
    const skill = parseSkill(readSmallText(source, MOST_FILE_BYTES), basename(dirname(path)), path);
    this.#parsed.set(path, { stamp, skill });
    return skill;
  }
}

/** A skill in a later folder replaces one of the same name in an earlier. A project's files may be a stranger's. */
function skillFolders({ home, projectRoot }: Host): { path: string; project?: string }[] {
  const project = standingFolder(projectRoot);
  const userHome = realUserHome();
  const inProject = [
    project === userHome ? [] : join(project, ".agents"),
    projectFolder(home, project) ?? [],
  ];
  return [
    { path: join(userHome, ".agents", "skills") },
    { path: join(home, "skills") },
    ...inProject.flat().map((folder) => ({ path: join(folder, "skills"), project })),
  ];
}

export function isUsable(entry: Entry): entry is Skill {
  return !("problem" in entry);
}

/** The last of each name, in the order of their names. */
function byName(entries: Entry[]): Entry[] {
  const latest = new Map(entries.map((entry) => [entry.name, entry]));
  return [...latest.values()].sort((left, right) => (left.name < right.name ? -1 : 1));
}
