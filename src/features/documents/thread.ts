import { join } from "node:path";
import { Failure } from "../../core/failure.ts";
import { plural } from "../../core/text.ts";
import { oneAtATime, untilAborted } from "../../core/waiting.ts";
import type { Answers, Reply, Request } from "./protocol.ts";

/** WebAssembly memory never shrinks, so only ending the Worker gives it back. */
const IDLE_MILLISECONDS = 20_000;

const ENTRY = Bun.isStandaloneExecutable
  ? "./features/documents/convert.worker.ts"
  : join(import.meta.dir, "convert.worker.ts");

export interface Errand {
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
    { subject, signal, onProgress }: Errand,
  ): Promise<Answers[Kind]> {
    signal.throwIfAborted();
    clearTimeout(this.#idle);
    const worker = (this.#worker ??= new Worker(ENTRY));
    const { promise, resolve, reject } = Promise.withResolvers<Answers[Kind]>();
    const giveUp = (error: unknown) => {
      this.#stop();
      reject(error);
    };
    const crash = (cause: string) => giveUp(new Failure(`${subject} could not be converted: ${cause}`));
    const listening = new AbortController();
    const options = { signal: listening.signal };
    const receive = (reply: Reply) => {
      if (reply.type === "progress") {
        onProgress?.(reply.percent);
      } else if (reply.type === "answer") {
        resolve(reply.answer as Answers[Kind]);
      } else if (reply.expected) {
        reject(new Failure(reply.message));
      } else {
        crash(reply.message);
      }
    };
    worker.addEventListener("message", ({ data }) => receive(data as Reply), options);
    worker.addEventListener("error", ({ message }) => crash(message), options);
    signal.addEventListener("abort", () => giveUp(signal.reason), options);
    const overdue = `it took over ${plural(this.#timeoutSeconds, "second")} (documents.timeoutSec).`;
    const deadline = setTimeout(() => crash(overdue), this.#timeoutSeconds * 1000);
    worker.postMessage(request);
    try {
      return await promise;
    } finally {
      listening.abort();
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
