import type { Pixels } from "../ocr/pixels.ts";
import type { Pdfium } from "./pdfium.ts";

/** 300 dots an inch take longer and read no better. */
const PIXELS_PER_POINT = 200 / 72;
const MOST_PIXELS = 12_000_000;
const LONGEST_SIDE = 10_000;
const WHITE = 0xff_ff_ff_ff;
const WITH_ANNOTATIONS_AS_RGBA = 0x01 | 0x10;
const IMAGE_OBJECT = 3;
const FORM_OBJECT = 5;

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
