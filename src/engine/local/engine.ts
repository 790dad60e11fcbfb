import { writeFileSync } from "node:fs";
import { join } from "node:path";
import type { AssistantMessage } from "../../core/conversation.ts";
import type { Engine, EngineInfo, Generation, GenerationRequest, Weighing } from "../../core/engine.ts";
import type { StreamEvent } from "../../core/events.ts";
import { EXIT, Failure, describeError, orUndefined } from "../../core/failure.ts";
import { imagesOf } from "../../core/images.ts";
import { untilAborted } from "../../core/waiting.ts";
import { askHolderToYield, isPlanksCommand } from "../../platform/gpu-signal.ts";
import type { Lock } from "../../platform/lock.ts";
import { isOutOfMemory, smallerWindow } from "./fit/plan.ts";
import { BackendFailure, EngineCrash, type EngineLink } from "./link.ts";
import { wantsGpu } from "./native/backends.ts";
import { EngineProcess, type LogName, appendToLog } from "./process.ts";
import type { EngineOptions, Loaded } from "./protocol.ts";
import { engineName, enginesFolder } from "./server/address.ts";
import { EngineConnection, EngineLeaving, EngineStopped } from "./server/connection.ts";
import { findBorrower, lendGpu } from "./server/loans.ts";
import { clearGpu, loadBesideOthers } from "./server/neighbours.ts";
import { reachEngine } from "./server/reach.ts";
import { isCell } from "./vision/cells.ts";

interface LocalEngineSetup {
  home: string;
  /** Finds and checks the model's files. It runs before every load, since they may have gone since the last. */
  prepare(signal: AbortSignal): Promise<EngineOptions>;
  /** Wait for another plank to free the memory, instead of failing. */
  wait: boolean;
  keepAliveSec: number;
  /** A person is there to be told that the model stays loaded. */
  explains: boolean;
  emit: (event: StreamEvent) => void;
}

const WAIT_INTERVAL_MS = 1000;
const LOAN_INTERVAL_MS = 100;
const AFTER_CRASH = "The conversation is kept, and the next prompt starts the engine again.";
const WITHOUT_PROJECTOR = "The vision projector may be the cause, so images go as text until plank restarts.";
const NEEDS_LESS =
  "If memory runs out again, close other programs, or use a smaller --ctx, --gpu-layers or model.";

/** A model on this machine, in an engine that the user's planks share. It is started on demand, and again after a crash. */
export class LocalEngine implements Engine {
  readonly #setup: LocalEngineSetup;
  #running: { link: EngineLink; info: EngineInfo } | undefined;
  #opening: Promise<EngineInfo> | undefined;
  /** A reload keeps the first window, which the conversation may have grown into, unless memory ran out. */
  #window: number | undefined;
  #loadedWindow = 0;
  #windowIsChosen = false;
  /** The shared engine that was last asked for. */
  #name: string | undefined;
  /** One crash ends every request in progress, and must be acted on only once. */
  readonly #crashes = new WeakMap<EngineCrash, string>();
  #yielding = false;
  #loan: Lock | undefined;
  #distrustsProjector = false;
  seesImages: boolean | undefined;

  constructor(setup: LocalEngineSetup) {
    this.#setup = setup;
  }

  async open(signal: AbortSignal): Promise<EngineInfo> {
    if (this.#running?.link.alive) {
      return this.#running.info;
    }
    this.#opening ??= this.#start(signal).finally(() => (this.#opening = undefined));
    return this.#opening;
  }

  async generate(generation: Generation): Promise<AssistantMessage> {
    const { request, emit, signal } = generation;
    try {
      const reply = await (await this.#link(signal)).call("generate", request, emit, signal);
      if (reply.trace?.framed.some(isCell)) {
        this.seesImages = true;
      }
      return reply;
    } catch (error) {
      if (error instanceof EngineLeaving) {
        return this.generate(generation);
      }
      throw this.#explained(error, request);
    }
  }

  /** It never loads the model, since a command or another model may have the memory just now. */
  async weigh({ request, emit, signal }: Generation, answers: string[]): Promise<Weighing | undefined> {
    return this.#loaded?.call("weigh", { request, answers }, emit, signal).catch((error: unknown) => {
      if (error instanceof EngineLeaving) {
        return undefined;
      }
      throw this.#explained(error, request);
    });
  }

  /** After an abort it does not wait for the engine, which may be in the middle of another plank's batch. */
  async warm(request: GenerationRequest, signal: AbortSignal): Promise<boolean> {
    const { emit } = this.#setup;
    const warming = this.#loaded?.call("warm", request, emit, signal) ?? Promise.resolve();
    await untilAborted(warming, signal).catch((error: unknown) => {
      if (error instanceof EngineCrash) {
        emit({ type: "notice", level: "error", text: this.#afterCrash(error, request) });
      } else if (!(signal.aborted || error instanceof EngineLeaving || error instanceof EngineStopped)) {
        throw error;
      }
    });
    return this.#loaded !== undefined;
  }

  /** Yielding to a command that needs the GPU has a log of its own, until the model is back. */
  async release({ yielding } = { yielding: false }): Promise<void> {
    const { home } = this.#setup;
    this.#yielding = yielding;
    await this.close();
    if (yielding) {
      appendToLog(home, this.#logName, `${new Date().toISOString()} unloading the model\n`);
      this.#loan = lendGpu(home);
      await clearGpu(home, this.#name);
    }
  }

  async close(): Promise<void> {
    await this.#opening?.catch(() => undefined);
    const running = this.#running;
    this.#running = undefined;
    this.#endLoan();
    await running?.link.leave();
  }

  #endLoan(): void {
    this.#loan?.release();
    this.#loan = undefined;
  }

  #explained(error: unknown, request: GenerationRequest): unknown {
    if (error instanceof EngineStopped) {
      return new Failure(`${error.message} ${AFTER_CRASH}`);
    }
    return error instanceof EngineCrash
      ? new Failure(this.#crashes.getOrInsertComputed(error, () => this.#afterCrash(error, request)))
      : error;
  }

  /** Changes whatever may have caused the crash, or it would end every later prompt too. */
  #afterCrash(crash: EngineCrash, request: GenerationRequest): string {
    const ranOut = ranOutOfMemory(crash);
    const change =
      (ranOut && this.#shrinkWindow()) || this.#distrustProjector(request) || (ranOut && NEEDS_LESS);
    return [crash.message, AFTER_CRASH, change].filter(Boolean).join(" ");
  }

  /** Metal grants any allocation, so a window that is too large shows only when it is used. */
  #shrinkWindow(): string | undefined {
    const smaller = this.#windowIsChosen ? undefined : smallerWindow(this.#loadedWindow);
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

  get #loaded(): EngineLink | undefined {
    return this.#running?.link.alive ? this.#running.link : undefined;
  }

  async #link(signal: AbortSignal): Promise<EngineLink> {
    await this.open(signal);
    if (this.#running === undefined) {
      throw new Failure("The model was unloaded.");
    }
    return this.#running.link;
  }

  async #start(signal: AbortSignal): Promise<EngineInfo> {
    this.#endLoan();
    // The request that failed may have been another plank's.
    if (ranOutOfMemory(this.#running?.link.end)) {
      this.#shrinkWindow();
    }
    const prepared = await this.#setup.prepare(signal);
    const options = { ...prepared, projector: this.#distrustsProjector ? undefined : prepared.projector };
    this.#windowIsChosen = options.window !== undefined;
    for (let waited = false; ;) {
      try {
        await this.#waitForGpu(signal);
        return await this.#load(options, signal);
      } catch (error) {
        if (!(error instanceof EngineLeaving)) {
          await this.#waitIfBusy(error, !waited, signal);
          waited = true;
        }
      }
    }
  }

  /** A plank that lost its model to another's command waits to have it back. To any other, the GPU is simply busy. */
  async #waitForGpu(signal: AbortSignal): Promise<void> {
    const { home, emit } = this.#setup;
    const borrower = isPlanksCommand() ? undefined : findBorrower(home);
    if (borrower === undefined) {
      return;
    }
    const command = `a command of plank (PID ${borrower})`;
    // The reload after this plank's own command cannot be interrupted, so it does not wait.
    if (this.#window === undefined || this.#yielding) {
      this.#yielding = false;
      throw new Failure(`GPU not available: held by ${command}. Try again later, or pass --wait.`, EXIT.busy);
    }
    emit({ type: "notice", text: `Waiting for ${command}, which has the GPU.` });
    while (findBorrower(home) !== undefined) {
      await untilAborted(Bun.sleep(LOAN_INTERVAL_MS), signal);
    }
  }

  async #waitIfBusy(error: unknown, first: boolean, signal: AbortSignal): Promise<void> {
    signal.throwIfAborted();
    if (first) {
      appendToLog(this.#setup.home, this.#logName, `${describeError(error)}\n`);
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
    const { emit } = this.#setup;
    // The window that is kept is no part of the name, or planks that had reloaded would not share with new ones.
    const name = (this.#name = engineName(options));
    emit({ type: "progress", activity: `loading ${options.model.name}` });
    const window = this.#window ?? options.window;
    const { link, loaded } = await loadBesideOthers({ ...options, window }, name, (beside) =>
      this.#join(name, beside, signal),
    );
    if (this.#window === undefined) {
      emit({ type: "notice", text: loaded.summary });
      this.#explainStaying(link);
    }
    this.#window = this.#loadedWindow = loaded.window;
    this.#yielding = false;
    this.seesImages = options.projector === undefined ? false : undefined;
    const currentWindow = () => this.#window ?? loaded.window;
    const info = {
      model: options.model.name,
      // A turn can go on after a crash has shrunk it, as when the crash was a subagent's.
      get contextWindow() {
        return currentWindow();
      },
      slots: loaded.slots,
      parameters: loaded.parameters,
      family: loaded.family,
    };
    this.#running = { link, info };
    return info;
  }

  /** Where no engine can be shared, this plank runs one as its own child. */
  async #join(
    name: string,
    options: EngineOptions,
    signal: AbortSignal,
  ): Promise<{ link: EngineLink; loaded: Loaded }> {
    signal.throwIfAborted();
    const { home, emit, keepAliveSec } = this.#setup;
    const user = { pid: process.pid, keepAliveSec, log: this.#logName };
    const log = (text: string) => appendToLog(home, this.#logName, text);
    const shared = await reachEngine(home, name, emit, signal);
    shared?.join(user);
    const link = shared ?? new EngineProcess({ libraries: options.libraries, log, emit });
    try {
      return { link, loaded: await untilAborted(link.call("load", options), signal) };
    } catch (error) {
      await link.stop();
      const advice = wantsGpu(options) ? " If the GPU's driver is at fault, --backend cpu avoids it." : "";
      throw error instanceof EngineCrash
        ? new Failure(`Cannot load ${options.model.path}. ${error.message}${advice}`)
        : error;
    }
  }

  /** Once for each home. */
  #explainStaying(link: EngineLink): void {
    const { home, emit, keepAliveSec, explains } = this.#setup;
    const claimFirst = () => (
      writeFileSync(join(enginesFolder(home), "explained"), "", { flag: "wx" }),
      true
    );
    if (explains && keepAliveSec > 0 && link instanceof EngineConnection && orUndefined(claimFirst)) {
      const stays = `The model stays loaded for ${keepAliveSec} s after you leave (engine.keepAliveSec)`;
      emit({
        type: "notice",
        text: `${stays}, so that the next start is quick. To unload it: plank engine stop`,
      });
    }
  }

  get #logName(): LogName {
    return this.#yielding ? "gpu-yield.log" : "engine.log";
  }
}

function ranOutOfMemory(end: Failure | undefined): boolean {
  return end instanceof BackendFailure && isOutOfMemory(end.message);
}
