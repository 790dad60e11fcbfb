import { renameArguments } from "../../agent/arguments/names.ts";
import type { Feature, Verdict } from "../../agent/feature.ts";
import type { Host } from "../../agent/host.ts";
import type { AssistantMessage } from "../../core/conversation.ts";
import { MAIN_LANE } from "../../core/engine.ts";
import type { AgentEvent } from "../../core/events.ts";
import { Declined, Failure, Refusal } from "../../core/failure.ts";
import type { JsonObject } from "../../core/json.ts";
import { headWithin, plural } from "../../core/text.ts";
import { type ToolOutput, failedCall } from "../../core/tool.ts";
import type { ResolvedCall, Turn } from "../../core/turn.ts";
import { untilAborted } from "../../core/waiting.ts";
import { logPath } from "../../session/format.ts";
import type { Undo } from "../undo/feature.ts";
import type { Answer } from "./answer.ts";
import { type ClaudeCall, claudeCalls, claudeInput, claudeResponse, isStandIn } from "./claude-calls.ts";
import type { Hook, HookEvent } from "./hook.ts";
import { faultsOf, fits, formsFor } from "./matcher.ts";
import { type Run, Runner } from "./runner.ts";

/** How much of what hooks say on one occasion reaches the model. */
const WINDOW_SHARE = 1 / 16;
const MOST_TOKENS = 4000;

/** How long a `SessionStart` that is still running may hold up plank's exit. */
const START_GRACE_MS = 2000;

/** Claude Code's names for the approval modes that are nearest to ours. */
const PERMISSION_MODES: Record<string, string> = { auto: "acceptEdits", yolo: "bypassPermissions" };

type Next = (call: ResolvedCall) => Promise<ToolOutput>;

/** Runs the user's commands at each event. It exists only when there is a hook. */
export class HookEvents implements Feature {
  readonly stage = "hooks";
  readonly #host: Host;
  readonly #hooks: Hook[];
  readonly #isPlanning: () => boolean;
  readonly #runner: Runner;
  /** Why a hook has ended each turn. */
  readonly #stopped = new WeakMap<Turn, string>();
  /** The hooks' questions that the user has answered with "always". */
  readonly #approved = new Set<string>();
  readonly #stopBlocks = new WeakMap<Turn, number>();
  readonly #promptContext = new WeakMap<Turn, string>();
  readonly #closing = new AbortController();
  readonly #unchecked: Hook[];
  #sessionId: string | undefined;
  /** What the latest `SessionStart` printed, until it is taken. */
  #startContext = Promise.resolve("");

  constructor(host: Host, hooks: Hook[], isPlanning: () => boolean, undo: Undo) {
    this.#host = host;
    this.#hooks = hooks;
    this.#isPlanning = isPlanning;
    this.#runner = new Runner(host, undo);
    this.#unchecked = [...hooks];
  }

  observe({ type }: AgentEvent): void {
    if (type === "session") {
      this.#enterSession();
      // The tools are known only now.
      for (const fault of this.#unchecked.splice(0).flatMap((hook) => faultsOf(this.#host, hook))) {
        this.#host.warn(fault);
      }
    }
  }

  readonly screenPrompt = async (prompt: string, turn: Turn): Promise<void> => {
    turn.signal.throwIfAborted();
    await untilAborted(this.#startContext, turn.signal);
    const { objection, stop, context } = await this.#run("UserPromptSubmit", undefined, { prompt }, turn);
    turn.signal.throwIfAborted();
    if (objection || stop) {
      throw new Failure(`A UserPromptSubmit hook refused the prompt: ${objection || stop}`);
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

  async beforeStep(turn: Turn): Promise<void> {
    const late = turn.lane === MAIN_LANE ? this.#runner.takeLate() : undefined;
    const text = noteOf("background", [late?.objection, late?.context].filter(Boolean).join("\n"), turn);
    if (text !== "") {
      turn.conversation.append({ type: "note", text });
    }
  }

  aroundCall(call: ResolvedCall, next: Next, turn: Turn): Promise<ToolOutput> {
    return this.#surround(call, next, turn).catch(failedCall);
  }

  async #surround(call: ResolvedCall, next: Next, turn: Turn): Promise<ToolOutput> {
    const stopped = this.#stopped.get(turn);
    if (stopped !== undefined) {
      throw blocked(stopped, turn);
    }
    const before = await this.#runForCall("PreToolUse", call, turn);
    if (before.objection || before.stop) {
      throw blocked(before.objection || before.stop, turn);
    }
    const rewritten = before.changes ? rewrite(call, before.changes, turn) : call;
    await this.#askUser(before.question, rewritten, turn);
    const output = await next(rewritten);
    const notes = [noteOf("PreToolUse", before.context, turn)];
    const warnings = [...(output.warnings ?? [])];
    for (const event of eventsAfter(output)) {
      const { objection, context, stop } = await this.#runForCall(event, rewritten, turn, output);
      notes.push(noteOf(event, [objection, context, stop].filter(Boolean).join("\n"), turn));
      warnings.push(...(objection ? [noteOf(event, objection, turn)] : []));
    }
    return { ...output, text: [output.text, ...notes.filter(Boolean)].join("\n"), warnings };
  }

  async afterStep(reply: AssistantMessage, turn: Turn): Promise<Verdict | undefined> {
    const stopped = this.#stopped.get(turn);
    if (stopped !== undefined) {
      this.#host.warn(`A hook ended the turn: ${fitted(stopped, turn)}`);
      return { end: "error" };
    }
    if (reply.calls.length > 0) {
      return undefined;
    }
    const event = turn.lane === MAIN_LANE ? "Stop" : "SubagentStop";
    const blocks = this.#stopBlocks.get(turn) ?? 0;
    const details = { stop_hook_active: blocks > 0, last_assistant_message: reply.text };
    const { objection, stop } = await this.#run(event, agentType(turn), details, turn);
    if (turn.signal.aborted) {
      return { end: "interrupted" };
    }
    if (stop !== "") {
      this.#host.warn(noteOf(event, stop, turn));
    }
    if (objection === "" || stop !== "") {
      return undefined;
    }
    if (blocks >= this.#host.settings["hooks.maxStopBlocks"]) {
      this.#host.warn(
        `A ${event} hook still objects after ${plural(blocks, "more attempt")} (hooks.maxStopBlocks): ${fitted(objection, turn)}`,
      );
      return { end: "loop" };
    }
    this.#stopBlocks.set(turn, blocks + 1);
    const note = noteOf(event, objection, turn);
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

  /** Runs the event's hooks: those that match `subject`, if there is one. */
  #run(event: HookEvent, subject: string | undefined, details: JsonObject, turn: Turn): Promise<Answer> {
    const payload = { ...this.#commonInTurn(event, turn), ...details };
    const due = this.#hooks.filter(
      (hook) => hook.event === event && (subject === undefined || fits(hook, subject)),
    );
    return this.#runner.run(
      due.map((hook) => ({ hook, payload })),
      turn.signal,
    );
  }

  async #runForCall(event: HookEvent, call: ResolvedCall, turn: Turn, output?: ToolOutput): Promise<Answer> {
    // Claude Code counts a command that exits with an error as a failed call.
    const isFailure = event === "PostToolUse" && output?.ok === false;
    const hooks = this.#hooks.filter((hook) => hook.event === event && !(isFailure && hook.claude));
    const all = hooks.length > 0 ? claudeCalls(call, turn.cwd) : [];
    const translated = all.filter((each) => output === undefined || !isStandIn(each));
    const common = { ...this.#commonInTurn(event, turn), tool_use_id: call.id };
    const runs = hooks.flatMap((hook) =>
      formsFor(this.#host, hook, call, translated, turn.cwd).map((form): Run => {
        const details = callDetails(hook, call, form === "own" ? undefined : form, all[0], output);
        return { hook, payload: { ...common, ...details } };
      }),
    );
    const answer = await this.#runner.run(runs, turn.signal);
    if (answer.stop !== "") {
      this.#stopped.set(turn, answer.stop);
    }
    return answer;
  }

  /** Throws unless the user lets the call go on to the gate. */
  async #askUser(reason: string, { id, tool, args }: ResolvedCall, turn: Turn): Promise<void> {
    if (reason === "" || this.#approved.has(reason)) {
      return;
    }
    const question = `${noteOf("PreToolUse", reason, turn)}\nAllow this call?`;
    const request = { callId: id, tool: tool.spec.name, args, question };
    const answer = await this.#host.person.approve(request, turn.signal);
    if (answer === "always") {
      this.#approved.add(reason);
    } else if (typeof answer === "object") {
      throw blocked(`${reason} (The user declined, and said: ${answer.instead})`, turn, Declined);
    } else if (answer !== "once") {
      const Kind = this.#host.person.present ? Declined : Refusal;
      throw blocked(`${reason} (It needs the user's approval, which was not given.)`, turn, Kind);
    }
  }

  #common(event: HookEvent, id: string, cwd: string): Run["payload"] {
    const { home, settings } = this.#host;
    const mode = this.#isPlanning() ? "plan" : (PERMISSION_MODES[settings["safety.approve"]] ?? "default");
    return {
      hook_event_name: event,
      session_id: id,
      cwd,
      transcript_path: logPath(home, id),
      permission_mode: mode,
    };
  }

  #commonInTurn(event: HookEvent, turn: Turn): Run["payload"] {
    const { subagent, lane, cwd } = turn;
    const agent = subagent && { subagent: subagent.name, agent_id: lane, agent_type: agentType(turn) };
    return { ...this.#common(event, this.#host.conversation().id, cwd), ...agent };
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
      return this.#runForSession("SessionStart", conversation.id, source, this.#closing.signal);
    });
  }

  async #endSession(id: string | undefined, reason: string): Promise<void> {
    if (id !== undefined) {
      await this.#runForSession("SessionEnd", id, reason, new AbortController().signal);
    }
  }

  async #runForSession(event: HookEvent, id: string, cause: string, signal: AbortSignal): Promise<string> {
    const common = this.#common(event, id, this.#host.folder());
    const claudeExit = this.#host.person.present ? "prompt_input_exit" : "other";
    const runs = this.#hooks.flatMap((hook) => {
      const subject = hook.claude && cause === "exit" ? claudeExit : cause;
      const payload = { ...common, [event === "SessionStart" ? "source" : "reason"]: subject };
      return hook.event === event && fits(hook, subject) ? [{ hook, payload }] : [];
    });
    const { objection, stop, context } = await this.#runner.run(runs, signal);
    if (objection || stop) {
      this.#host.warn(`A ${event} hook says: ${objection || stop}`);
    }
    return context;
  }
}

/** A call that was refused has neither succeeded nor failed. */
function eventsAfter({ error, ok = true }: ToolOutput): HookEvent[] {
  if (error !== undefined) {
    return error.code === "refused" ? [] : ["PostToolUseFailure"];
  }
  return ok ? ["PostToolUse"] : ["PostToolUse", "PostToolUseFailure"];
}

/** A hook in `hooks.json` keeps plank's fields, and gains Claude Code's: those of `form`, or else of `first`. */
function callDetails(
  hook: Hook,
  { tool, args }: ResolvedCall,
  form: ClaudeCall | undefined,
  first: ClaudeCall | undefined,
  output: ToolOutput | undefined,
): JsonObject {
  const { claude, event, matcher } = hook;
  const names = form?.names ?? [];
  const spelled = names.find((each) => matcher.split(/\W+/).includes(each));
  const name = spelled ?? names.find((each) => fits(hook, each)) ?? names[0] ?? tool.spec.name;
  const theirs = form ? claudeInput(form, name) : first?.input;
  const details = { tool_name: name, tool_input: claude ? theirs : { ...theirs, ...args } };
  if (output === undefined || event === "PostToolUseFailure") {
    return { ...details, error: output?.text };
  }
  const response = claude && form ? claudeResponse(form, output) : output.text;
  return { ...details, tool_response: response, tool_ok: output.ok ?? true };
}

/** A change that cannot be carried out blocks the call, since it may have been what made the call safe. */
function rewrite(call: ResolvedCall, changes: JsonObject, turn: Turn): ResolvedCall {
  const { args, problems } = renameArguments(changes, call.tool.spec);
  if (problems.length > 0 || claudeCalls(call, turn.cwd).length > 1 || call.tool.spec.name === "run_python") {
    throw blocked(`its updatedInput cannot be applied to this call of ${call.tool.spec.name}.`, turn);
  }
  return { ...call, args: { ...call.args, ...args } };
}

function blocked(reason: string, turn: Turn, Kind = Refusal): Refusal {
  return new Kind(`a hook of the user's blocked this call: ${fitted(reason, turn)}`);
}

function agentType({ subagent }: Turn): string | undefined {
  return subagent && (subagent.type ?? "general-purpose");
}

function noteOf(event: HookEvent | "background", text: string, turn: Turn): string {
  return text === "" ? "" : `A ${event} hook says: ${fitted(text, turn)}`;
}

function fitted(text: string, { contextWindow }: Turn): string {
  const head = headWithin(text, Math.min(MOST_TOKENS, contextWindow * WINDOW_SHARE));
  return head === text ? text : `${head}\n[the rest is left out]`;
}
