import { join } from "node:path";
import { Failure, describeError } from "../../core/failure.ts";
import { plural } from "../../core/text.ts";
import { oneAtATime, untilAborted } from "../../core/waiting.ts";
import { askWorker } from "../../platform/worker.ts";
import type { Answers, Request } from "./protocol.ts";

/** WebAssembly memory never shrinks, so only ending the Worker gives it back. */
const IDLE_MILLISECONDS = 20_000;

const ENTRY = Bun.isStandaloneExecutable
  ? "./features/documents/convert.worker.ts"
  : join(import.meta.dir, "convert.worker.ts");

interface AskOptions {
  /** What is being converted, for errors. */
  subject: string;
  signal: AbortSignal;
  onProgress?: (percent: number) => void;
}

/** The Worker that converts. It takes one request at a time, and is ended to cancel one. */
export class ConversionThread {
  /** Names the PDF that the Worker holds open. */
  holding: string | undefined;
  readonly #timeoutSeconds: number;
  #worker: Worker | undefined;
  #idle: Timer | undefined;
  readonly #queue = oneAtATime();

  constructor(timeoutSeconds: number) {
    this.#timeoutSeconds = timeoutSeconds;
  }

  /** Runs `task` once the earlier ones are over. An abort does not wait for them. */
  async inTurn<Value>(signal: AbortSignal, task: () => Promise<Value>): Promise<Value> {
    signal.throwIfAborted();
    return untilAborted(this.#queue(task), signal);
  }

  async ask<Kind extends Request["kind"]>(
    request: Request & { kind: Kind },
    { subject, signal, onProgress }: AskOptions,
  ): Promise<Answers[Kind]> {
    signal.throwIfAborted();
    clearTimeout(this.#idle);
    const worker = (this.#worker ??= new Worker(ENTRY));
    const overdue = new Error(
      `it took over ${plural(this.#timeoutSeconds, "second")} (documents.timeoutSec).`,
    );
    const expiry = new AbortController();
    const deadline = setTimeout(() => expiry.abort(overdue), this.#timeoutSeconds * 1000);
    try {
      const ending = AbortSignal.any([signal, expiry.signal]);
      return await askWorker(worker, request, ending, (percent: number) => onProgress?.(percent));
    } catch (error) {
      if (error instanceof Failure && !signal.aborted) {
        throw error;
      }
      this.#stop();
      signal.throwIfAborted();
      throw new Failure(`${subject} could not be converted: ${describeError(error)}`);
    } finally {
      clearTimeout(deadline);
      worker.unref();
      this.#idle = setTimeout(() => this.#stop(), IDLE_MILLISECONDS).unref();
    }
  }

  #stop(): void {
    this.#worker?.terminate();
    this.#worker = undefined;
    this.holding = undefined;
  }
}
