import { existsSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import type { Host } from "../../agent/host.ts";
import { writeAtomically } from "../../platform/atomic.ts";
import { hashOf } from "../../platform/files/entry.ts";
import { realUserHome } from "../../platform/paths.ts";
import { FILE_NAME, hasEntry } from "./files.ts";

const OTHER_NAME = "CLAUDE.md";
/** A folder with none of these is no project, and there would be nothing to write about it. */
const PROJECT_MARKS = [".git", "package.json", "Cargo.toml", "pyproject.toml", "go.mod", "Makefile"];

/**
 * Links AGENTS.md to a CLAUDE.md before it returns, or else offers to generate one and resolves with the
 * answer. Each happens once for a project, so a deleted link or a "no" stands.
 */
export async function setUpInstructions(host: Host): Promise<boolean> {
  const { projectRoot, cwd, home, person, emit } = host;
  const path = join(projectRoot, FILE_NAME);
  if (!person.present || hasEntry(path) || projectRoot === realUserHome()) {
    return false;
  }
  const record = (step: string) =>
    join(home, "visited", `${hashOf(Buffer.from(projectRoot)).slice(0, 32)}.${step}`);
  if (existsSync(join(projectRoot, OTHER_NAME))) {
    if (!existsSync(record("linked"))) {
      symlinkSync(OTHER_NAME, path);
      emit({ type: "notice", text: `Linked ${FILE_NAME} to ${OTHER_NAME}.` });
      writeAtomically(record("linked"), `${projectRoot}\n`);
    }
    return false;
  }
  const isProject = PROJECT_MARKS.some((name) => existsSync(join(projectRoot, name)));
  if (
    !isProject ||
    !host.settings["tools.enabled"] ||
    hasEntry(join(cwd, FILE_NAME)) ||
    existsSync(record("declined"))
  ) {
    return false;
  }
  if (await person.confirm(`This project has no ${FILE_NAME}. Have the model write one?`)) {
    return true;
  }
  writeAtomically(record("declined"), `${projectRoot}\n`);
  emit({ type: "notice", text: "plank will not ask again here. /init writes one at any time." });
  return false;
}
