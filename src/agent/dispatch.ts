import type { ToolCall } from "../core/conversation.ts";
import { Failure, describeError } from "../core/failure.ts";
import { parseJsonObject } from "../core/json.ts";
import { Pager } from "../core/page.ts";
import { listToolNames } from "../core/tool-text.ts";
import { type BoundCall, type Tool, type ToolOutput, failedCall } from "../core/tool.ts";
import type { ResolvedCall, Turn } from "../core/turn.ts";
import { capResult, resultTokenLimit } from "./cap.ts";
import type { Feature } from "./feature.ts";
import type { Gate } from "./gate.ts";
import { inOrder } from "./pipeline.ts";
import { resolveCall } from "./resolve.ts";

interface Dispatcher {
  tools: Tool[];
  features: Feature[];
  gate: Gate;
}

/** A call ready to run, or with the reason why it cannot. */
interface Pending {
  call: ToolCall;
  resolved: ResolvedCall | Failure;
}

/** Runs a reply's calls and appends exactly one result for each, in the order that they were made. */
export async function dispatch(dispatcher: Dispatcher, calls: ToolCall[], turn: Turn): Promise<void> {
  const batch = calls.map((call) => ({ call, resolved: tryResolve(call, dispatcher.tools, turn) }));
  const started = batch.every(onlyReads) ? batch.map((pending) => startEarly(dispatcher, pending, turn)) : [];
  for (const [index, pending] of batch.entries()) {
    const { changes: _, ...output } = await (started[index]?.() ?? start(dispatcher, pending, turn));
    const { id, name } = pending.call;
    const ok = output.ok ?? true;
    const text = capResult(output.text.toWellFormed(), resultTokenLimit(turn.contextWindow), turn.pager);
    const images = output.images && { images: output.images };
    turn.conversation.append({ type: "result", callId: id, name, ok, text, ...images });
    turn.emit({ ...output, type: "tool_result", id, name: shownName(pending), ok, text });
  }
}

function permittedTools(tools: Tool[], { subagent }: Turn): Tool[] {
  return tools.filter((tool) => subagent?.permits(tool.spec.name) ?? true);
}

function tryResolve(call: ToolCall, tools: Tool[], turn: Turn): ResolvedCall | Failure {
  try {
    const resolved = resolveCall(call, tools);
    const permitted = permittedTools(tools, turn);
    if (permitted.includes(resolved.tool)) {
      return resolved;
    }
    const names = listToolNames(permitted.map((tool) => tool.spec.name)) || "none";
    return new Failure(`this subagent may not use ${resolved.tool.spec.name}. Its tools are: ${names}.`);
  } catch (error) {
    return new Failure(describeError(error));
  }
}

function onlyReads({ resolved }: Pending): boolean {
  if (resolved instanceof Failure) {
    return false;
  }
  const { effects } = bind(resolved);
  const reads = effects.length > 0 && effects.every(({ kind }) => kind === "read" || kind === "network");
  return reads || resolved.tool.readsElsewhere === true;
}

/**
 * Starts a call beside others, and returns how to wait for it. It has a pager of its own until then, so
 * that `more` continues the last call that was made, not the last to end.
 */
function startEarly(dispatcher: Dispatcher, pending: Pending, turn: Turn): () => Promise<ToolOutput> {
  const pager = new Pager();
  const output = start(dispatcher, pending, turn, { ...turn, pager });
  return () => output.finally(() => turn.pager.follow(pager));
}

function shownName({ call, resolved }: Pending): string {
  return resolved instanceof Failure ? call.name : resolved.tool.spec.name;
}

async function start(
  dispatcher: Dispatcher,
  pending: Pending,
  turn: Turn,
  toolsTurn = turn,
): Promise<ToolOutput> {
  const { call, resolved } = pending;
  const args =
    resolved instanceof Failure ? (parseJsonObject(call.arguments) ?? call.arguments) : resolved.args;
  turn.emit({ type: "tool_call", id: call.id, name: shownName(pending), arguments: args });
  if (resolved instanceof Failure) {
    return failedCall(resolved);
  }
  const run = inOrder(dispatcher.features, "aroundCall").reduceRight(
    (next, feature) => (wrapped: ResolvedCall) => feature.aroundCall?.(wrapped, next, turn) ?? next(wrapped),
    (wrapped: ResolvedCall) => passGate(dispatcher, wrapped, toolsTurn).catch(failedCall),
  );
  return run(resolved).catch(failedCall);
}

async function passGate(dispatcher: Dispatcher, call: ResolvedCall, turn: Turn): Promise<ToolOutput> {
  if (turn.signal.aborted) {
    throw new Failure("the user interrupted the turn, so this call was not run.");
  }
  const context = {
    turn,
    callId: call.id,
    cwd: turn.cwd,
    signal: turn.signal,
    resultTokens: resultTokenLimit(turn.contextWindow),
  };
  return dispatcher.gate.pass(call, bind(call), context);
}

/** Bound afresh each time, because a wrapper may have changed the arguments. */
function bind({ tool, args }: ResolvedCall): BoundCall {
  const bound = tool.bind(args);
  if ("problems" in bound) {
    throw new Failure(bound.problems.join("; "));
  }
  return bound;
}
