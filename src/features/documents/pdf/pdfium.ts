import { readFileSync } from "node:fs";
import { join } from "node:path";
import { type Methods, init } from "@embedpdf/pdfium";
import { unpackBundle } from "../../../platform/assets.ts";
import type { Pixels } from "../ocr/pixels.ts";

const SCRATCH_BYTES = 65_536;

type Exports = { [Name in keyof Methods]: (...args: number[]) => number } & {
  malloc(bytes: number): number;
  free(pointer: number): void;
};

type Heap = { HEAPU8: Uint8Array; HEAPF32: Float32Array; HEAPF64: Float64Array };

/** 300 dots an inch take longer and read no better. */
const PIXELS_PER_POINT = 200 / 72;
const MOST_PIXELS = 12_000_000;
const LONGEST_SIDE = 10_000;
const WHITE = 0xff_ff_ff_ff;
const WITH_ANNOTATIONS_AS_RGBA = 0x01 | 0x10;
const IMAGE_OBJECT = 3;
const FORM_OBJECT = 5;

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

/** The page as a viewer shows it: cropped and rotated. */
export function renderPage(pdfium: Pdfium, page: number): Pixels {
  const { call } = pdfium;
  const across = call.FPDF_GetPageWidthF(page);
  const down = call.FPDF_GetPageHeightF(page);
  const scale = Math.min(
    PIXELS_PER_POINT,
    Math.sqrt(MOST_PIXELS / (across * down)),
    LONGEST_SIDE / Math.max(across, down),
  );
  const width = Math.max(1, Math.round(across * scale));
  const height = Math.max(1, Math.round(down * scale));
  const bitmap = call.FPDFBitmap_Create(width, height, 1);
  if (bitmap === 0) {
    throw new Error("out of memory");
  }
  call.FPDFBitmap_FillRect(bitmap, 0, 0, width, height, WHITE);
  call.FPDF_RenderPageBitmap(bitmap, page, 0, 0, width, height, 0, WITH_ANNOTATIONS_AS_RGBA);
  const start = call.FPDFBitmap_GetBuffer(bitmap);
  const data = pdfium.heap.HEAPU8.slice(start, start + width * height * 4);
  call.FPDFBitmap_Destroy(bitmap);
  return { width, height, data };
}

/** How much of the page lies under images, including those wrapped in a form object. */
export function imageShare(pdfium: Pdfium, page: number): number {
  const { call, scratch } = pdfium;
  let area = 0;
  for (let index = call.FPDFPage_CountObjects(page) - 1; index >= 0; index--) {
    const object = call.FPDFPage_GetObject(page, index);
    if (holdsImage(pdfium, object)) {
      call.FPDFPageObj_GetBounds(object, scratch, scratch + 4, scratch + 8, scratch + 12);
      area += (pdfium.float(2) - pdfium.float(0)) * (pdfium.float(3) - pdfium.float(1));
    }
  }
  return area / (call.FPDF_GetPageWidthF(page) * call.FPDF_GetPageHeightF(page));
}

function holdsImage(pdfium: Pdfium, object: number): boolean {
  const { call } = pdfium;
  const type = call.FPDFPageObj_GetType(object);
  const count = type === FORM_OBJECT ? call.FPDFFormObj_CountObjects(object) : 0;
  const parts = Array.from({ length: count }, (_, index) => call.FPDFFormObj_GetObject(object, index));
  return type === IMAGE_OBJECT || parts.some((part) => holdsImage(pdfium, part));
}
