import { join, relative } from "node:path";
import type { Feature } from "../../agent/feature.ts";
import { MAIN_LANE } from "../../core/engine.ts";
import { Failure, describeError } from "../../core/failure.ts";
import { worktreeAt } from "../../core/worktree.ts";
import { FILE_NAME, type InstructionFiles, readInstructions } from "./files.ts";
import { type Visit, setUpInstructions } from "./first-visit.ts";
import initText from "./init.md" with { type: "text" };
import { nestedInstructions } from "./nested.ts";

export interface InstructionParts extends Visit, Pick<InstructionFiles, "mayRead"> {
  /** Where the model works now. */
  folder(): string;
  /** Asks the UI for a turn with no prompt. */
  wake(): void;
}

/** Shows the model the AGENTS.md files, and helps a project that has none to get one. */
export function instructionsFeature(parts: InstructionParts): Feature {
  const { projectRoot, emit } = parts;
  const warned = new Set<string>();
  const warn = (text: string) => {
    if (!warned.has(text)) {
      warned.add(text);
      emit({ type: "notice", level: "warning", text });
    }
  };
  const initPrompt = (wish: string) => {
    const folder = parts.folder();
    const target = relative(folder, join(worktreeAt(folder)?.path ?? projectRoot, FILE_NAME));
    return `${initText}Its path is ${target}\n${wish}`.trim();
  };
  let accepted = false;
  // Not awaited, so that the model loads while the user reads the question.
  setUpInstructions(parts).then(
    (answer) => {
      accepted = answer;
      return accepted && parts.wake();
    },
    (error: unknown) => warn(`Could not set up ${FILE_NAME}: ${describeError(error)}`),
  );
  return {
    projectText: () => readInstructions({ ...parts, warn }),
    ...nestedInstructions({ ...parts, warn }),
    commands: [
      {
        name: "init",
        usage: "[INSTRUCTION]",
        summary: `Have the model read the project and write ${FILE_NAME}`,
        async run(wish) {
          if (!parts.canGenerate) {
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
