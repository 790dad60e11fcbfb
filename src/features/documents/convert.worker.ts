import { Failure, describeError } from "../../core/failure.ts";
import type { OpenPdf } from "./pdf/document.ts";
import type { Answers, Reply, Request } from "./protocol.ts";

declare const self: Worker;

// Tesseract prints its remarks, which would land in the user's terminal. Its wasm build cannot write a `debug_file`.
console.log = console.warn = console.error = () => undefined;

let pdf: OpenPdf | undefined;

function send(reply: Reply): void {
  self.postMessage(reply);
}

async function answer(request: Request): Promise<Answers[keyof Answers]> {
  const reading = { ...request, onProgress: (percent: number) => send({ type: "progress", percent }) };
  if (request.kind === "image") {
    const { readImage } = await import("./ocr/image.ts");
    return readImage(request.bytes, reading);
  }
  if (request.kind === "open") {
    const { OpenPdf } = await import("./pdf/document.ts");
    pdf?.close();
    pdf = undefined;
    pdf = await OpenPdf.open(request.home, request);
    return pdf.pageCount;
  }
  if (pdf === undefined) {
    throw new Error("no PDF is open");
  }
  return pdf.convertFrom(request.index, reading);
}

self.addEventListener("message", ({ data }) => {
  answer(data as Request).then(
    (value) => send({ type: "answer", answer: value }),
    (error: unknown) =>
      send({ type: "failure", message: describeError(error), expected: error instanceof Failure }),
  );
});
