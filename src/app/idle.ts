import type { Feature } from "../agent/feature.ts";
import type { DraftReader } from "../agent/work-ahead.ts";
import { steadyPart } from "../core/engine.ts";
import { untilAborted } from "../core/waiting.ts";

/** A batch of a few tokens costs nearly as much as one of many, so a draft is read no oftener than this. */
const DRAFT_INTERVAL_MS = 400;

interface Spell {
  controller: AbortController;
  done: Promise<void>;
  read: DraftReader;
  following?: Promise<void>;
}

/** Runs the features' idle work one after another, reads the draft beside it, and gets out of the way when input arrives. */
export class IdleWork {
  readonly #features: Feature[];
  readonly #openReader: (idle: AbortSignal) => DraftReader;
  readonly #report: (error: unknown) => void;
  #running: Spell | undefined;
  #draft = "";
  #reading: { text: string; controller: AbortController } | undefined;

  constructor(
    features: Feature[],
    openReader: (idle: AbortSignal) => DraftReader,
    report: (error: unknown) => void,
  ) {
    this.#features = features;
    this.#openReader = openReader;
    this.#report = report;
  }

  start(): void {
    if (this.#running === undefined) {
      const controller = new AbortController();
      const { signal } = controller;
      this.#running = { controller, done: this.#run(signal), read: this.#openReader(signal) };
      this.draft(this.#draft);
    }
  }

  draft(text: string): void {
    const spell = this.#running;
    this.#draft = text;
    // A long paste that was deleted is not read to its end.
    if (this.#reading && !text.startsWith(steadyPart(this.#reading.text))) {
      this.#reading.controller.abort();
    }
    if (spell !== undefined && text !== "") {
      // Whatever fails here will fail in the turn too, which reports it.
      spell.following ??= this.#follow(spell)
        .catch(() => undefined)
        .finally(() => (spell.following = undefined));
    }
  }

  async stop(): Promise<void> {
    this.#running?.controller.abort();
    await Promise.all([this.#running?.done, this.#running?.following]);
    this.#running = undefined;
  }

  async #run(signal: AbortSignal): Promise<void> {
    const report = (error: unknown) => signal.aborted || this.#report(error);
    for (const feature of this.#features) {
      if (signal.aborted || (await feature.idle?.(signal).catch(report)) === "stop") {
        return;
      }
    }
  }

  async #follow({ controller: { signal }, read }: Spell): Promise<void> {
    for (let text = ""; ;) {
      await untilAborted(Bun.sleep(DRAFT_INTERVAL_MS), signal);
      if (this.#draft === "" || (this.#draft === text && !this.#reading?.controller.signal.aborted)) {
        return;
      }
      text = this.#draft;
      const controller = new AbortController();
      this.#reading = { text, controller };
      await read(text, AbortSignal.any([signal, controller.signal]));
    }
  }
}
