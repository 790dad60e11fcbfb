import type { Embedder } from "../../../core/embedder.ts";
import { Failure, describeError } from "../../../core/failure.ts";
import { untilAborted } from "../../../core/waiting.ts";
import { unpackBundle } from "../../../platform/assets.ts";
import { libraryFolder } from "../native/backends.ts";
import { EngineProcess, appendToLog } from "../process.ts";
import { checkEmbeddingModel } from "./model-file.ts";

interface LocalEmbedderSetup {
  home: string;
  name: string;
  identify(): string;
  /** The model's file. It is asked for before every load, since the file may have come or gone since the last. */
  locate(signal: AbortSignal): Promise<string>;
  threads: number | undefined;
  /** How long the model stays loaded with nothing to do. */
  idleMs: number;
}

interface Running {
  process: EngineProcess;
  identity: string;
  loaded: Promise<unknown>;
}

const ignore = () => {};

/** An embedding model in an engine process of its own, which is started on demand and again after a crash. */
export class LocalEmbedder implements Embedder {
  readonly name: string;
  readonly #setup: LocalEmbedderSetup;
  #running: Running | undefined;
  #closing = new AbortController();
  #callers = 0;
  #idle: Timer | undefined;

  constructor(setup: LocalEmbedderSetup) {
    this.name = setup.name;
    this.#setup = setup;
  }

  /** A loaded model keeps its identity, whatever becomes of its file. */
  get identity(): string {
    return this.#alive?.identity ?? this.#setup.identify();
  }

  async embed(texts: string[], _purpose: unknown, signal: AbortSignal): Promise<Float32Array[]> {
    signal.throwIfAborted();
    if (texts.length === 0) {
      return [];
    }
    clearTimeout(this.#idle);
    this.#callers += 1;
    const stopped = AbortSignal.any([signal, this.#closing.signal]);
    try {
      // The engine answers in order, so a cancelled caller would otherwise wait for a load or for those ahead of it.
      return await untilAborted(this.#embed(texts, stopped), stopped);
    } finally {
      this.#callers -= 1;
      if (this.#callers === 0) {
        this.#idle = setTimeout(() => void this.close(), this.#setup.idleMs).unref();
      }
    }
  }

  /** A later call of `embed` loads the model again. */
  async close(): Promise<void> {
    const running = this.#running;
    this.#running = undefined;
    this.#closing.abort(new Failure(`The embedding model ${this.name} was unloaded.`));
    this.#closing = new AbortController();
    clearTimeout(this.#idle);
    await running?.process.stop();
  }

  get #alive(): Running | undefined {
    return this.#running?.process.alive ? this.#running : undefined;
  }

  async #embed(texts: string[], signal: AbortSignal): Promise<Float32Array[]> {
    const { process, loaded } = this.#alive ?? (await this.#start(signal));
    await loaded;
    try {
      return await process.call("embed", texts, ignore, signal);
    } catch (error) {
      throw new Failure(`The embedding model ${this.name} failed. ${withoutChatAdvice(error)}`);
    }
  }

  async #start(signal: AbortSignal): Promise<Running> {
    const file = await this.#setup.locate(signal);
    signal.throwIfAborted();
    // Another caller may have started it meanwhile.
    this.#running = this.#alive ?? this.#spawn(file);
    return this.#running;
  }

  #spawn(file: string): Running {
    const { home, threads } = this.#setup;
    const { path, window } = checkEmbeddingModel(file);
    const libraries = libraryFolder(unpackBundle(home, "engine"), false);
    const log = (text: string) => appendToLog(home, "engine.log", text);
    const identity = this.#setup.identify();
    const child = new EngineProcess({ libraries, log, emit: ignore });
    const loaded = child
      .call("loadEmbedder", { libraries, path, window, threads }, ignore)
      .catch(async (error: unknown) => {
        await child.stop();
        throw new Failure(`Cannot load the embedding model ${path}: ${withoutChatAdvice(error)}`);
      });
    return { process: child, identity, loaded };
  }
}

function withoutChatAdvice(error: unknown): string {
  return describeError(error).replace(/ \(a smaller --ctx[^)]*\)/, "");
}
