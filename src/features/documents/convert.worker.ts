import { answerRequests } from "../../platform/worker.ts";
import type { OpenPdf } from "./pdf/document.ts";
import type { Answers, Request } from "./protocol.ts";

let pdf: OpenPdf | undefined;

answerRequests(answer);

async function answer(
  request: Request,
  onProgress: (percent: number) => void,
): Promise<Answers[keyof Answers]> {
  const reading = { ...request, onProgress };
  if (request.kind === "image") {
    const { readImage } = await import("./ocr/recognize.ts");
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
