import { findToolName } from "../../agent/arguments/tool-names.ts";
import type { Feature, Verdict } from "../../agent/feature.ts";
import type { Host } from "../../agent/host.ts";
import type { AssistantMessage } from "../../core/conversation.ts";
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
import { type Answer, Runner } from "./runner.ts";

/** How much of what hooks say on one occasion reaches the model. */
const WINDOW_SHARE = 1 / 16;
const MOST_TOKENS = 4000;

/** How long a `SessionStart` that is still running may hold up plank's exit. */
const START_GRACE_MS = 2000;

/** Runs the user's commands at each event. It exists only when there is a hook. */
export class HookEvents implements Feature {
  readonly stage = "hooks";
  readonly #host: Host;
  readonly #runner: Runner;
  readonly #stopBlocks = new WeakMap<Turn, number>();
  readonly #promptContext = new WeakMap<Turn, string>();
  readonly #closing = new AbortController();
  #unchecked: Hook[];
  #sessionId: string | undefined;
  /** What the latest `SessionStart` printed, until it is taken. */
  #startContext = Promise.resolve("");

  constructor(host: Host, hooks: Hook[]) {
    this.#host = host;
    this.#runner = new Runner(host, hooks);
    this.#unchecked = hooks.filter(({ event }) => event.endsWith("ToolUse"));
  }

  observe({ type }: AgentEvent): void {
    if (type === "session") {
      this.#enterSession();
      this.#checkMatchers();
    }
  }

  readonly screenPrompt = async (prompt: string, turn: Turn): Promise<void> => {
    turn.signal.throwIfAborted();
    await untilAborted(this.#startContext, turn.signal);
    const { objection, context } = await this.#run("UserPromptSubmit", undefined, { prompt }, turn);
    turn.signal.throwIfAborted();
    if (objection !== "") {
      throw new Failure(`A UserPromptSubmit hook refused the prompt: ${objection}`);
    }
    this.#promptContext.set(turn, context);
  };

  async beforePrompt(_text: string, turn: Turn): Promise<void> {
    const { conversation } = turn;
    const context = this.#startContext;
    this.#startContext = context.then(() => "");
    const atStart = noteOf("SessionStart", await context, turn);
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
    if (blocks >= this.#host.settings["hooks.maxStopBlocks"]) {
      this.#host.warn(
        `A Stop hook still objects after ${plural(blocks, "more attempt")} (hooks.maxStopBlocks): ${fitted(objection, turn)}`,
      );
      return { end: "loop" };
    }
    this.#stopBlocks.set(turn, blocks + 1);
    const note = noteOf("Stop", objection, turn);
    turn.emit({ type: "notice", text: note });
    return { note: `${note}\nDeal with that before you finish.` };
  }

  readonly beforeCompaction = async (turn: Turn, instruction: string | undefined): Promise<void> => {
    const trigger = instruction === undefined ? "auto" : "manual";
    const details = { trigger, custom_instructions: instruction ?? "" };
    const { objection } = await this.#run("PreCompact", trigger, details, turn);
    if (objection !== "") {
      this.#host.warn(noteOf("PreCompact", objection, turn));
    }
  };

  async close(): Promise<void> {
    const timer = setTimeout(() => this.#closing.abort(), START_GRACE_MS);
    await this.#startContext;
    clearTimeout(timer);
    await this.#endSession(this.#sessionId, "exit");
    await this.#runner.close();
  }

  #run(event: HookEvent, subject: string | undefined, details: JsonObject, turn: Turn): Promise<Answer> {
    const common = { hook_event_name: event, session_id: this.#host.conversation().id, cwd: turn.cwd };
    return this.#runner.run({ ...common, ...details, subagent: turn.subagent?.name }, subject, turn.signal);
  }

  /** Keeps `SessionStart` and `SessionEnd` in step with the session in use, without holding up the UI. */
  #enterSession(): void {
    const conversation = this.#host.conversation();
    const left = this.#sessionId;
    if (conversation.id === left) {
      return;
    }
    this.#sessionId = conversation.id;
    const fresh = left === undefined ? "startup" : "clear";
    const source = conversation.messages().length > 0 ? "resume" : fresh;
    this.#startContext = this.#startContext.then(async () => {
      await this.#endSession(left, "clear");
      return this.#runForSession("SessionStart", conversation.id, { source }, this.#closing.signal);
    });
  }

  async #endSession(id: string | undefined, reason: string): Promise<void> {
    if (id !== undefined) {
      await this.#runForSession("SessionEnd", id, { reason }, new AbortController().signal);
    }
  }

  async #runForSession(event: HookEvent, id: string, details: Record<string, string>, signal: AbortSignal) {
    const payload = { hook_event_name: event, session_id: id, cwd: this.#host.folder(), ...details };
    const { objection, context } = await this.#runner.run(payload, details.source ?? details.reason, signal);
    if (objection !== "") {
      this.#host.warn(`A ${event} hook says: ${objection}`);
    }
    return context;
  }

  /** A guard with a mistyped matcher would never run, and nobody would know. */
  #checkMatchers(): void {
    const isTool = (name: string) =>
      /^mcp_/i.test(name) || findToolName(name, this.#host.tools) !== undefined;
    for (const hook of this.#unchecked.filter(({ matcher }) => namesIn(matcher)?.some(isTool) === false)) {
      this.#host.warn(`No tool in use fits the matcher of the hook ${describeHook(hook)}`);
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
