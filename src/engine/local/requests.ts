import type { AssistantMessage, Message } from "../../core/conversation.ts";
import { type GenerationRequest, MAIN_LANE, type Weighing } from "../../core/engine.ts";
import { ContextOverflow } from "../../core/failure.ts";
import { closingSentence, keepsReasoning, recommendedSampling } from "../../core/profiles.ts";
import { type PromptPlan, turnStarts } from "./cache/prompt-cache.ts";
import { cutsAnywhere } from "./cache/sequence.ts";
import type { Keeping } from "./cache/slot.ts";
import { type Chat, templateFailure } from "./chat/chat.ts";
import { type Frame, commonLength } from "./chat/framer.ts";
import { ReplyReader } from "./chat/reply.ts";
import { effortOf, samplerOptions, softmax, thinkingBudget } from "./chat/sampling.ts";
import type { MeasuredCosts } from "./decode/costs.ts";
import { Decoder, Speedometer } from "./decode/decoder.ts";
import { CopySources } from "./decode/ngrams.ts";
import { Repair } from "./decode/repair.ts";
import { Experience, Speculator } from "./decode/speculator.ts";
import type { Task } from "./decode/task.ts";
import type { Placed } from "./fit/load.ts";
import type { Syntax } from "./native/chat-layer.ts";
import type { Client, EngineOptions, Job } from "./protocol.ts";
import type { Vision } from "./vision/vision.ts";

/** A prompt that leaves less room than this could get no useful reply. */
const LEAST_REPLY_TOKENS = 32;
/** No vocabulary packs text tighter, so anything longer is refused without tokenizing it. */
const MOST_CHARACTERS_PER_TOKEN = 64;

const REPAIRED = "The model was about to repeat a call that has just failed, so it is sampled again.";

type Planned = Frame & Pick<PromptPlan, "superseded"> & { marks: number[] };

interface Shared {
  placed: Placed;
  chat: Chat;
  costs: MeasuredCosts;
  vision: Vision;
}

/** Turns one client's requests into tasks for the scheduler. */
export class Requests {
  readonly client: Client;
  readonly #shared: Shared;
  readonly #copySources: CopySources;
  readonly #experience = new Experience();
  /** What warming has prefilled since the last reply. It was read for the next prompt, so it is not reuse. */
  #warmed: { from: number; tokens: readonly number[] } | undefined;

  constructor(shared: Shared, client: Client) {
    const { tokenizer, dialect } = shared.chat;
    const tokenize = (text: string) => tokenizer.tokenize([{ text, from: "content" }]);
    this.client = client;
    this.#shared = shared;
    this.#copySources = new CopySources(tokenize, dialect.escapesArguments);
  }

  generate(request: GenerationRequest, job: Job): Task<AssistantMessage> {
    const { chat, placed } = this.#shared;
    const speedometer = new Speedometer(job.emit);
    const frame = this.#frame(request, job);
    const { tokens, offset, cutFrom } = frame;
    const syntax = withTemplate(() => chat.dialect.syntax(request));
    const reader = new ReplyReader(placed.model, chat.dialect, syntax, job.emit, this.client.callsInThinking);
    const repair = request.avoid && new Repair(placed.model, reader, request);
    let sampler = this.#sampler(request, frame, syntax);
    const decoder = new Decoder({
      ...this.#decoding(request, frame, syntax, () => sampler),
      sample(row, forced, place) {
        const draw = () => placed.model.sample(sampler, row, forced);
        return repair && forced === undefined ? repair.sample(row, place, draw) : draw();
      },
      reconsider: (sampled) => {
        const kept = repair?.wayBack(sampled);
        if (kept !== undefined) {
          // A grammar cannot go back, so a new one is led through what is kept.
          placed.model.dropSampler(sampler);
          sampler = this.#sampler(request, frame, syntax);
          sampled.slice(0, kept).forEach((token) => placed.model.sample(sampler, 0, token));
          reader.keep(kept);
          job.emit({ type: "notice", text: REPAIRED });
        }
        return kept;
      },
      isCancelled: job.isCancelled,
      accept(token) {
        speedometer.tick();
        return reader.add(token);
      },
    });
    return {
      ...this.#reading(request, frame, job),
      decoder,
      release: () => placed.model.dropSampler(sampler),
      finish: ({ reused }) => {
        const { sampled, stop = "interrupted" } = decoder;
        const counts = this.#counts(tokens, reused, sampled.length);
        const usage = { ...counts, ...speedometer.finish(sampled.length) };
        const reply = reader.finish(stop, request.callable);
        const effort = effortOf(request.thinking);
        const trace = {
          key: chat.framer.key,
          offset,
          cutFrom,
          effort,
          framed: tokens.slice(offset),
          sampled,
        };
        return { result: { ...reply, usage, trace }, keeping: keepingOf(request, reply) };
      },
    };
  }

  weigh(request: GenerationRequest, answers: string[], job: Job): Task<Weighing | undefined> {
    const { model } = this.#shared.placed;
    const speedometer = new Speedometer(job.emit);
    const frame = this.#frame(request, job);
    return {
      ...this.#reading(request, frame, job),
      finish: ({ reused, row }) => {
        const usage = { ...this.#counts(frame.tokens, reused, 0), ...speedometer.finish(0) };
        if (row === undefined) {
          return { result: undefined, keeping: "yes" };
        }
        const all = softmax(model.lastLogits(row));
        const probabilities = answers.map((answer) => all[model.tokenize(answer)[0] ?? -1] ?? 0);
        return { result: { probabilities, usage }, keeping: "no" };
      },
    };
  }

  /** Undefined if there is nothing to read. */
  warm(request: GenerationRequest, job: Job): Task<undefined> | undefined {
    const { chat, vision, placed } = this.#shared;
    const { framer } = chat;
    const effort = effortOf(request.thinking);
    const shown = vision.prepare(request.messages, job.emit);
    const keepReasoning = keepsReasoning(request.keepReasoning, chat.profile);
    const { prefix, draft } = request;
    const settled = framer.settledTokens(prefix, shown, effort, keepReasoning);
    const tokens =
      draft === undefined ? settled : framer.draftTokens(prefix, shown, draft, effort, keepReasoning);
    if (tokens.length === 0 || tokens.length + LEAST_REPLY_TOKENS > placed.window) {
      return undefined;
    }
    const plan = {
      tokens,
      sharedLengths: framer.sharedLengths(prefix, tokens, effort),
      branches: turnStarts(request.messages, settled.length),
      needsLogits: false,
      superseded: keepReasoning ? undefined : framer.replay(shown)?.tokens,
    };
    return {
      ...this.#task(request, plan, job),
      isBackground: true,
      finish: ({ reused, held }) => {
        if (held.length > reused) {
          this.#warmed = { from: Math.min(reused, this.#warmedFrom(held)), tokens: [...held] };
        }
        // A draft that is edited must not be saved each time.
        return { result: undefined, keeping: draft === undefined ? "yes" : "no" };
      },
    };
  }

  samplerOptions({ sampling, thinking }: Pick<EngineOptions, "sampling" | "thinking">) {
    const recommended = recommendedSampling(this.#shared.chat.profile, thinking !== "off");
    return samplerOptions(sampling, this.#shared.placed.model.facts.metadata, recommended);
  }

  #frame(request: GenerationRequest, job: Job): Planned {
    const { chat, vision, placed } = this.#shared;
    const { prefix, messages, thinking } = request;
    const keepReasoning = keepsReasoning(request.keepReasoning, chat.profile);
    const { window, model } = placed;
    const overflow = (size: string) =>
      new ContextOverflow(
        `The conversation (${size} tokens) does not fit the ${window}-token window.`,
        window,
      );
    const longest = messages.reduce((most, { text }) => Math.max(most, text.length), prefix.project.length);
    if (longest > window * MOST_CHARACTERS_PER_TOKEN) {
      throw overflow(`over ${Math.floor(longest / MOST_CHARACTERS_PER_TOKEN)}`);
    }
    const shown = vision.prepare(messages, job.emit);
    const { framer } = chat;
    const effort = effortOf(thinking);
    const frame = withTemplate(() => framer.frame(prefix, shown, effort, keepReasoning));
    if (frame.tokens.length + LEAST_REPLY_TOKENS > window) {
      throw overflow(String(frame.tokens.length));
    }
    const needsMarks = !keepReasoning && !cutsAnywhere(model.facts);
    const marks = needsMarks ? withTemplate(() => framer.rewriteMarks(prefix, shown, effort, frame)) : [];
    // A seeded request goes back only to where its own reading would pause.
    const { retriedFrom, sampling } = request;
    if (retriedFrom !== undefined && (!cutsAnywhere(model.facts) || sampling.seed !== undefined)) {
      const opening = shown.slice(0, retriedFrom);
      const [plain = [], noted = []] = [opening, [...opening, { type: "note" as const, text: "a" }]].map(
        (each) => withTemplate(() => framer.frame(prefix, each, effort, keepReasoning)).tokens,
      );
      marks.push(Math.min(commonLength(plain, noted), commonLength(plain, frame.tokens)));
    }
    // A repair may go back to the start of the reply.
    if (request.avoid !== undefined && !cutsAnywhere(model.facts)) {
      marks.push(frame.tokens.length - 1);
    }
    // The next session in this project is likely to open with the same notes.
    const notes = request.lane === MAIN_LANE && !cutsAnywhere(model.facts) ? openingNotes(shown) : [];
    if (notes.length > 0) {
      const tokens = withTemplate(() => framer.settledTokens(prefix, notes, effort));
      marks.push(commonLength(frame.tokens, tokens));
    }
    return { ...frame, marks, superseded: frame.cutFrom ? framer.replay(shown)?.tokens : undefined };
  }

  #reading(request: GenerationRequest, frame: Planned, job: Job) {
    const { tokens, offset, openingEffort, marks, superseded } = frame;
    const sharedLengths = this.#shared.chat.framer.sharedLengths(request.prefix, tokens, openingEffort);
    const branches = [...turnStarts(request.messages, offset), ...marks];
    return this.#task(
      request,
      { tokens, sharedLengths, branches, offset, superseded, needsLogits: true },
      job,
    );
  }

  #task(request: GenerationRequest, prompt: Omit<PromptPlan, "client" | "lane" | "mustRepeat">, job: Job) {
    const mustRepeat = request.sampling.seed !== undefined;
    return {
      job,
      plan: { ...prompt, client: this.client, lane: request.lane, mustRepeat },
      // Making way in mid-reply would change its batches.
      isBackground: request.background === true && !mustRepeat,
      showImages: () => void this.#shared.vision.prepare(request.messages, job.emit),
    };
  }

  #sampler(request: GenerationRequest, frame: Frame, syntax: Syntax): number {
    const { dialect, layer, profile } = this.#shared.chat;
    const effort = effortOf(request.thinking);
    // A dial is part of the frozen opening, so a later change of effort has only the budget to act through.
    const dialled = dialect.hasDial && effort !== null && effort === frame.openingEffort;
    const budget = dialled ? undefined : thinkingBudget(effort, this.#shared.placed.window);
    return layer.begin(syntax, {
      ...this.samplerOptions(request),
      thinkingBudget: budget,
      // With no budget at all there is no thought to bring to an end.
      closingSentence: budget ? closingSentence(profile) : undefined,
    });
  }

  #decoding(request: GenerationRequest, { tokens }: Frame, syntax: Syntax, sampler: () => number) {
    const { model, window } = this.#shared.placed;
    return {
      promptLength: tokens.length,
      mostTokens: Math.min(request.sampling.maxTokens ?? Infinity, window - tokens.length),
      endTokens: new Set(model.facts.specialTokens.filter(({ ends }) => ends).map(({ id }) => id)),
      opening: this.#fromTemplate(syntax.opening ?? ""),
      speculator: this.client.speculate ? this.#speculator(request, tokens, sampler) : undefined,
    };
  }

  /** A seeded reply drafts by nothing that earlier ones or a clock have taught, since drafts change the rounding. */
  #speculator({ sampling, messages }: GenerationRequest, prompt: readonly number[], sampler: () => number) {
    const { placed, costs } = this.#shared;
    const { model } = placed;
    const knowledge =
      sampling.seed === undefined
        ? { costs, experience: this.#experience }
        : { costs: costs.guessed, experience: new Experience() };
    const forced = () => this.#fromTemplate(model.forcedText(sampler()));
    return new Speculator({ model, forced, ...knowledge }, [
      ...prompt,
      ...this.#copySources.tokensFor(messages),
    ]);
  }

  #fromTemplate(text: string): number[] {
    return text === "" ? [] : this.#shared.chat.tokenizer.tokenize([{ text, from: "template" }]);
  }

  #counts(prompt: readonly number[], reused: number, generatedTokens: number) {
    const reusedTokens = Math.min(reused, this.#warmedFrom(prompt));
    this.#warmed = undefined;
    return { promptTokens: prompt.length, reusedTokens, generatedTokens };
  }

  #warmedFrom(tokens: readonly number[]): number {
    const warmed = this.#warmed;
    return warmed && commonLength(warmed.tokens, tokens) > warmed.from ? warmed.from : Infinity;
  }
}

/** Those before the prompt, if this is a session's first request. */
function openingNotes(messages: readonly Message[]): Message[] {
  const notes = messages.slice(0, -1);
  return messages.at(-1)?.type === "user" && notes.every(({ type }) => type === "note") ? notes : [];
}

function keepingOf(
  { lane, continued, messages }: GenerationRequest,
  { stop, calls }: AssistantMessage,
): Keeping {
  if (continued || stop === "interrupted" || calls.length > 0) {
    return "yes";
  }
  const isFirst = messages.every(({ type }) => type !== "assistant");
  return lane !== MAIN_LANE ? "no" : isFirst ? "once" : "yes";
}

function withTemplate<Result>(work: () => Result): Result {
  try {
    return work();
  } catch (error) {
    throw templateFailure(error);
  }
}
