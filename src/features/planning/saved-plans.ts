import { lstatSync, mkdirSync, readFileSync, readdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { Failure, describeError, errorCode, orUndefined } from "../../core/failure.ts";
import { formatBytes } from "../../core/text.ts";
import { isWithin } from "../../core/within.ts";
import { inMainCheckout } from "../../core/worktree.ts";
import { decodeTypedText } from "../../platform/files/codec.ts";
import { realPath } from "../../platform/paths.ts";

const MOST_BYTES = 1_000_000;
/** A plan that the user has given a name of their own still shows in `git status`. */
const IGNORED = "/.gitignore\n/plan-*.md\n";

export interface Plan {
  path: string;
  text: string;
}

export function savePlan(projectRoot: string, text: string): Plan {
  const stamp = new Date().toISOString().slice(0, 19).replaceAll(/[-:]/g, "").replace("T", "-");
  try {
    const folder = plansFolder(projectRoot);
    const path = join(folder, `plan-${stamp}-${crypto.randomUUID().slice(0, 4)}.md`);
    mkdirSync(folder, { recursive: true });
    // It fails if the file exists, which the user may have edited to have their plans tracked.
    orUndefined(() => writeFileSync(join(folder, ".gitignore"), IGNORED, { flag: "wx" }));
    writeFileSync(path, `${text.trimEnd()}\n`, { flag: "wx", flush: true });
    return { path, text };
  } catch (error) {
    throw new Failure(`The plan was not saved: ${describeError(error)}`);
  }
}

/** Newest first. */
export function listPlans(projectRoot: string): string[] {
  const folder = plansFolder(projectRoot);
  const changedAt = (name: string) => lstatSync(join(folder, name)).mtimeMs;
  return filesIn(folder)
    .filter((name) => name.endsWith(".md"))
    .map((name) => ({ name, time: changedAt(name) }))
    .sort((left, right) => right.time - left.time || right.name.localeCompare(left.name))
    .map(({ name }) => name);
}

/** Takes a file name, with or without `.md`. No name means the newest. */
export function readPlan(projectRoot: string, typed: string): Plan {
  const folder = plansFolder(projectRoot);
  const spellings = (name: string) => ["", name, name.slice(0, -".md".length), join(folder, name)];
  const name = listPlans(projectRoot).find((candidate) => spellings(candidate).includes(typed));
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

/** A repository can hold links, so none is followed out of the project. */
function plansFolder(projectRoot: string): string {
  // A plan kept in a worktree would block its removal, or be lost with it.
  const project = inMainCheckout(projectRoot);
  const folder = realPath(project, ".plank/plans");
  if (!isWithin(project, folder)) {
    throw new Failure(`.plank/plans leads out of the project, through a link to ${folder}.`);
  }
  return folder;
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
