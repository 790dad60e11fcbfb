import type { AssistantMessage } from "../../core/conversation.ts";
import { type GenerationRequest, MAIN_LANE, type Weighing } from "../../core/engine.ts";
import { ContextOverflow } from "../../core/failure.ts";
import { closingSentence, keepsReasoning, recommendedSampling } from "../../core/profiles.ts";
import { PromptCache, type PromptPlan, turnStarts } from "./cache/prompt-cache.ts";
import { type Chat, openChat, templateFailure } from "./chat/chat.ts";
import { type Frame, commonLength } from "./chat/framer.ts";
import { ReplyReader } from "./chat/reply.ts";
import { describeSampling, effortOf, samplerOptions, softmax, thinkingBudget } from "./chat/sampling.ts";
import { type Decoded, Decoder, Speedometer } from "./decode/decoder.ts";
import { CopySources } from "./decode/ngrams.ts";
import { Speculator } from "./decode/speculator.ts";
import { type Placed, placeModel } from "./fit/load.ts";
import { libraryFolder, wantsGpu } from "./native/backends.ts";
import { Library } from "./native/library.ts";
import type { EngineOptions, Job, Loaded } from "./protocol.ts";
import { Vision } from "./vision/vision.ts";

/** A prompt that leaves less room than this could get no useful reply. */
const LEAST_REPLY_TOKENS = 32;
/** No vocabulary packs text tighter, so anything longer is refused without tokenizing it. */
const MOST_CHARACTERS_PER_TOKEN = 64;

type Planned = Frame & Pick<PromptPlan, "superseded"> & { marks: number[] };

export function startRuntime(options: EngineOptions, emit: Job["emit"]): Runtime {
  const folder = libraryFolder(options.libraries, wantsGpu(options));
  return new Runtime(new Library(folder, { log: true }), options, emit);
}

/** A loaded model that answers requests. Everything here blocks, and runs in the engine's Worker. */
export class Runtime {
  readonly loaded: Loaded;
  readonly placed: Placed;
  readonly chat: Chat;
  readonly cache: PromptCache;
  readonly #decoder: Decoder;
  readonly #copySources: CopySources;
  readonly #vision: Vision;
  readonly #callsInThinking: boolean;
  #lane = MAIN_LANE;
  /** What warming has prefilled since the last reply. It was read for the next prompt, so it is not reuse. */
  #warmed: { from: number; tokens: readonly number[] } | undefined;

  constructor(library: Library, options: EngineOptions, emit: Job["emit"]) {
    const warn = (text: string) => emit({ type: "notice", level: "warning", text });
    this.placed = placeModel(library, options, warn);
    const { model, window, place, whollyOnGpu } = this.placed;
    this.#vision = new Vision(this.placed, options);
    this.chat = openChat(model, options.template, this.#vision, options.model.name);
    this.cache = new PromptCache(this.placed, options, warn, this.#vision);
    this.#callsInThinking = options.callsInThinking;
    const speculator = options.speculate ? new Speculator(model, whollyOnGpu) : undefined;
    this.#decoder = new Decoder(model, this.cache.sequence, speculator);
    const tokenize = (text: string) => this.chat.tokenizer.tokenize([{ text, from: "content" }]);
    this.#copySources = new CopySources(tokenize, this.chat.dialect.escapesArguments);
    const sampling = describeSampling(this.#sampler(options));
    const family = this.chat.profile?.family;
    const size = window.toLocaleString("en-US");
    const summary = `${options.model.name} on ${place}, ${size}-token window; ${sampling}${family ? `; ${family} profile` : ""}`;
    this.loaded = { window, slots: 1, parameters: model.facts.parameters, family, summary };
  }

  generate(request: GenerationRequest, job: Job): AssistantMessage {
    const speedometer = new Speedometer(job.emit);
    const frame = this.#frame(request, job);
    const { tokens, offset, cutFrom } = frame;
    const reader = this.#beginReply(request, frame, job);
    const { reused, complete } = this.#prefill(request, frame, job);
    const { sampled, stop } = complete
      ? this.#decode(request, tokens.length, reader, speedometer, job)
      : { sampled: [], stop: "interrupted" as const };
    const timing = speedometer.finish(sampled.length);
    const reply = reader.finish(stop, request.callable);
    if (request.lane === MAIN_LANE || request.continued || stop === "interrupted" || reply.calls.length > 0) {
      this.cache.keep();
    }
    const effort = effortOf(request.thinking);
    return {
      ...reply,
      usage: {
        promptTokens: tokens.length,
        reusedTokens: reused,
        generatedTokens: sampled.length,
        ...timing,
      },
      trace: { key: this.chat.framer.key, offset, cutFrom, effort, framed: tokens.slice(offset), sampled },
    };
  }

  weigh(request: GenerationRequest, answers: string[], job: Job): Weighing | undefined {
    const { model } = this.placed;
    const speedometer = new Speedometer(job.emit);
    const frame = this.#frame(request, job);
    const { reused, complete } = this.#prefill(request, frame, job);
    if (!complete) {
      this.cache.keep();
      return undefined;
    }
    const probabilities = softmax(model.lastLogits());
    const counts = { promptTokens: frame.tokens.length, reusedTokens: reused, generatedTokens: 0 };
    return {
      probabilities: answers.map((answer) => probabilities[model.tokenize(answer)[0] ?? -1] ?? 0),
      usage: { ...counts, ...speedometer.finish(0) },
    };
  }

  warm(request: GenerationRequest, job: Job): undefined {
    const { framer } = this.chat;
    const effort = effortOf(request.thinking);
    const shown = this.#vision.prepare(request.messages, job.emit);
    const keepReasoning = keepsReasoning(request.keepReasoning, this.chat.profile);
    const tokens = framer.settledTokens(request.prefix, shown, effort, keepReasoning);
    if (tokens.length === 0 || tokens.length + LEAST_REPLY_TOKENS > this.placed.window) {
      return;
    }
    const plan = {
      tokens,
      sharedLengths: framer.sharedLengths(request.prefix, tokens, effort),
      needsLogits: false,
      superseded: keepReasoning ? undefined : framer.replay(shown)?.tokens,
    };
    const { reused } = this.cache.load(
      { ...plan, branches: turnStarts(request.messages, tokens.length) },
      job,
    );
    const read = this.cache.sequence.tokens;
    if (read.length > reused) {
      this.#warmed = { from: Math.min(reused, this.#warmedFrom(read)), tokens: [...read] };
    }
    this.cache.keep();
  }

  settle(): void {
    this.cache.settle();
  }

  save(): void {
    this.cache.save();
  }

  free(): undefined {
    this.cache.free();
    this.#vision.free();
    this.placed.model.free();
    this.placed.claim.release();
  }

  #frame(request: GenerationRequest, job: Job): Planned {
    const { prefix, messages, thinking } = request;
    const keepReasoning = keepsReasoning(request.keepReasoning, this.chat.profile);
    const { window } = this.placed;
    const overflow = (size: string) =>
      new ContextOverflow(
        `The conversation (${size} tokens) does not fit the ${window}-token window.`,
        window,
      );
    const longest = messages.reduce((most, { text }) => Math.max(most, text.length), prefix.project.length);
    if (longest > window * MOST_CHARACTERS_PER_TOKEN) {
      throw overflow(`over ${Math.floor(longest / MOST_CHARACTERS_PER_TOKEN)}`);
    }
    const shown = this.#vision.prepare(messages, job.emit);
    const { framer } = this.chat;
    const effort = effortOf(thinking);
    const frame = withTemplate(() => framer.frame(prefix, shown, effort, keepReasoning));
    if (frame.tokens.length + LEAST_REPLY_TOKENS > window) {
      throw overflow(String(frame.tokens.length));
    }
    const needsMarks = !keepReasoning && !this.cache.sequence.cutsAnywhere;
    const marks = needsMarks ? withTemplate(() => framer.rewriteMarks(prefix, shown, effort, frame)) : [];
    if (request.retried && !this.cache.sequence.cutsAnywhere) {
      const noted = [...shown, { type: "note" as const, text: "a" }];
      const { tokens } = withTemplate(() => framer.frame(prefix, noted, effort, keepReasoning));
      marks.push(commonLength(frame.tokens, tokens));
    }
    return { ...frame, marks, superseded: frame.cutFrom ? framer.replay(shown)?.tokens : undefined };
  }

  #beginReply(request: GenerationRequest, frame: Frame, job: Job): ReplyReader {
    const { model, window } = this.placed;
    const { dialect, layer } = this.chat;
    const effort = effortOf(request.thinking);
    // A dial is part of the frozen opening, so a later change of effort has only the budget to act through.
    const dialled = dialect.hasDial && effort !== null && effort === frame.openingEffort;
    const budget = dialled ? undefined : thinkingBudget(effort, window);
    const syntax = withTemplate(() => dialect.syntax(request));
    layer.begin(syntax, {
      ...this.#sampler(request),
      thinkingBudget: budget,
      // With no budget at all there is no thought to bring to an end.
      closingSentence: budget ? closingSentence(this.chat.profile) : undefined,
    });
    return new ReplyReader(model, dialect, syntax, job.emit, this.#callsInThinking);
  }

  #sampler({ sampling, thinking }: Pick<EngineOptions, "sampling" | "thinking">) {
    const recommended = recommendedSampling(this.chat.profile, thinking !== "off");
    return samplerOptions(sampling, this.placed.model.facts.metadata, recommended);
  }

  #prefill(request: GenerationRequest, frame: Planned, job: Job) {
    const { tokens, offset, openingEffort, marks, superseded } = frame;
    const sharedLengths = this.chat.framer.sharedLengths(request.prefix, tokens, openingEffort);
    const branches = [
      ...turnStarts(request.messages, offset),
      ...marks,
      ...(request.lane === this.#lane ? [] : [offset]),
    ];
    const warmedFrom = this.#warmedFrom(tokens);
    this.#lane = request.lane;
    this.#warmed = undefined;
    const plan = { tokens, sharedLengths, branches, superseded, needsLogits: true };
    const { reused, complete } = this.cache.load(plan, job);
    return { reused: Math.min(reused, warmedFrom), complete };
  }

  #warmedFrom(tokens: readonly number[]): number {
    const warmed = this.#warmed;
    return warmed && commonLength(warmed.tokens, tokens) > warmed.from ? warmed.from : Infinity;
  }

  #decode(
    request: GenerationRequest,
    used: number,
    reader: ReplyReader,
    speedometer: Speedometer,
    job: Job,
  ): Decoded {
    const { dialect, tokenizer } = this.chat;
    return this.#decoder.run({
      mostTokens: Math.min(request.sampling.maxTokens ?? Infinity, this.placed.window - used),
      opening: tokenizer.tokenize([{ text: dialect.syntax(request).opening ?? "", from: "template" }]),
      copySources: () => this.#copySources.tokensFor(request.messages),
      isCancelled: job.isCancelled,
      accept(token) {
        speedometer.tick();
        return reader.add(token);
      },
    });
  }
}

function withTemplate<Result>(work: () => Result): Result {
  try {
    return work();
  } catch (error) {
    throw templateFailure(error);
  }
}
