import type { Engine, EngineInfo } from "../core/engine.ts";

/** Holds the engine in use, which `/model` can replace. */
export class EngineSlot {
  #engine: Engine;
  #info: EngineInfo | undefined;

  constructor(engine: Engine) {
    this.#engine = engine;
  }

  get engine(): Engine {
    return this.#engine;
  }

  /** Undefined until the engine has been opened. */
  get info(): EngineInfo | undefined {
    return this.#info;
  }

  async open(signal: AbortSignal): Promise<EngineInfo> {
    this.#info = await this.#engine.open(signal);
    return this.#info;
  }

  /** Switches to `next` if it opens. Otherwise the old engine stays, and loads again when next used. */
  async replace(next: Engine, signal: AbortSignal): Promise<EngineInfo> {
    // Two local models rarely fit in memory together.
    await this.#engine.release?.();
    const info = await next.open(signal).catch(async (error: unknown) => {
      await next.close();
      throw error;
    });
    await this.#engine.close();
    this.#engine = next;
    this.#info = info;
    return info;
  }
}
