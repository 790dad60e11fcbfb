import { join } from "node:path";

const PACKAGES = join(import.meta.dir, "../../node_modules");

/** Tesseract and its English model. */
export default async function ocr(): Promise<string[]> {
  return [
    join(PACKAGES, "tesseract-wasm/dist/tesseract-core.wasm"),
    join(PACKAGES, "@tesseract.js-data/eng/4.0.0_best_int/eng.traineddata.gz"),
  ];
}
