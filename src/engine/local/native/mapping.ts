import { type Pointer, toArrayBuffer } from "bun:ffi";
import type { Library } from "./library.ts";
import type { Span } from "./model.ts";

/** A typed array cannot span a large state, so states are walked in pieces of this size. */
const PIECE_BYTES = 1 << 28;

/** Native memory, or a mapped file. It must be released by hand. */
export class Mapping implements Span {
  readonly address: Pointer;
  readonly size: number;
  readonly #library: Library;

  constructor(library: Library, size: number, file?: { descriptor: number; writable: boolean }) {
    this.#library = library;
    this.size = size;
    this.address = library.pointer(
      library.calls.plank_map(file?.descriptor ?? -1, size, file?.writable ?? true),
    );
  }

  release(): void {
    this.#library.calls.plank_unmap(this.address, this.size);
  }
}

export function subspan({ address }: Span, offset: number, size: number): Span {
  return { address: (address + offset) as Pointer, size };
}

export function bytesOf({ address, size }: Span): Uint8Array {
  return new Uint8Array(toArrayBuffer(address, 0, size));
}

export function copySpan(source: Span, target: Span): void {
  for (let offset = 0; offset < source.size; offset += PIECE_BYTES) {
    const size = Math.min(PIECE_BYTES, source.size - offset);
    bytesOf(subspan(target, offset, size)).set(bytesOf(subspan(source, offset, size)));
  }
}

export function checksum(span: Span): bigint {
  let sum = 0n;
  for (let offset = 0; offset < span.size; offset += PIECE_BYTES) {
    sum = Bun.hash.wyhash(bytesOf(subspan(span, offset, Math.min(PIECE_BYTES, span.size - offset))), sum);
  }
  return sum;
}
