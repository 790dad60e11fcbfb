import type { Feature, Verdict } from "../../agent/feature.ts";
import type { AssistantMessage, Conversation } from "../../core/conversation.ts";
import { MAIN_LANE } from "../../core/engine.ts";
import type { AgentEvent } from "../../core/events.ts";
import { Failure, Refusal } from "../../core/failure.ts";
import type { JsonObject } from "../../core/json.ts";
import { headWithin, plural } from "../../core/text.ts";
import { type ToolOutput, failedCall } from "../../core/tool.ts";
import type { ResolvedCall, Turn } from "../../core/turn.ts";
import { untilAborted } from "../../core/waiting.ts";
import { type Hook, type HookEvent, describeHook } from "./hook.ts";
import { namesIn } from "./hooks-file.ts";
import { type Answer, Runner, type RunnerParts } from "./runner.ts";

/** How much of what hooks say on one occasion reaches the model. */
const WINDOW_SHARE = 1 / 16;
const MOST_TOKENS = 4000;

/** How long a `SessionStart` that is still running may hold up plank's exit. */
const START_GRACE_MS = 2000;

export interface HooksParts extends RunnerParts {
  conversation(): Conversation;
  cwd(): string;
  mostStopBlocks(): number;
}

export interface SessionParts {
  runner: Runner;
  cwd(): string;
  warn(text: string): void;
}

/** Runs the user's commands at each event. It exists only when there is a hook. */
export class HooksFeature implements Feature {
  readonly stage = "hooks";
  readonly #parts: HooksParts;
  readonly #runner: Runner;
  readonly #session: SessionHooks;
  readonly #stopBlocks = new WeakMap<Turn, number>();
  readonly #promptContext = new WeakMap<Turn, string>();
  #unchecked: Hook[];

  constructor(parts: HooksParts) {
    this.#parts = parts;
    this.#runner = new Runner(parts);
    this.#session = new SessionHooks({ ...parts, runner: this.#runner });
    this.#unchecked = parts.hooks.filter(({ event }) => event.endsWith("ToolUse"));
  }

  observe({ type }: AgentEvent): void {
    if (type === "session") {
      this.#session.enter(this.#parts.conversation());
      this.#checkMatchers();
    }
  }

  async screenPrompt(prompt: string, turn: Turn): Promise<void> {
    await this.#session.started(turn.signal);
    const { objection, context } = await this.#run("UserPromptSubmit", undefined, { prompt }, turn);
    turn.signal.throwIfAborted();
    if (objection !== "") {
      throw new Failure(`A UserPromptSubmit hook refused the prompt: ${objection}`);
    }
    this.#promptContext.set(turn, context);
  }

  async beforePrompt(_text: string, turn: Turn): Promise<void> {
    const { conversation } = turn;
    const atStart = noteOf("SessionStart", await this.#session.takeContext(), turn);
    // A resumed session may have been told the same already.
    const isNews = atStart !== "" && !conversation.messages().some(({ text }) => text === atStart);
    const notes = [
      isNews ? atStart : "",
      noteOf("UserPromptSubmit", this.#promptContext.get(turn) ?? "", turn),
    ];
    this.#promptContext.delete(turn);
    for (const text of notes.filter(Boolean)) {
      conversation.append({ type: "note", text });
    }
  }

  async aroundCall(
    call: ResolvedCall,
    next: (call: ResolvedCall) => Promise<ToolOutput>,
    turn: Turn,
  ): Promise<ToolOutput> {
    const { name } = call.tool.spec;
    const details = { tool_name: name, tool_input: call.args, tool_use_id: call.id };
    const before = await this.#run("PreToolUse", name, details, turn);
    if (before.objection !== "") {
      return failedCall(
        new Refusal(`a hook of the user's blocked this call: ${fitted(before.objection, turn)}`),
      );
    }
    const output = await next(call);
    if (output.error !== undefined) {
      return output;
    }
    const response = { ...details, tool_response: output.text, tool_ok: output.ok ?? true };
    const { objection } = await this.#run("PostToolUse", name, response, turn);
    return objection === ""
      ? output
      : { ...output, text: `${output.text}\n${noteOf("PostToolUse", objection, turn)}` };
  }

  async afterStep(reply: AssistantMessage, turn: Turn): Promise<Verdict | undefined> {
    if (turn.lane !== MAIN_LANE || reply.calls.length > 0) {
      return undefined;
    }
    const blocks = this.#stopBlocks.get(turn) ?? 0;
    const details = { stop_hook_active: blocks > 0, last_assistant_message: reply.text };
    const { objection } = await this.#run("Stop", undefined, details, turn);
    if (turn.signal.aborted) {
      return { end: "interrupted" };
    }
    if (objection === "") {
      return undefined;
    }
    if (blocks >= this.#parts.mostStopBlocks()) {
      this.#parts.warn(
        `A Stop hook still objects after ${plural(blocks, "more attempt")} (hooks.maxStopBlocks): ${fitted(objection, turn)}`,
      );
      return { end: "loop" };
    }
    this.#stopBlocks.set(turn, blocks + 1);
    const note = noteOf("Stop", objection, turn);
    turn.emit({ type: "notice", text: note });
    return { note: `${note}\nDeal with that before you finish.` };
  }

  async beforeCompaction(turn: Turn, instruction: string | undefined): Promise<void> {
    const trigger = instruction === undefined ? "auto" : "manual";
    const details = { trigger, custom_instructions: instruction ?? "" };
    const { objection } = await this.#run("PreCompact", trigger, details, turn);
    if (objection !== "") {
      this.#parts.warn(noteOf("PreCompact", objection, turn));
    }
  }

  async close(): Promise<void> {
    await this.#session.close();
    await this.#parts.jobs.close();
  }

  #run(event: HookEvent, subject: string | undefined, given: JsonObject, turn: Turn): Promise<Answer> {
    const { cwd, signal, subagent } = turn;
    const details = { ...given, subagent: subagent?.name };
    return this.#runner.run({
      event,
      subject,
      sessionId: this.#parts.conversation().id,
      cwd,
      details,
      signal,
    });
  }

  /** A guard with a mistyped matcher would never run, and nobody would know. */
  #checkMatchers(): void {
    const isTool = (name: string) => /^mcp_/i.test(name) || this.#parts.findTool(name) !== undefined;
    for (const hook of this.#unchecked.filter(({ matcher }) => namesIn(matcher)?.some(isTool) === false)) {
      this.#parts.warn(`No tool in use fits the matcher of the hook ${describeHook(hook)}`);
    }
    this.#unchecked = [];
  }
}

function noteOf(event: HookEvent, text: string, turn: Turn): string {
  return text === "" ? "" : `A ${event} hook says: ${fitted(text, turn)}`;
}

function fitted(text: string, { contextWindow }: Turn): string {
  const head = headWithin(text, Math.min(MOST_TOKENS, contextWindow * WINDOW_SHARE));
  return head === text ? text : `${head}\n[the rest is left out]`;
}

/** Runs `SessionStart` and `SessionEnd` in step with the session in use, without holding up the UI. */
export class SessionHooks {
  readonly #parts: SessionParts;
  readonly #closing = new AbortController();
  #id: string | undefined;
  /** What the latest `SessionStart` printed, until it is taken. */
  #context: Promise<string> = Promise.resolve("");

  constructor(parts: SessionParts) {
    this.#parts = parts;
  }

  enter(conversation: Conversation): void {
    const left = this.#id;
    if (conversation.id === left) {
      return;
    }
    this.#id = conversation.id;
    const fresh = left === undefined ? "startup" : "clear";
    const source = conversation.messages().length > 0 ? "resume" : fresh;
    this.#context = this.#context.then(async () => {
      await this.#end(left, "clear");
      return this.#run("SessionStart", conversation.id, { source }, this.#closing.signal);
    });
  }

  /** Waits for `SessionStart`, unless the user interrupts. */
  async started(signal: AbortSignal): Promise<void> {
    signal.throwIfAborted();
    await untilAborted(this.#context, signal);
  }

  takeContext(): Promise<string> {
    const context = this.#context;
    this.#context = context.then(() => "");
    return context;
  }

  async close(): Promise<void> {
    const timer = setTimeout(() => this.#closing.abort(), START_GRACE_MS);
    await this.#context;
    clearTimeout(timer);
    await this.#end(this.#id, "exit");
  }

  async #end(sessionId: string | undefined, reason: string): Promise<void> {
    if (sessionId !== undefined) {
      await this.#run("SessionEnd", sessionId, { reason }, new AbortController().signal);
    }
  }

  async #run(
    event: "SessionStart" | "SessionEnd",
    sessionId: string,
    details: Record<string, string>,
    signal: AbortSignal,
  ): Promise<string> {
    const subject = details.source ?? details.reason;
    const answer = await this.#parts.runner.run({
      event,
      subject,
      sessionId,
      cwd: this.#parts.cwd(),
      details,
      signal,
    });
    if (answer.objection !== "") {
      this.#parts.warn(`A ${event} hook says: ${answer.objection}`);
    }
    return answer.context;
  }
}
