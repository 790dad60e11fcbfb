/** The package has types, but its `exports` hide them. */
declare module "tesseract-wasm" {
  export interface TextItem {
    rect: { left: number; top: number; right: number; bottom: number };
    flags: number;
    /** From 0 to 1. */
    confidence: number;
    text: string;
  }

  export interface OCREngine {
    loadModel(model: Uint8Array): void;
    loadImage(image: { width: number; height: number; data: Uint8Array }): void;
    getTextBoxes(unit: "word", onProgress: (percent: number) => void): TextItem[];
    setVariable(name: string, value: string): void;
    getOrientation(): { rotation: number; confidence: number };
  }

  export const layoutFlags: { StartOfLine: number };
  export function createOCREngine(options: { wasmBinary: Uint8Array }): Promise<OCREngine>;
}
