import { Failure } from "../../../core/failure.ts";
import { flatLine, plural } from "../../../core/text.ts";
import { toMarkdown } from "../layout/markdown.ts";
import { toVisualOrder } from "../layout/piece.ts";
import type { Reading } from "../ocr/recognize.ts";
import type { PageText, PdfSource } from "../protocol.ts";
import { type Pdfium, imageShare, loadPdfium, renderPage } from "./pdfium.ts";
import { type Run, intoFrames, textRuns } from "./runs.ts";

const MOST_PAGES = 5000;
const PAGES_AT_ONCE = 8;
/** A scan may carry this much real text: a stamp, or a page number. */
const STAMP_CHARACTERS = 100;
const PASSWORD_ERROR = 4;
const SECURITY_ERROR = 5;

/** A PDF that pdfium holds open. */
export class OpenPdf {
  readonly pageCount: number;
  readonly #pdfium: Pdfium;
  readonly #data: number;
  readonly #document: number;
  readonly #formInfo: number;
  readonly #form: number;

  static async open(home: string, source: PdfSource): Promise<OpenPdf> {
    const pdf = new OpenPdf(await loadPdfium(home), source);
    if (pdf.pageCount < 1 || pdf.pageCount > MOST_PAGES) {
      pdf.close();
      const limit = pdf.pageCount < 1 ? "" : `, over the limit of ${plural(MOST_PAGES, "page")}`;
      throw new Failure(`${source.name} has ${plural(pdf.pageCount, "page")}${limit}.`);
    }
    return pdf;
  }

  private constructor(pdfium: Pdfium, source: PdfSource) {
    const { call } = pdfium;
    this.#pdfium = pdfium;
    this.#data = pdfium.copyIn(source.bytes);
    const password = pdfium.copyIn(Buffer.from(`${source.password ?? ""}\0`));
    this.#document = call.FPDF_LoadMemDocument(this.#data, source.bytes.length, password);
    call.free(password);
    if (this.#document === 0) {
      call.free(this.#data);
      throw explainRefusal(call.FPDF_GetLastError(), source);
    }
    this.pageCount = call.FPDF_GetPageCount(this.#document);
    this.#formInfo = call.PDFiumExt_OpenFormFillInfo();
    this.#form = call.PDFiumExt_InitFormFillEnvironment(this.#document, this.#formInfo);
  }

  close(): void {
    const { call } = this.#pdfium;
    call.PDFiumExt_ExitFormFillEnvironment(this.#form);
    call.PDFiumExt_CloseFormFillInfo(this.#formInfo);
    call.FPDF_CloseDocument(this.#document);
    call.free(this.#data);
  }

  /** The page at `first`, and a few after it as long as they need no OCR. */
  async convertFrom(first: number, reading: Reading): Promise<PageText[]> {
    const pages: PageText[] = [];
    for (let index = first; index < Math.min(this.pageCount, first + PAGES_AT_ONCE); index++) {
      const page = await this.#convert(index, index === first ? reading : undefined);
      if (page === undefined) {
        break;
      }
      pages.push(page);
    }
    return pages;
  }

  /** Undefined if the page needs OCR and `reading` is not given. */
  async #convert(index: number, reading: Reading | undefined): Promise<PageText | undefined> {
    const pdfium = this.#pdfium;
    const page = pdfium.call.FPDF_LoadPage(this.#document, index);
    if (page === 0) {
      return { markdown: "", origin: "damaged" };
    }
    try {
      const layer = textRuns(pdfium, page);
      if (layer === undefined) {
        return { markdown: "", origin: "crowded" };
      }
      const { runs, legible, illegible } = layer;
      const notes = annotationRuns(pdfium, this.#form, page);
      const markdown = toMarkdown(intoFrames([...runs, ...notes.runs]), notes.comments);
      const isScan =
        legible === 0
          ? pdfium.call.FPDFPage_CountObjects(page) > 0
          : illegible > legible || (legible < STAMP_CHARACTERS && imageShare(pdfium, page) > 0.5);
      if (!isScan) {
        return { markdown, origin: "text" };
      }
      return reading && (await this.#recognize(page, reading, markdown, illegible > legible));
    } finally {
      pdfium.call.FPDF_ClosePage(page);
    }
  }

  async #recognize(page: number, reading: Reading, layer: string, isGarbled: boolean): Promise<PageText> {
    const { recognizeWords } = await import("../ocr/recognize.ts");
    const recognized = toMarkdown([await recognizeWords(renderPage(this.#pdfium, page), reading)]);
    // The text layer is exact, so OCR replaces it only by finding clearly more.
    const isBetter = layer === "" || recognized.length > (isGarbled ? 0 : layer.length * 1.3);
    return { markdown: isBetter ? recognized : layer, origin: isBetter ? "ocr" : "text" };
  }
}

function explainRefusal(code: number, { name, password, isDownload }: PdfSource): Failure {
  if (code === PASSWORD_ERROR) {
    const problem = password ? `The password for ${name} is wrong` : `${name} is protected by a password`;
    const first = isDownload ? "download the file and " : "";
    return new Failure(`${problem}. Ask the user for it, then ${first}call read with path and password.`);
  }
  if (code === SECURITY_ERROR) {
    return new Failure(`${name} is encrypted with a certificate or DRM, which plank cannot open.`);
  }
  return new Failure(`${name} is not a valid PDF: it is damaged or truncated.`);
}

const WIDGET = 20;
/** A link, and the pop-up that repeats its parent's text. */
const UNSPOKEN = [2, 16];
const HIDDEN = 0x02 | 0x20;
const FIELD = { checkBox: 2, radioButton: 3, comboBox: 4, listBox: 5, text: 6 };
const PASSWORD_FIELD = 0x2000;
const SIZE = 10;

/** What the text layer leaves out: the values of form fields, placed where they show, and comments. */
function annotationRuns(pdfium: Pdfium, form: number, page: number): { runs: Run[]; comments: string[] } {
  const { call } = pdfium;
  const runs: Run[] = [];
  const comments: string[] = [];
  const count = call.FPDFPage_GetAnnotCount(page);
  for (let index = 0; index < count; index++) {
    const annotation = call.FPDFPage_GetAnnot(page, index);
    const subtype = call.FPDFAnnot_GetSubtype(annotation);
    if (!UNSPOKEN.includes(subtype) && (call.FPDFAnnot_GetFlags(annotation) & HIDDEN) === 0) {
      const text = flatLine(
        subtype === WIDGET ? fieldValue(pdfium, form, annotation) : entry(pdfium, annotation, "Contents"),
      );
      if (text !== "" && subtype === WIDGET) {
        runs.push(place(pdfium, annotation, text, call.FPDFPage_GetRotation(page)));
      } else if (text !== "") {
        comments.push(text);
      }
    }
    call.FPDFPage_CloseAnnot(annotation);
  }
  return { runs, comments };
}

function entry(pdfium: Pdfium, annotation: number, name: string): string {
  const key = pdfium.copyIn(Buffer.from(`${name}\0`));
  const text = pdfium.text("utf16le", (buffer, bytes) =>
    pdfium.call.FPDFAnnot_GetStringValue(annotation, key, buffer, bytes),
  );
  pdfium.call.free(key);
  return text;
}

function fieldValue(pdfium: Pdfium, form: number, annotation: number): string {
  const { call } = pdfium;
  const type = call.FPDFAnnot_GetFormFieldType(form, annotation);
  if (type === FIELD.checkBox || type === FIELD.radioButton) {
    // FPDFAnnot_IsChecked says no to every box unless the page is open in a form viewer.
    const state = entry(pdfium, annotation, "AS") || entry(pdfium, annotation, "V");
    return state === "" || state === "Off" ? "[ ]" : "[x]";
  }
  const isSecret = (call.FPDFAnnot_GetFormFieldFlags(form, annotation) & PASSWORD_FIELD) !== 0;
  if (isSecret || ![FIELD.comboBox, FIELD.listBox, FIELD.text].includes(type)) {
    return "";
  }
  return pdfium.text("utf16le", (buffer, bytes) =>
    call.FPDFAnnot_GetFormFieldValue(form, annotation, buffer, bytes),
  );
}

/** On the first line of the field's box, running the way that the page is shown. */
function place(pdfium: Pdfium, annotation: number, text: string, quarterTurns: number): Run {
  pdfium.call.FPDFAnnot_GetRect(annotation, pdfium.scratch);
  const sides = [Math.abs(pdfium.float(2) - pdfium.float(0)), Math.abs(pdfium.float(1) - pdfium.float(3))];
  const [width = 0, height = 0] = quarterTurns % 2 === 0 ? sides : sides.toReversed();
  const angle = (quarterTurns * Math.PI) / 2;
  const along = -width / 2;
  const up = Math.max(0, height / 2 - SIZE * 1.2) - SIZE * 0.3;
  return {
    text: toVisualOrder(text),
    x: (pdfium.float(0) + pdfium.float(2)) / 2 + along * Math.cos(angle) - up * Math.sin(angle),
    y: (pdfium.float(1) + pdfium.float(3)) / 2 + along * Math.sin(angle) + up * Math.cos(angle),
    angle,
    length: Math.min(width, text.length * SIZE * 0.5),
    size: SIZE,
    bold: false,
    fixed: false,
    spaced: true,
  };
}
