import type { Conversation, Message } from "../../core/conversation.ts";
import { MAIN_LANE } from "../../core/engine.ts";
import { ContextOverflow } from "../../core/failure.ts";
import { Pager } from "../../core/page.ts";
import { asPrompted } from "../../core/reasoning.ts";
import { estimateTokens, plural } from "../../core/text.ts";
import type { SlashCommand, Turn } from "../../core/turn.ts";
import { scratchCopy } from "../../session/memory.ts";
import type { Feature } from "../feature.ts";
import { type Host, mainTurn } from "../host.ts";
import { keepsReasoningNow, laterRequest } from "../request.ts";
import { type SplitProject, contextCommand, explainMisfit } from "./context-report.ts";
import { type FileAccess, filesShown, readAgain } from "./files.ts";
import { type Layout, clearOldResults, compose, layOut, sparedOf, squeeze, taskStart } from "./layout.ts";
import { type Rebuild, extended, prepared } from "./prepared.ts";
import { LOW_DENSITY, type Measure, measure, rememberDensity, sizeOf, sizeOfPrefix } from "./size.ts";
import { SUMMARY_LANE, UnusableSummary, summarise, summaryTokens } from "./summarise.ts";

/** A prompt that surely takes more is not sent, since some servers would cut it without a word. */
const FULL = 0.97;
/** After this many failed passes in a row, turns go on without a summary for as long as they fit. */
const MOST_FAILED_PASSES = 2;
const GOING_ON = "plank goes on without one, and asks again when the window is full.";

const failedPasses = new WeakMap<Conversation, number>();

/** Makes room before a prompt outgrows the window, and once more if the engine says that it has. */
export function compactionFeature(host: Host, others: Collaborators): Feature {
  return {
    stage: "compaction",
    commands: [compactCommand(host, others), contextCommand(host, others.splitProject)],
    // Not `beforeStep`: other features append there, and what they add has to fit too.
    async aroundGenerate(generation, next, turn) {
      const { conversation } = turn;
      const send = () =>
        next({ ...generation, request: { ...generation.request, messages: conversation.messages() } });
      const misfit = (cause?: Error) => {
        const projectParts = others.splitProject(conversation.prefix().project);
        return explainMisfit(conversation, projectParts, turn.contextWindow, cause);
      };
      let summarised = false;
      try {
        summarised = (await makeRoom(host, others, turn, false)) === "summarised";
        if (measure(conversation, keepsReasoningNow(host)).atLeast > turn.contextWindow * FULL) {
          throw misfit();
        }
        return await send().catch(async (error: unknown) => {
          const mayRetry = error instanceof ContextOverflow && !summarised;
          if (mayRetry && (await makeRoom(host, others, turn, true))) {
            return send();
          }
          throw error;
        });
      } catch (error) {
        throw error instanceof ContextOverflow ? misfit(error) : error;
      }
    },
  };
}

/** Cheapest first. After an overflow the engine's word counts for more than our own measure. */
async function makeRoom(
  host: Host,
  others: Collaborators,
  turn: Turn,
  overflowed: boolean,
): Promise<"cleared" | "summarised" | undefined> {
  // A reply or an overflow can teach the engine a smaller window.
  await host.engines.refresh(turn.signal);
  const pass = new Pass(host, others, turn);
  if (!pass.isDue) {
    failedPasses.delete(turn.conversation);
  }
  if (!(overflowed || pass.isDue) || !pass.isPossible || turn.signal.aborted) {
    return undefined;
  }
  if (pass.isDue && (await pass.adoptPrepared())) {
    return "cleared";
  }
  if (pass.isDue && pass.clearResults(taskStart(turn.conversation.messages()))) {
    return "cleared";
  }
  // The results of the work under way go without a summary only when there is no other way.
  const clearAll = () => pass.isDue && pass.clearResults();
  if (!pass.isWorthwhile && (pass.isDue || !overflowed)) {
    return clearAll() ? "cleared" : undefined;
  }
  try {
    return (await trySummary(pass, turn, overflowed)) ? "summarised" : clearAll() ? "cleared" : undefined;
  } catch (error) {
    if (error instanceof UnusableSummary && clearAll()) {
      return "cleared";
    }
    throw error;
  }
}

/** A failure ends the turn, so that the user can steer. A model that keeps failing must not lock them out. */
async function trySummary(pass: Pass, turn: Turn, overflowed: boolean): Promise<boolean> {
  const { conversation, contextWindow, emit } = turn;
  const fits = !overflowed && pass.used < contextWindow * FULL;
  const failed = failedPasses.get(conversation) ?? 0;
  if (fits && failed >= MOST_FAILED_PASSES) {
    return false;
  }
  try {
    emit({ type: "notice", text: await pass.summarise() });
    failedPasses.delete(conversation);
    return true;
  } catch (error) {
    if (!(error instanceof UnusableSummary)) {
      throw error;
    }
    failedPasses.set(conversation, failed + 1);
    if (!fits || failed + 1 < MOST_FAILED_PASSES) {
      throw error;
    }
    emit({ type: "notice", level: "warning", text: `The model gave no usable summary again. ${GOING_ON}` });
    return false;
  }
}

function compactCommand(host: Host, others: Collaborators): SlashCommand {
  return {
    name: "compact",
    usage: "[INSTRUCTION]",
    summary: "Replace the older conversation with a summary",
    async run(instruction, signal) {
      const turn = mainTurn(host, new Pager(), signal);
      if (!turn.conversation.messages().some(({ type }) => type === "assistant")) {
        return "There is nothing to compact yet.";
      }
      await host.engines.refresh(signal);
      return new Pass(host, others, turn).summarise(instruction.trim());
    },
  };
}

/** Shares of the window. Each rebuild is prefilled from nothing, so it has to buy a good many steps. */
const LEAST_CLEARED = 0.2;
const LEAST_SUMMARISED = 0.1;
/** Clearing must end this far below the threshold, or a summary would follow at once. */
const LEAST_HEADROOM = 0.15;
/** Work ahead begins this far below the threshold. What is said in between stays whole. */
const NEAR = 0.1;
const SURVIVORS_SHARE = 0.15;
const FILES_SHARE = 0.125;
const MOST_FILE_TOKENS = 8000;
/** Files are shown again only up to this share of the threshold. */
const FILES_CEILING = 0.65;

/** What compaction needs of features, which it cannot import. */
export interface Collaborators extends FileAccess {
  splitProject: SplitProject;
  /** `emphasis` is undefined unless the user asked for the summary. */
  beforeSummary(turn: Turn, emphasis: string | undefined): Promise<void>;
}

/** One attempt to make room in a conversation as it now stands. It changes nothing unless it succeeds. */
export class Pass {
  readonly #host: Host;
  readonly #others: Collaborators;
  readonly #turn: Turn;
  readonly #window: number;
  /** The share of the window at which room is made. */
  readonly #threshold: number;
  readonly #messages: readonly Message[];
  readonly #measure: Measure;
  /** These two are in estimated tokens, as all planning is. */
  readonly #capacity: number;
  readonly #prefix: number;

  constructor(host: Host, others: Collaborators, turn: Turn) {
    this.#host = host;
    this.#others = others;
    this.#threshold = host.settings["context.compactAtPercent"] / 100;
    this.#turn = turn;
    this.#window = turn.contextWindow;
    this.#messages = [...turn.conversation.messages()];
    this.#measure = measure(turn.conversation, keepsReasoningNow(host));
    this.#capacity = this.#window / this.#measure.density;
    this.#prefix = sizeOfPrefix(turn.conversation.prefix());
  }

  get used(): number {
    return this.#measure.used;
  }

  get isDue(): boolean {
    return this.#measure.used >= this.#window * this.#threshold;
  }

  get isNear(): boolean {
    return this.#measure.used >= this.#window * (this.#threshold - NEAR);
  }

  /** Whether there is anything to summarise, and what has to stay could fit afterwards. */
  get isPossible(): boolean {
    const staying = (this.#prefix + sizeOf(sparedOf(this.#messages))) * LOW_DENSITY;
    return this.#messages.some(({ type }) => type === "assistant") && staying < this.#window;
  }

  /** Whether a summary of the usual length would free enough to be worth its prefill. */
  get isWorthwhile(): boolean {
    const expected = sizeOf(compose(this.#layOut(), this.#survivors())) + summaryTokens(this.#capacity);
    return this.#sizeOf(this.#messages) - expected >= this.#capacity * LEAST_SUMMARISED;
  }

  /** Clears those before the message at `end`, if that frees enough to be done. Returns whether it did. */
  clearResults(end?: number): boolean {
    const rebuild = this.#cleared(end);
    if (rebuild !== undefined) {
      this.#turn.emit({ type: "notice", text: this.#commit(rebuild) });
    }
    return rebuild !== undefined;
  }

  /** Returns a line that says what was freed. */
  async summarise(emphasis?: string): Promise<string> {
    await this.#others.beforeSummary(this.#turn, emphasis);
    return this.#commit(await this.#summarised(emphasis ?? "", false));
  }

  /** Makes what a pass at the threshold would, and changes nothing. */
  async prepare(): Promise<Rebuild | undefined> {
    const cleared = this.#cleared(taskStart(this.#messages));
    return cleared ?? (this.isWorthwhile ? this.#summarised("", true) : undefined);
  }

  /** Takes up what was prepared, as if the conversation had been compacted then. Returns whether it did. */
  async adoptPrepared(): Promise<boolean> {
    const { conversation, emit } = this.#turn;
    const rebuild = extended(conversation, this.#messages);
    prepared.delete(conversation);
    const ceiling = this.#capacity * (this.#threshold - LEAST_SUMMARISED);
    if (rebuild === undefined || this.#prefix + this.#sizeOf(rebuild.messages) > ceiling) {
      return false;
    }
    if (rebuild.reason === "compaction") {
      await this.#others.beforeSummary(this.#turn, undefined);
    }
    emit({ type: "notice", text: this.#commit(rebuild) });
    return true;
  }

  #cleared(end: number | undefined): Rebuild | undefined {
    const messages = clearOldResults(this.#messages, end);
    const freed = this.#sizeOf(this.#messages) - this.#sizeOf(messages);
    // Before the threshold, what is still to come must fit too.
    const coming = Math.max(0, this.#threshold - this.#measure.used / this.#window);
    const ceiling = this.#capacity * (this.#threshold - LEAST_HEADROOM - coming);
    const isEnough =
      freed >= this.#capacity * LEAST_CLEARED && this.#prefix + this.#sizeOf(messages) <= ceiling;
    return isEnough ? { reason: "microcompaction", messages, shownAgain: [] } : undefined;
  }

  async #summarised(emphasis: string, isAhead: boolean): Promise<Rebuild> {
    const { lane } = this.#turn;
    const { generate } = this.#turn.subagent ?? this.#host;
    const request = {
      ...laterRequest(this.#host, this.#turn),
      lane: lane === MAIN_LANE ? SUMMARY_LANE : `${lane}/${SUMMARY_LANE}`,
      ...(isAhead && { background: true }),
    };
    const summariser = { request, generate, window: this.#window, capacity: this.#capacity };
    const summary = await summarise(summariser, this.#turn, emphasis);
    const notes = [summary, ...this.#survivors()];
    const layout = this.#layOut();
    const size = sizeOf(compose(layout, notes));
    const limit = this.#capacity * this.#threshold - this.#prefix;
    if (size >= limit && size >= this.#sizeOf(this.#messages)) {
      const length = plural(estimateTokens(summary), "token");
      throw new UnusableSummary(
        `The summary (about ${length}) makes no room; keeping the previous conversation state.`,
      );
    }
    // Reading marks a file as known to the model. So nothing may fail from here on, and work ahead reads for a copy.
    const reader = isAhead
      ? { ...this.#turn, conversation: scratchCopy(this.#turn.conversation) }
      : this.#turn;
    const inTail = filesShown(this.#host, this.#turn, this.#messages, layout.tail);
    const gone = filesShown(this.#host, this.#turn, this.#messages).filter((path) => !inTail.includes(path));
    const room = Math.min(this.#capacity * FILES_SHARE, MOST_FILE_TOKENS, limit * FILES_CEILING - size);
    const sections = await readAgain(this.#others, gone, room, reader);
    const messages = compose(layout, [...notes, ...sections.values()]);
    return { reason: "compaction", messages, shownAgain: [...sections.keys()] };
  }

  #sizeOf(messages: readonly Message[]): number {
    return sizeOf(asPrompted(messages, keepsReasoningNow(this.#host)));
  }

  #survivors(): string[] {
    const features = this.#turn.lane === MAIN_LANE ? this.#host.agent.features : [];
    const texts = features.flatMap((feature) => feature.survivesCompaction?.(this.#turn) ?? []);
    const notes = texts.map((text): Message => ({ type: "note", text }));
    return squeeze(notes, this.#capacity * SURVIVORS_SHARE).map(({ text }) => text);
  }

  #layOut(): Layout {
    return layOut(this.#messages, this.#capacity - this.#prefix, this.#capacity);
  }

  #commit({ reason, messages, shownAgain }: Rebuild): string {
    const { conversation } = this.#turn;
    this.#others.forgetReadsExcept(conversation, [
      ...filesShown(this.#host, this.#turn, this.#messages, messages),
      ...shownAgain,
    ]);
    rememberDensity(conversation, this.#measure.density);
    conversation.rebuild(reason, messages);
    const before = this.#measure.used.toLocaleString("en-US");
    const after = plural(measure(conversation, keepsReasoningNow(this.#host)).used, "token");
    const done = reason === "compaction" ? "Compacted the conversation" : "Cleared old tool results";
    return `${done}: from about ${before} to ${after}.`;
  }
}
