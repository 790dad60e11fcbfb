import { join } from "node:path";
import { type Pointer, dlopen } from "bun:ffi";
import { Failure } from "../../../core/failure.ts";

const signatures = {
  plank_failure: { args: [], returns: "cstring" },
  plank_start: { args: ["ptr"], returns: "cstring" },
  plank_gpus: { args: [], returns: "cstring" },
  plank_measure: { args: ["ptr"], returns: "cstring" },
  plank_load: { args: ["ptr"], returns: "ptr" },
  plank_free: { args: ["ptr"], returns: "void" },
  plank_describe: { args: ["ptr", "ptr"], returns: "cstring" },
  plank_tokenize: { args: ["ptr", "ptr", "i32", "ptr", "i32"], returns: "i32" },
  plank_piece: { args: ["ptr", "i32", "ptr", "i32"], returns: "i32" },
  plank_use_template: { args: ["ptr", "ptr"], returns: "cstring" },
  plank_apply_template: { args: ["ptr", "ptr"], returns: "cstring" },
  plank_grammar: { args: ["ptr"], returns: "cstring" },
  plank_add_parser: { args: ["ptr", "ptr"], returns: "cstring" },
  plank_parse: { args: ["ptr", "ptr"], returns: "cstring" },
  plank_add_sampler: { args: ["ptr", "ptr"], returns: "cstring" },
  plank_drop_sampler: { args: ["ptr", "i32"], returns: "void" },
  plank_sample: { args: ["ptr", "i32", "i32", "i32"], returns: "i32" },
  plank_forced_text: { args: ["ptr", "i32", "ptr", "i32"], returns: "i32" },
  plank_decode: { args: ["ptr", "i32", "ptr", "ptr", "ptr", "ptr", "ptr"], returns: "i32" },
  plank_logits: { args: ["ptr", "i32"], returns: "ptr" },
  plank_earliest_position: { args: ["ptr", "i32"], returns: "i32" },
  plank_truncate: { args: ["ptr", "i32", "i32"], returns: "i32" },
  plank_share: { args: ["ptr", "i32", "i32"], returns: "i32" },
  plank_state_size: { args: ["ptr", "i32", "bool"], returns: "f64" },
  plank_save_state: { args: ["ptr", "i32", "ptr", "f64", "bool"], returns: "i32" },
  plank_restore_state: { args: ["ptr", "i32", "ptr", "f64", "bool"], returns: "i32" },
  plank_draft: { args: ["ptr", "i32", "i32", "i32", "ptr", "i32"], returns: "i32" },
  plank_accept_draft: { args: ["ptr", "i32", "i32"], returns: "i32" },
  plank_load_embedder: { args: ["ptr"], returns: "ptr" },
  plank_embedding_length: { args: ["ptr"], returns: "i32" },
  plank_embedding_tokens: { args: ["ptr", "ptr", "i32", "ptr", "i32"], returns: "i32" },
  plank_embed: { args: ["ptr", "ptr", "ptr", "i32", "ptr", "ptr"], returns: "i32" },
  plank_map: { args: ["i32", "f64", "bool"], returns: "ptr" },
  plank_unmap: { args: ["ptr", "f64"], returns: "void" },
} as const;

export interface Gpu {
  name: string;
  description: string;
  backend: string;
  integrated: boolean;
  freeBytes: number;
  totalBytes: number;
}

export interface Hardware {
  gpus: Gpu[];
  /** The cores worth computing on. */
  cores: number;
}

/** The shim, with its C conventions turned into values and exceptions. */
export class Library {
  readonly calls;
  readonly hardware: Hardware;

  constructor(folder: string, options: { log: boolean }) {
    const name = process.platform === "darwin" ? "libplank.dylib" : "libplank.so";
    this.calls = dlopen(join(folder, name), signatures).symbols;
    this.hardware = this.json(this.calls.plank_start(asRequest({ folder, ...options })));
  }

  /** The GPUs with the memory that they have free now. */
  gpus(): Gpu[] {
    return this.json(this.calls.plank_gpus());
  }

  /** The shim writes these answers, so their shape is not checked again. */
  json<Answer>(answer: { toString(): string } | null): Answer {
    const text = answer?.toString() ?? "";
    return text === "" ? this.#fail() : (JSON.parse(text) as Answer);
  }

  count(status: number): number {
    return status < 0 ? this.#fail() : status;
  }

  pointer(address: Pointer | bigint | null): Pointer {
    return address ? (Number(address) as Pointer) : this.#fail();
  }

  #fail(): never {
    const message = String(this.calls.plank_failure());
    throw new Failure(message.replaceAll(/\s+/g, " ").trim());
  }
}

/** JSON as a C string. A lone surrogate would make the shim's parser refuse the whole request. */
export function asRequest(value: unknown): Buffer {
  const text = JSON.stringify(value, (_key, item: unknown) =>
    typeof item === "string" ? item.toWellFormed() : item,
  );
  return Buffer.from(`${text}\0`);
}
