// Tries a very small model's edit without making it, and has a bad one written again. Such a model copies a slip that
// has entered its context, and seldom learns from the error.
import type { Host } from "../../agent/host.ts";
import { resolveCall } from "../../agent/resolve.ts";
import type { AssistantMessage, ToolCall, ToolSpec } from "../../core/conversation.ts";
import type { Generation, GenerationRequest } from "../../core/engine.ts";
import { orUndefined } from "../../core/failure.ts";
import { propertiesOf } from "../../core/json-schema.ts";
import { parseJsonObject } from "../../core/json.ts";
import type { StagedCall } from "../../core/tool.ts";
import type { ResolvedCall, Turn } from "../../core/turn.ts";
import { isLocal } from "../../engine/slot.ts";
import { realPath } from "../../platform/paths.ts";
import { isKnown } from "../syntax-errors/feature.ts";
import { type Asked, filesDodged, filesMeantBy, linesLost, mendSlips } from "./slips.ts";

type Next = (generation: Generation) => Promise<AssistantMessage>;

const REHEARSED = ["edit", "write"];
const FAILS = "would fail";
const MALFORMED = "is not whole";
/** For a whole attempt. A model that has used them up is lost, and more would only make the user wait. */
const MOST_RETRIES = 6;
const MOST_DISCARDED_TOKENS = 400;

/** The rehearsals of one turn. */
export class Rehearsal {
  readonly #host: Host;
  readonly #asked: Asked;
  readonly #turn: Turn;
  /** The gist of each text that a file has had in this attempt, and in discarded ones. */
  #tried: string[] = [];
  #discarded: string[] = [];
  #retries = 0;
  #discardedTokens = 0;

  constructor(host: Host, asked: Asked, turn: Turn) {
    this.#host = host;
    this.#asked = asked;
    this.#turn = turn;
  }

  async generate(generation: Generation, next: Next): Promise<AssistantMessage> {
    const { settings, engines } = this.#host;
    // A retry on a server would be paid for.
    if (!settings["agent.repair"] || !isLocal(engines.engine)) {
      return next(generation);
    }
    // With a list, even an empty one, the engine keeps the state that a retry starts from.
    const request = { ...generation.request, avoid: generation.request.avoid ?? [] };
    const first = await next({ ...generation, request });
    const tool = await this.#toolForRetry(first, request.callable);
    return tool ? this.#improve(first, tool, { ...generation, request }, next) : first;
  }

  /** If no retry does better, the first reply stands, and the model hears its error. */
  async #improve(first: AssistantMessage, tool: ToolSpec, generation: Generation, next: Next) {
    let { request } = generation;
    let reply = first;
    let slip = await this.#slipIn(first);
    // A miss does no harm, and may be the reply to a question. With no check to judge it, a retry may mend only its aim.
    const isMiss = slip === FAILS || slip === MALFORMED;
    const meant =
      isMiss && this.#host.settings["check.command"] === undefined ? await this.#addedBy(first) : undefined;
    while (slip !== undefined && meant !== "") {
      if (generation.signal.aborted) {
        return reply;
      }
      // A `write` fails for want of a read, which no other wording makes up for.
      if ((tool.name === "write" && slip === FAILS) || !this.#mayRetry(reply)) {
        return first;
      }
      generation.emit({ type: "notice", text: `The model's ${tool.name} ${slip}, so it is sampled again.` });
      request = retryOf(request, tool, reply);
      reply = await next({ ...generation, request });
      const strays = meant !== undefined && (await this.#addedBy(reply)) !== meant;
      slip = strays ? "is no longer the same change" : await this.#slipIn(reply);
    }
    return reply;
  }

  /** The words that the reply's edit brings in. */
  async #addedBy({ calls: [written] }: AssistantMessage): Promise<string> {
    const { old, new: fresh } = (await this.#resolve(written))?.args ?? {};
    const wordsOf = (text: unknown) => new Set(typeof text === "string" ? text.match(/[\p{L}\p{N}]+/gu) : []);
    return [...wordsOf(fresh).difference(wordsOf(old))].join(" ");
  }

  /** The tool of the reply's first call, held to the file that was meant. Undefined if that call is not to be rehearsed. */
  async #toolForRetry({ calls: [written] }: AssistantMessage, callable: ToolSpec[]) {
    const [host, turn] = [this.#host, this.#turn];
    const tool = callable.find(({ name }) => name === written?.name && REHEARSED.includes(name));
    if (written === undefined || tool === undefined || written.incomplete) {
      return undefined;
    }
    const call = await this.#resolve(written);
    const { path } = call?.args ?? parseJsonObject(written.arguments) ?? {};
    // The user may want those lines gone, which the model can confirm.
    if (typeof path !== "string" || (call !== undefined && linesLost(host, call, turn) > 0)) {
      return undefined;
    }
    const paths = tool.name === "edit" ? filesMeantBy(host, path, this.#asked, turn) : [path];
    const properties = { ...propertiesOf(tool.parameters), path: { enum: paths } };
    return paths.length === 0 ? undefined : { ...tool, parameters: { ...tool.parameters, properties } };
  }

  endAttempt(): void {
    this.#discarded.push(...this.#tried.splice(0));
    [this.#retries, this.#discardedTokens] = [0, 0];
  }

  #mayRetry({ usage }: AssistantMessage): boolean {
    this.#retries += 1;
    this.#discardedTokens += usage?.generatedTokens ?? 0;
    return this.#retries <= MOST_RETRIES && this.#discardedTokens <= MOST_DISCARDED_TOKENS;
  }

  async #resolve(written: ToolCall | undefined): Promise<ResolvedCall | undefined> {
    const call = written && orUndefined(() => resolveCall(written, [...this.#host.tools]));
    return call && mendSlips(this.#host, call, this.#asked, this.#turn);
  }

  /** What is wrong with the reply's first call, to complete "The model's edit …". */
  async #slipIn({ calls: [written] }: AssistantMessage): Promise<string | undefined> {
    const [host, turn] = [this.#host, this.#turn];
    const call = await this.#resolve(written);
    const bound = call?.tool.bind(call.args);
    if (call === undefined || bound === undefined || "problems" in bound) {
      return MALFORMED;
    }
    if (filesDodged(host, call, this.#asked, turn).length > 0) {
      return "would change the check";
    }
    const { cwd, signal } = turn;
    const path = orUndefined(() => realPath(cwd, String(call.args.path)));
    // Retries would tell of a file that the model may not see. The gate answers such a call.
    if (path === undefined || !host.mayRead(path)) {
      return undefined;
    }
    const context = { turn, callId: call.id, cwd, signal, resultTokens: 0, mayRead: () => true };
    const staged = await bound.stage(context).catch(() => undefined);
    return staged === undefined || linesLost(host, call, turn) > 0 ? FAILS : this.#slipInResult(staged);
  }

  async #slipInResult({ rewrites: [rewrite] = [] }: StagedCall): Promise<string | undefined> {
    if (rewrite === undefined) {
      return undefined;
    }
    const { path, before, after } = rewrite;
    const { home, settings } = this.#host;
    if (settings["tools.syntaxCheck"] && isKnown(rewrite)) {
      const { introducedFault } = await import("../syntax-errors/review.ts");
      if (await introducedFault(home, path, before, after).catch(() => undefined)) {
        return "would leave a syntax error";
      }
    }
    const gist = (text: string) => `${path} ${Bun.hash(text.replaceAll(/[\s;]/g, ""))}`;
    // With several files, the earlier attempt may have been right as far as it went.
    if (this.#asked.subjects.length === 1 && this.#discarded.includes(gist(after))) {
      return "adds nothing to an earlier attempt";
    }
    this.#tried.push(gist(before), gist(after));
    return undefined;
  }
}

/** The tool stays the one that the model chose, so a look never becomes a change. The prompt stays too. */
function retryOf(request: GenerationRequest, tool: ToolSpec, rejected: AssistantMessage): GenerationRequest {
  const { sampling, avoid = [] } = request;
  // A hash, since the next seeds are those of later attempts.
  const seed = sampling.seed === undefined ? undefined : Bun.hash.murmur32v3(`${sampling.seed}`) >>> 1;
  return {
    ...request,
    callable: [tool],
    toolChoice: { name: tool.name },
    avoid: [...avoid, ...rejected.calls.slice(0, 1)],
    sampling: { ...sampling, seed },
  };
}
