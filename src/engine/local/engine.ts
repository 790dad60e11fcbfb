import type { AssistantMessage } from "../../core/conversation.ts";
import type { Engine, EngineInfo, Generation, GenerationRequest, Weighing } from "../../core/engine.ts";
import type { StreamEvent } from "../../core/events.ts";
import { EXIT, Failure, describeError } from "../../core/failure.ts";
import { imagesOf } from "../../core/images.ts";
import { askHolderToYield } from "../../platform/gpu-signal.ts";
import { isOutOfMemory, smallerWindow } from "./fit/plan.ts";
import { wantsGpu } from "./native/backends.ts";
import { BackendFailure, EngineCrash, EngineProcess, appendToLog } from "./process.ts";
import type { EngineOptions } from "./protocol.ts";
import { isCell } from "./vision/cells.ts";

export interface LocalEngineSetup {
  home: string;
  /** Finds and checks the model's files. It runs before every load, since they may have gone since the last. */
  prepare(signal: AbortSignal): Promise<EngineOptions>;
  /** Wait for another plank to free the memory, instead of failing. */
  wait: boolean;
  emit: (event: StreamEvent) => void;
}

const WAIT_INTERVAL_MS = 1000;
const AFTER_CRASH = "The conversation is kept, and the next prompt starts the engine again.";
const WITHOUT_PROJECTOR = "The vision projector may be the cause, so images go as text until plank restarts.";
const NEEDS_LESS =
  "If memory runs out again, close other programs, or use a smaller --ctx, --gpu-layers or model.";

/** A model on this machine, in a process that is started on demand and again after a crash. */
export class LocalEngine implements Engine {
  readonly #setup: LocalEngineSetup;
  #running: { process: EngineProcess; info: EngineInfo } | undefined;
  #opening: Promise<EngineInfo> | undefined;
  /** A reload keeps the first window, which the conversation may have grown into, unless memory ran out. */
  #window: number | undefined;
  #windowIsChosen = false;
  #yielding = false;
  #distrustsProjector = false;
  seesImages: boolean | undefined;

  constructor(setup: LocalEngineSetup) {
    this.#setup = setup;
  }

  async open(signal: AbortSignal): Promise<EngineInfo> {
    if (this.#running?.process.alive) {
      return this.#running.info;
    }
    this.#opening ??= this.#start(signal).finally(() => (this.#opening = undefined));
    return this.#opening;
  }

  async generate({ request, emit, signal }: Generation): Promise<AssistantMessage> {
    try {
      const reply = await (await this.#process(signal)).call("generate", request, emit, signal);
      if (reply.trace?.framed.some(isCell)) {
        this.seesImages = true;
      }
      return reply;
    } catch (error) {
      throw this.#explained(error, request);
    }
  }

  /** It never loads the model, since a command or another model may have the memory just now. */
  async weigh({ request, emit, signal }: Generation, answers: string[]): Promise<Weighing | undefined> {
    return this.#loaded?.call("weigh", { request, answers }, emit, signal).catch((error: unknown) => {
      throw this.#explained(error, request);
    });
  }

  async warm(request: GenerationRequest, signal: AbortSignal): Promise<boolean> {
    const { emit } = this.#setup;
    await this.#loaded?.call("warm", request, emit, signal).catch((error: unknown) => {
      if (!(error instanceof EngineCrash)) {
        throw error;
      }
      emit({ type: "notice", level: "error", text: this.#afterCrash(error, request) });
    });
    return this.#loaded !== undefined;
  }

  /** Yielding to a command that needs the GPU has a log of its own, until the model is back. */
  async release({ yielding } = { yielding: false }): Promise<void> {
    this.#yielding = yielding;
    if (yielding) {
      this.#log(`${new Date().toISOString()} unloading the model\n`);
    }
    await this.close();
  }

  async close(): Promise<void> {
    await this.#opening?.catch(() => undefined);
    const running = this.#running;
    this.#running = undefined;
    // A crash while saving costs the cache and nothing else.
    await running?.process.call("unload", undefined, this.#setup.emit).catch(() => undefined);
    await running?.process.stop();
  }

  #explained(error: unknown, request: GenerationRequest): unknown {
    return error instanceof EngineCrash ? new Failure(this.#afterCrash(error, request)) : error;
  }

  /** Changes whatever may have caused the crash, or it would end every later prompt too. */
  #afterCrash(crash: EngineCrash, request: GenerationRequest): string {
    const ranOut = crash instanceof BackendFailure && isOutOfMemory(crash.message);
    const change =
      (ranOut && this.#shrinkWindow()) || this.#distrustProjector(request) || (ranOut && NEEDS_LESS);
    return [crash.message, AFTER_CRASH, change].filter(Boolean).join(" ");
  }

  /** Metal grants any allocation, so a window that is too large shows only when it is used. */
  #shrinkWindow(): string | undefined {
    const smaller = this.#windowIsChosen ? undefined : smallerWindow(this.#window ?? 0);
    if (smaller === undefined) {
      return undefined;
    }
    this.#window = smaller;
    return `Its window is now ${smaller.toLocaleString("en-US")} tokens; to start with that, pass --ctx ${smaller}.`;
  }

  #distrustProjector({ messages }: GenerationRequest): string | undefined {
    if (this.seesImages === false || messages.flatMap(imagesOf).length === 0) {
      return undefined;
    }
    this.#distrustsProjector = true;
    this.seesImages = false;
    return WITHOUT_PROJECTOR;
  }

  get #loaded(): EngineProcess | undefined {
    return this.#running?.process.alive ? this.#running.process : undefined;
  }

  async #process(signal: AbortSignal): Promise<EngineProcess> {
    await this.open(signal);
    if (this.#running === undefined) {
      throw new Failure("The model was unloaded.");
    }
    return this.#running.process;
  }

  async #start(signal: AbortSignal): Promise<EngineInfo> {
    const options = await this.#setup.prepare(signal);
    const projector = this.#distrustsProjector ? undefined : options.projector;
    this.#windowIsChosen = options.window !== undefined;
    for (let attempt = 0; ; attempt++) {
      try {
        return await this.#load({ ...options, projector, window: this.#window ?? options.window }, signal);
      } catch (error) {
        await this.#waitIfBusy(error, attempt === 0, signal);
      }
    }
  }

  async #waitIfBusy(error: unknown, first: boolean, signal: AbortSignal): Promise<void> {
    signal.throwIfAborted();
    if (first) {
      this.#log(`${describeError(error)}\n`);
    }
    if (!(error instanceof Failure) || error.exitStatus !== EXIT.busy) {
      throw error;
    }
    if (!this.#setup.wait) {
      askHolderToYield(error.message);
      throw error;
    }
    if (first) {
      this.#setup.emit({ type: "notice", text: "Waiting for another plank to free the memory." });
    }
    await Bun.sleep(WAIT_INTERVAL_MS);
  }

  async #load(options: EngineOptions, signal: AbortSignal): Promise<EngineInfo> {
    signal.throwIfAborted();
    const { emit } = this.#setup;
    const child = new EngineProcess({ libraries: options.libraries, log: (text) => this.#log(text), emit });
    const abandon = () => void child.stop();
    signal.addEventListener("abort", abandon);
    emit({ type: "progress", activity: `loading ${options.model.name}` });
    try {
      const { window, parameters, family, summary } = await child.call("load", options, emit);
      if (this.#window === undefined) {
        emit({ type: "notice", text: summary });
      }
      this.#window = window;
      this.#yielding = false;
      this.seesImages = options.projector === undefined ? false : undefined;
      const currentWindow = () => this.#window ?? window;
      this.#running = {
        process: child,
        info: {
          model: options.model.name,
          // A turn can go on after a crash has shrunk it, as when the crash was a subagent's.
          get contextWindow() {
            return currentWindow();
          },
          parameters,
          family,
        },
      };
      return this.#running.info;
    } catch (error) {
      await child.stop();
      const advice = wantsGpu(options) ? " If the GPU's driver is at fault, --backend cpu avoids it." : "";
      throw error instanceof EngineCrash
        ? new Failure(`Cannot load ${options.model.path}. ${error.message}${advice}`)
        : error;
    } finally {
      signal.removeEventListener("abort", abandon);
    }
  }

  #log(text: string): void {
    appendToLog(this.#setup.home, this.#yielding ? "gpu-yield.log" : "engine.log", text);
  }
}
