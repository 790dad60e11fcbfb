import { readFileSync } from "node:fs";
import { join } from "node:path";
import { type Methods, init } from "@embedpdf/pdfium";
import { unpackBundle } from "../../../platform/assets.ts";

const SCRATCH_BYTES = 65_536;

type Exports = { [Name in keyof Methods]: (...args: number[]) => number } & {
  malloc(bytes: number): number;
  free(pointer: number): void;
};

type Heap = { HEAPU8: Uint8Array; HEAPF32: Float32Array; HEAPF64: Float64Array };

/** pdfium's C functions, called directly: the package's wrappers cost too much for a call per character. */
export class Pdfium {
  readonly call: Exports;
  /** Room for what functions write through pointers. */
  readonly scratch: number;
  /** Its views are replaced whenever the memory grows. */
  readonly heap: Heap;

  constructor(module: Heap & { wasmExports: Exports }) {
    this.heap = module;
    this.call = module.wasmExports;
    this.scratch = this.call.malloc(SCRATCH_BYTES);
  }

  /** The caller frees the copy. */
  copyIn(bytes: Uint8Array): number {
    const pointer = this.call.malloc(bytes.length);
    if (pointer === 0) {
      throw new Error("out of memory");
    }
    this.heap.HEAPU8.set(bytes, pointer);
    return pointer;
  }

  float(index: number): number {
    return this.heap.HEAPF32[this.scratch / 4 + index] ?? 0;
  }

  double(index: number): number {
    return this.heap.HEAPF64[this.scratch / 8 + index] ?? 0;
  }

  /** Reads a string from a function that fills a buffer and returns the bytes needed, terminator included. */
  text(encoding: "utf16le" | "latin1", fill: (buffer: number, bytes: number) => number): string {
    const needed = fill(this.scratch, SCRATCH_BYTES);
    const bytes = this.heap.HEAPU8.subarray(
      this.scratch,
      this.scratch + (needed > SCRATCH_BYTES ? 0 : needed),
    );
    return Buffer.from(bytes).toString(encoding).replaceAll("\0", "");
  }
}

let loading: Promise<Pdfium> | undefined;

export function loadPdfium(home: string): Promise<Pdfium> {
  return (loading ??= start(readFileSync(join(unpackBundle(home, "pdf"), "pdfium.wasm"))));
}

async function start(wasmBinary: Uint8Array): Promise<Pdfium> {
  const silent = () => undefined;
  const wrapped = await init({ wasmBinary, print: silent, printErr: silent });
  wrapped.PDFiumExt_Init();
  return new Pdfium(wrapped.pdfium as unknown as ConstructorParameters<typeof Pdfium>[0]);
}
