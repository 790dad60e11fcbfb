import { join } from "node:path";

export default async function pdf(): Promise<string[]> {
  return [join(import.meta.dir, "../../node_modules/@embedpdf/pdfium/dist/pdfium.wasm")];
}
