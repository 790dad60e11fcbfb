import { join, relative } from "node:path";
import type { Feature } from "../../agent/feature.ts";
import type { Host } from "../../agent/host.ts";
import { MAIN_LANE } from "../../core/engine.ts";
import { warnOnce } from "../../core/events.ts";
import { Failure, describeError } from "../../core/failure.ts";
import { worktreeAt } from "../../core/worktree.ts";
import { FILE_NAME, readInstructions } from "./files.ts";
import { setUpInstructions } from "./first-visit.ts";
import initText from "./init.md" with { type: "text" };
import { nestedInstructions } from "./nested.ts";
import { sessionStartNote } from "./session-start.ts";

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
