// What a hook's exit status and output mean.
import { Failure } from "../../core/failure.ts";
import { type JsonObject, isJsonObject, parseJsonObject } from "../../core/json.ts";
import { tailWithin } from "../../core/text.ts";
import type { Hook, HookEvent } from "./hook.ts";

const OBJECTION_STATUS = 2;
const MOST_SHOWN_TOKENS = 100;
const NO_REASON = "It gave no reason.";
/** Any other object is only text that a hook printed. */
const FIELDS =
  "decision hookSpecificOutput permissionDecision continue systemMessage additionalContext suppressOutput".split(
    " ",
  );
/** Plain stdout is for the model only at these. */
const INFORMING: HookEvent[] = ["SessionStart", "UserPromptSubmit"];

/** What the hooks of one event said. A text is empty if none said anything of the kind. */
export interface Answer {
  objection: string;
  /** Why the user must approve the call. */
  question: string;
  /** Why the turn must end. */
  stop: string;
  /** For the model. */
  context: string;
  /** For the user. */
  message: string;
  /** The fields of `tool_input` that are to change. */
  changes?: JsonObject;
}

export const SILENCE: Answer = { objection: "", question: "", stop: "", context: "", message: "" };

export interface Exit {
  status: number;
  stdout: string;
  stderr: string;
}

/** Throws if the hook failed. `input` is the `tool_input` that it was given. */
export function answerOf(hook: Hook, { status, stdout, stderr }: Exit, input: unknown): Answer {
  const json = parseJsonObject(stdout);
  const said = json && FIELDS.some((key) => key in json) ? answerInJson(hook, json, input) : undefined;
  if (status === OBJECTION_STATUS) {
    const reason = said?.objection === NO_REASON ? undefined : said?.objection;
    return { ...SILENCE, ...said, objection: reason || stderr || NO_REASON };
  }
  const decidesAnyway = said !== undefined && hook.claude !== undefined && !hook.failClosed;
  if (status !== 0 && !decidesAnyway) {
    throw new Failure(`exit status ${status}${stderr && `: ${tailWithin(stderr, MOST_SHOWN_TOKENS)}`}`);
  }
  const informs = INFORMING.includes(hook.event);
  if (json === undefined && !informs && /"(?:decision|permissionDecision|continue)"\s*:/.test(stdout)) {
    throw new Failure("it printed a decision, but its stdout is not one JSON object");
  }
  return said ?? { ...SILENCE, context: informs ? stdout : "" };
}

/** A hook cannot approve anything, so `allow` says nothing. */
function answerInJson({ event, claude }: Hook, json: JsonObject, input: unknown): Answer {
  const fields = { ...json, ...(isJsonObject(json.hookSpecificOutput) ? json.hookSpecificOutput : {}) };
  const text = (key: string) => (typeof fields[key] === "string" ? fields[key].toWellFormed() : "");
  const decides = (verdict: RegExp) =>
    ["decision", "permissionDecision"].some((key) => verdict.test(text(key)));
  const reason = text("permissionDecisionReason") || text("reason") || NO_REASON;
  const asks = decides(/^(?:ask|defer)$/i);
  const mayAsk = claude !== undefined && event === "PreToolUse";
  const context = text("additionalContext");
  // At a stop there is no later step for context to reach, unless the model is sent back.
  const feedback = claude !== undefined && event.endsWith("Stop") ? context : "";
  return {
    objection: decides(/^(?:block|deny)$/i) || (asks && !mayAsk) ? reason : feedback,
    question: asks && mayAsk ? reason : "",
    stop: fields.continue === false ? text("stopReason") || NO_REASON : "",
    context,
    message: text("systemMessage"),
    changes: changesIn(fields.updatedInput, input),
  };
}

function changesIn(updated: unknown, input: unknown): JsonObject | undefined {
  if (!isJsonObject(updated) || !isJsonObject(input)) {
    return undefined;
  }
  const changed = Object.entries(updated).filter(([key, value]) => !Bun.deepEquals(value, input[key]));
  return changed.length > 0 ? Object.fromEntries(changed) : undefined;
}

export function joined(answers: Answer[]): Answer {
  const all = (key: Exclude<keyof Answer, "changes">) =>
    [...new Set(answers.map((answer) => answer[key]))].filter(Boolean).join("\n");
  return {
    objection: all("objection"),
    question: all("question"),
    stop: all("stop"),
    context: all("context"),
    message: all("message"),
    changes: answers.findLast(({ changes }) => changes !== undefined)?.changes,
  };
}
