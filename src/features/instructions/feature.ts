import { existsSync, symlinkSync } from "node:fs";
import { join, relative } from "node:path";
import type { Feature } from "../../agent/feature.ts";
import type { Host } from "../../agent/host.ts";
import { MAIN_LANE } from "../../core/engine.ts";
import { warnOnce } from "../../core/events.ts";
import { Failure, describeError } from "../../core/failure.ts";
import { worktreeAt } from "../../core/worktree.ts";
import { hashOf } from "../../platform/files/entry.ts";
import { realUserHome, writeAtomically } from "../../platform/paths.ts";
import { FILE_NAME, hasEntry, nestedInstructions, readInstructions } from "./files.ts";
import initText from "./init.md" with { type: "text" };
import { sessionStartNote } from "./session-start.ts";

const OTHER_NAME = "CLAUDE.md";
/** A folder with none of these is no project, and there would be nothing to write about it. */
const PROJECT_MARKS = [".git", "package.json", "Cargo.toml", "pyproject.toml", "go.mod", "Makefile"];

export function instructionsFeature(host: Host): Feature[] {
  return [...(host.settings["context.sessionNote"] ? [sessionStartNote(host)] : []), instructionFiles(host)];
}

/** Shows the model the AGENTS.md files, and helps a project that has none to get one. */
function instructionFiles(host: Host): Feature {
  const warn = warnOnce((text) => host.emit({ type: "notice", level: "warning", text }));
  const initPrompt = (wish: string) => {
    const folder = host.folder();
    const target = relative(folder, join(worktreeAt(folder)?.path ?? host.projectRoot, FILE_NAME));
    return `${initText}Its path is ${target}\n${wish}`.trim();
  };
  let accepted = false;
  // Not awaited, so that the model loads while the user reads the question.
  setUpInstructions(host).then(
    (answer) => {
      accepted = answer;
      return accepted && host.wake();
    },
    (error: unknown) => warn(`Could not set up ${FILE_NAME}: ${describeError(error)}`),
  );
  return {
    projectText: () => readInstructions(host, warn),
    ...nestedInstructions(host, warn),
    commands: [
      {
        name: "init",
        usage: "[INSTRUCTION]",
        summary: `Have the model read the project and write ${FILE_NAME}`,
        async run(wish) {
          if (!host.settings["tools.enabled"]) {
            throw new Failure("/init needs tools, and they are turned off.");
          }
          accepted = false;
          return { prompt: initPrompt(wish) };
        },
      },
    ],
    pendingWakeUps: () => (accepted ? 1 : 0),
    async beforeTurn({ conversation, lane }) {
      if (accepted && lane === MAIN_LANE) {
        accepted = false;
        conversation.append({ type: "user", text: initPrompt("") });
      }
    },
  };
}

/**
 * Links AGENTS.md to a CLAUDE.md before it returns, or else offers to generate one and resolves with the
 * answer. Each happens once for a project, so a deleted link or a "no" stands.
 */
async function setUpInstructions(host: Host): Promise<boolean> {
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
