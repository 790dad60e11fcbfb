// /checkpoint, /rollback and /rewind.
import type { Feature } from "../../agent/feature.ts";
import type { Host } from "../../agent/host.ts";
import { inOrder } from "../../agent/pipeline.ts";
import type { Conversation } from "../../core/conversation.ts";
import { Failure, UsageError } from "../../core/failure.ts";
import { plural } from "../../core/text.ts";
import type { SessionKeeper } from "../../session/keeper.ts";
import type { Session } from "../../session/session.ts";
import type { Undo } from "../undo/feature.ts";
import { excerpt } from "./listing.ts";

/** Its entries mark where turns begin. The value is never read. */
const TURN_KEY = "turn";
const MOST_OFFERED = 30;
const WAY_BACK = "before-rewind";

interface Prompt {
  excerpt: string;
  /** The last entry before the prompt, and before the notes and files that came with it. */
  entry: number;
}

/** It precedes every feature that adds a note to a turn, so that `/rewind` takes those notes back too. */
export function goingBackFeature(host: Host, keeper: SessionKeeper, undo: Pick<Undo, "settle">): Feature {
  return {
    async beforeTurn({ conversation, subagent }) {
      if (subagent === undefined) {
        conversation.setState(TURN_KEY, true);
      }
    },
    commands: [
      {
        name: "checkpoint",
        usage: "[NAME]",
        summary: "Mark this point, for /rollback",
        run: (name) => undo.settle().then(() => checkpoint(keeper.current(), name)),
      },
      {
        name: "rollback",
        usage: "[NAME]",
        summary: "Return to a checkpoint",
        run: (name) => undo.settle().then(() => rollback(host, keeper.current(), name)),
      },
      {
        name: "rewind",
        usage: "[N]",
        summary: "Return files and conversation to before a prompt",
        run: (number) => undo.settle().then(() => rewind(host, keeper.current(), number)),
      },
    ],
  };
}

function checkpoint(session: Session, typed: string): string {
  const taken = session.checkpoints();
  let number = 1;
  while (taken.includes(String(number))) {
    number += 1;
  }
  const name = typed || String(number);
  session.checkpoint(name);
  return `${taken.includes(name) ? "Moved" : "Made"} checkpoint ${name}. Return to it with /rollback ${name}`;
}

async function rollback(host: Host, session: Session, typed: string): Promise<string> {
  const name = typed || session.lastCheckpoint();
  if (name === undefined) {
    throw new Failure("There is no checkpoint to return to. Make one with /checkpoint.");
  }
  await tellFeatures(host, session.rollback(name), false);
  return `Rolled back to checkpoint ${name}, with ${plural(session.messages().length, "message")}.`;
}

async function rewind(host: Host, session: Session, typed: string): Promise<string | undefined> {
  const prompts = promptsOf(session)
    .take(Math.max(MOST_OFFERED, /^\d{1,9}$/.test(typed) ? Number(typed) : 0))
    .toArray();
  if (prompts.length === 0) {
    throw new Failure("There is no prompt to return to.");
  }
  if (typed === "" && !host.person.present) {
    const rows = prompts.map((each, index) => `${String(index + 1).padStart(2)}  ${each.excerpt}`);
    return `${rows.join("\n")}\nChoose one with /rewind N.`;
  }
  const prompt = typed === "" ? await choosePrompt(host, prompts) : numbered(prompts, typed);
  if (prompt === undefined) {
    return undefined;
  }
  session.checkpoint(WAY_BACK);
  await tellFeatures(host, session.returnTo(prompt.entry), true);
  return `Rewound to before: ${prompt.excerpt}\nTo come back, use /rollback ${WAY_BACK}`;
}

function choosePrompt({ person }: Host, prompts: Prompt[]): Promise<Prompt | undefined> {
  const choices = prompts.map((prompt) => ({ value: prompt, label: prompt.excerpt }));
  return person.choose("Return files and conversation to before which prompt?", choices);
}

function numbered(prompts: Prompt[], typed: string): Prompt {
  const prompt = /^\d+$/.test(typed) ? prompts[Number(typed) - 1] : undefined;
  if (prompt === undefined) {
    throw new UsageError(`There is no prompt ${excerpt(typed)}. The latest is 1, and /rewind lists them.`);
  }
  return prompt;
}

/** The latest first. One that was typed during a turn, or is in an older log, has no mark before it. */
function* promptsOf(session: Session): Generator<Prompt> {
  let unmarked: Prompt | undefined;
  for (const entry of session.branch()) {
    if (entry.type === "message" && entry.message.type === "user") {
      yield* unmarked ? [unmarked] : [];
      unmarked = { excerpt: excerpt(entry.message.text), entry: entry.parent };
    } else if (entry.type === "state" && entry.key === TURN_KEY && unmarked !== undefined) {
      yield { ...unmarked, entry: entry.parent };
      unmarked = undefined;
    }
  }
  yield* unmarked ? [unmarked] : [];
}

async function tellFeatures(
  { agent }: Host,
  abandoned: Pick<Conversation, "state">,
  withFiles: boolean,
): Promise<void> {
  for (const feature of inOrder(agent.features, "afterRollback")) {
    await feature.afterRollback?.(abandoned, withFiles);
  }
}
