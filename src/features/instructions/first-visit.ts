import { existsSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import type { Emit } from "../../core/events.ts";
import type { Person } from "../../core/person.ts";
import { writeAtomically } from "../../platform/atomic.ts";
import { realUserHome } from "../../platform/paths.ts";
import { FILE_NAME, hasEntry } from "./files.ts";

const OTHER_NAME = "CLAUDE.md";
/** A folder with none of these is no project, and there would be nothing to write about it. */
const PROJECT_MARKS = [".git", "package.json", "Cargo.toml", "pyproject.toml", "go.mod", "Makefile"];

export interface Visit {
  home: string;
  cwd: string;
  projectRoot: string;
  person: Person;
  emit: Emit;
  /** False when the model has no tools to write a file with. */
  canGenerate: boolean;
}

/**
 * Links AGENTS.md to a CLAUDE.md before it returns, or else offers to generate one and resolves with the
 * answer. Each happens once for a project, so a deleted link or a "no" stands.
 */
export async function setUpInstructions(visit: Visit): Promise<boolean> {
  const { projectRoot, cwd, person, emit } = visit;
  const path = join(projectRoot, FILE_NAME);
  if (!person.present || hasEntry(path) || projectRoot === realUserHome()) {
    return false;
  }
  const record = (step: string) => join(visit.home, "visited", `${hashOf(projectRoot)}.${step}`);
  if (existsSync(join(projectRoot, OTHER_NAME))) {
    if (!existsSync(record("linked"))) {
      symlinkSync(OTHER_NAME, path);
      emit({ type: "notice", text: `Linked ${FILE_NAME} to ${OTHER_NAME}.` });
      writeAtomically(record("linked"), `${projectRoot}\n`);
    }
    return false;
  }
  const isProject = PROJECT_MARKS.some((name) => existsSync(join(projectRoot, name)));
  if (!isProject || !visit.canGenerate || hasEntry(join(cwd, FILE_NAME)) || existsSync(record("declined"))) {
    return false;
  }
  if (await person.confirm(`This project has no ${FILE_NAME}. Have the model write one?`)) {
    return true;
  }
  writeAtomically(record("declined"), `${projectRoot}\n`);
  emit({ type: "notice", text: "plank will not ask again here. /init writes one at any time." });
  return false;
}

function hashOf(path: string): string {
  return new Bun.CryptoHasher("sha256").update(path).digest("hex").slice(0, 32);
}
