import { join } from "node:path";
import { type Pointer, dlopen } from "bun:ffi";
import { Failure } from "../../../core/failure.ts";
import { type Measurement, type Need, type Plan, withExtra } from "../fit/plan.ts";
import { asRequest } from "../native/library.ts";
import type { Model, Rows } from "../native/model.ts";
import type { RunShape } from "./cells.ts";

/** An image is cut into the model's own marker tokens and runs of embeddings. */
type Chunk = { tokens: number[] } | RunShape;

export interface ProjectorOptions {
  libraries: string;
  path: string;
  mostTokens: number;
  onGpu: boolean;
}

const signatures = {
  plank_vision_failure: { args: [], returns: "cstring" },
  plank_vision_measure: { args: ["ptr"], returns: "cstring" },
  plank_vision_load: { args: ["ptr", "ptr"], returns: "ptr" },
  plank_vision_free: { args: ["ptr"], returns: "void" },
  plank_vision_lay_out: { args: ["ptr", "ptr", "i32"], returns: "cstring" },
  plank_vision_decode: { args: ["ptr", "i32", "i32", "i32", "ptr"], returns: "i32" },
} as const;

function openLibrary(folder: string) {
  const name = process.platform === "darwin" ? "libplank-vision.dylib" : "libplank-vision.so";
  return dlopen(join(folder, name), signatures).symbols;
}

/** Its weights and working buffers. One that cannot be measured takes nothing, and says why when it fails to load. */
export function measureProjector(options: ProjectorOptions): Need {
  const text = openLibrary(options.libraries).plank_vision_measure(asRequest(options))?.toString() ?? "";
  return text === "" ? { hostBytes: 0, gpuBytes: 0 } : (JSON.parse(text) as Need);
}

/** libmtmd with a model's image encoder loaded. */
export class Projector {
  readonly #calls;
  readonly #handle: Pointer;

  constructor(model: Model, options: ProjectorOptions) {
    this.#calls = openLibrary(options.libraries);
    const address = this.#calls.plank_vision_load(model.handle, asRequest(options));
    this.#handle = address ? (Number(address) as Pointer) : this.#fail();
  }

  /** Takes a PNG or JPEG file. Nothing is encoded yet, so this is quick. */
  layOut(file: Uint8Array): Chunk[] {
    const text = this.#calls.plank_vision_lay_out(this.#handle, file, file.length)?.toString() ?? "";
    return text === "" ? this.#fail() : (JSON.parse(text) as Chunk[]);
  }

  /** Feeds the model a chunk of the image that was last laid out. False if `cancel` was raised first. */
  decode(chunk: number, { sequence, position }: Rows, cancel: Int32Array | undefined): boolean {
    const status = this.#calls.plank_vision_decode(this.#handle, sequence, chunk, position, cancel ?? null);
    return status < 0 ? this.#fail() : status === 0;
  }

  free(): void {
    this.#calls.plank_vision_free(this.#handle);
  }

  #fail(): never {
    const message = String(this.#calls.plank_vision_failure()).replaceAll(/\s+/g, " ");
    throw new Failure(message.replace(/^(\w+_\w+: )?(error: )?/, "").trim());
  }
}

/** Sets memory aside for the projector, unless the model would then not load at all. */
export function planWithProjector<Made extends Plan>(
  need: Measurement & { projector: Need },
  plan: (need: Measurement) => Made,
): Made & { projectorFits: boolean } {
  try {
    return { ...plan(withExtra(need, need.projector)), projectorFits: true };
  } catch {
    return { ...plan(need), projectorFits: false };
  }
}
