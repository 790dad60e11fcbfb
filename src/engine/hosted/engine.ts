import type { AssistantMessage } from "../../core/conversation.ts";
import type { Engine, EngineInfo, Generation, GenerationRequest } from "../../core/engine.ts";
import { ContextOverflow } from "../../core/failure.ts";
import { imagesOf } from "../../core/images.ts";
import { keepsReasoning } from "../../core/profiles.ts";
import { plural } from "../../core/text.ts";
import { attempt } from "./attempt.ts";
import { USUAL_REPLY_LIMIT, replyLimit, wantedLevel } from "./choices.ts";
import { Retries, asOverflow, blamesReplyLimit, replyLimitIn, toFailure } from "./diagnose.ts";
import { type ServedModel, discover, isListed } from "./discovery.ts";
import type { Exchange, HostedOptions, Protocol } from "./protocol.ts";
import { QUIRK_COSTS, type Quirk, quirksOfModel, quirksShownBy } from "./quirks.ts";
import { Reply } from "./reply.ts";
import { ServerError } from "./server-error.ts";
import { Server } from "./server.ts";
import { Window, expectedPrompt, halvings } from "./window.ts";

const ASSUMED_WINDOW = { official: 128_000, other: 32_768 };

/** A model on a server. It learns the server's limits and quirks from what that refuses. */
class HostedEngine implements Engine {
  readonly #server: Server;
  readonly #protocol: Protocol;
  readonly #options: HostedOptions;
  readonly #window: Window;
  readonly #warned = new Set<string>();
  #quirks: ReadonlySet<Quirk> = new Set();
  #model: ServedModel | undefined;
  #answered = false;
  #tookImage = false;

  constructor(server: Server, protocol: Protocol, options: HostedOptions) {
    this.#server = server;
    this.#protocol = protocol;
    this.#options = options;
    this.#window = new Window(options.contextWindow, ASSUMED_WINDOW[server.official ? "official" : "other"]);
  }

  get seesImages(): boolean | undefined {
    return this.#quirks.has("noImages") ? false : this.#tookImage || undefined;
  }

  async open(signal: AbortSignal): Promise<EngineInfo> {
    const { name, slots, profile } = await this.#served(signal);
    return { model: name, contextWindow: this.#window.tokens, slots, family: profile?.family };
  }

  async generate({ request, signal, emit: show }: Generation): Promise<AssistantMessage> {
    const emit: Generation["emit"] = (event) =>
      show(event.type === "notice" ? { ...event, text: this.#server.withoutKey(event.text) } : event);
    const model = await this.#served(signal);
    const retries = new Retries(this.#options.retries, emit);
    let exchange = this.#exchange(request, model, this.#quirks);
    for (;;) {
      const reply = new Reply(emit);
      const outcome = await attempt(this.#server, this.#protocol, { exchange, reply, signal, emit }).catch(
        serverError,
      );
      if (!(outcome instanceof ServerError)) {
        await this.#learnFrom(exchange, reply, { request, signal, emit });
        return outcome;
      }
      const overflow = asOverflow(outcome);
      this.#window.refusedPast(overflow?.contextWindow);
      this.#window.refusedReplyPast(replyLimitIn(outcome));
      const adapted = reply.begun ? undefined : this.#adapt(exchange, outcome, overflow !== undefined);
      if (adapted !== undefined) {
        exchange = adapted;
      } else if (overflow !== undefined) {
        throw new ContextOverflow(this.#server.withoutKey(overflow.message), overflow.contextWindow);
      } else if (reply.begun || !(await retries.waitAfter(outcome, signal))) {
        throw toFailure(outcome, this.#server, model.unlisted);
      }
    }
  }

  lists(name: string, signal: AbortSignal): Promise<boolean> {
    return isListed(this.#server, name, signal);
  }

  async close(): Promise<void> {}

  async #served(signal: AbortSignal): Promise<ServedModel> {
    const retries = new Retries(this.#options.retries, this.#options.emit);
    while (this.#model === undefined) {
      const found = await discover(this.#server, this.#options.model, signal).catch(serverError);
      if (!(found instanceof ServerError)) {
        this.#model = found;
        this.#window.served = found.contextWindow;
        this.#quirks = new Set(quirksOfModel(found, this.#server.official));
      } else if (found.details.kind !== "refused" || !(await retries.waitAfter(found, signal))) {
        throw toFailure(found, this.#server);
      }
    }
    return this.#model;
  }

  #exchange(asked: GenerationRequest, model: ServedModel, quirks: ReadonlySet<Quirk>): Exchange {
    const request = { ...asked, keepReasoning: keepsReasoning(asked.keepReasoning, model.profile) };
    const origin = `${this.#server.provider}:${model.name}`;
    return { request, model, origin, quirks, room: this.#window.roomAfter(expectedPrompt(request, origin)) };
  }

  /** The same request in a form that the error suggests. Never the same bytes again, which bounds the tries. */
  #adapt(refused: Exchange, error: ServerError, overflowed: boolean): Exchange | undefined {
    const candidates =
      overflowed || replyLimitIn(error) !== undefined
        ? this.#shorterReplies(refused, error)
        : quirksShownBy(error).map((quirk) => ({ ...refused, quirks: new Set([...refused.quirks, quirk]) }));
    const encode = (exchange: Exchange) => JSON.stringify(this.#protocol.encode(exchange));
    return candidates.find((candidate) => encode(candidate) !== encode(refused));
  }

  #shorterReplies(refused: Exchange, error: ServerError): Exchange[] {
    const { room: left } = this.#exchange(refused.request, refused.model, refused.quirks);
    const rooms = blamesReplyLimit(error) ? [left, ...halvings(left)] : [];
    const shorter = rooms.filter((room) => room < refused.room).map((room) => ({ ...refused, room }));
    const unlimited: Exchange = { ...refused, quirks: new Set([...refused.quirks, "noLimit"]) };
    return blamesReplyLimit(error) ? [...shorter, unlimited] : shorter;
  }

  /** A quirk is kept only once allowing for it has worked. */
  async #learnFrom(exchange: Exchange, reply: Reply, { request, signal, emit }: Generation): Promise<void> {
    if (reply.stop === undefined) {
      return;
    }
    const { model, quirks } = exchange;
    const warnOnce = (topic: string, text: string | undefined) => {
      if (text !== undefined && !this.#warned.has(topic)) {
        this.#warned.add(topic);
        emit({ type: "notice", level: "warning", text });
      }
    };
    this.#quirks = new Set([
      ...this.#quirks,
      ...quirks,
      ...(hitDefaultLimit(exchange, reply) ? (["shortReplies"] as const) : []),
    ]);
    this.#tookImage ||= request.messages.some((message) => imagesOf(message).length > 0);
    for (const quirk of quirks) {
      // This one is known from the start, and costs nothing until thinking is turned off.
      const matters = quirk !== "alwaysThinks" || wantedLevel(exchange) === "off";
      warnOnce(quirk, matters ? QUIRK_COSTS[quirk] : undefined);
    }
    if (reply.stop === "filtered") {
      emit({ type: "notice", level: "warning", text: "The provider refused or filtered this reply." });
    }
    warnOnce("cut", this.#window.checkCount(request, reply.counts.promptTokens));
    warnOnce(
      "unlisted",
      model.unlisted && `The server answered, though it does not list "${model.name}". ${model.unlisted}`,
    );
    if (!this.#answered && this.#window.known === undefined && !this.#server.official) {
      this.#answered = true;
      warnOnce("assumed", await this.#findLoadedWindow(model, signal));
    }
  }

  /** Ollama and LM Studio load a model at its first request, and know its window only then. */
  async #findLoadedWindow({ name }: ServedModel, signal: AbortSignal): Promise<string | undefined> {
    const loaded = await discover(this.#server, name, signal).catch(() => undefined);
    this.#window.served = loaded?.contextWindow;
    const assumed = plural(this.#window.tokens, "token");
    return this.#window.known === undefined
      ? `The server does not tell its window, so plank assumes ${assumed}. Set it with --ctx.`
      : undefined;
  }
}

/** A reply that is cut at a round number, with no limit asked for, met the server's default and not the window. */
function hitDefaultLimit(exchange: Exchange, { stop, counts: { generatedTokens = 0 } }: Reply): boolean {
  const isRound = generatedTokens > 0 && (generatedTokens % 128 === 0 || generatedTokens % 100 === 0);
  return (
    stop === "length" && isRound && generatedTokens < USUAL_REPLY_LIMIT && replyLimit(exchange) === undefined
  );
}

/** Hands back a server's error for the caller to judge, and lets any other pass. */
function serverError(error: unknown): ServerError {
  if (error instanceof ServerError) {
    return error;
  }
  throw error;
}

/** Only the client library of the provider in use is loaded. */
export async function connectProvider(options: HostedOptions): Promise<Engine> {
  const server = new Server(options);
  const { createProtocol } =
    options.provider === "openai"
      ? await import("./openai/protocol.ts")
      : await import("./anthropic/protocol.ts");
  return new HostedEngine(server, createProtocol(server), options);
}
