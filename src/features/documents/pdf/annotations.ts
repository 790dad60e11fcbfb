import { flatLine } from "../../../core/text.ts";
import { toVisualOrder } from "../layout/piece.ts";
import type { Run } from "./frames.ts";
import type { Pdfium } from "./pdfium.ts";

const WIDGET = 20;
/** A link, and the pop-up that repeats its parent's text. */
const UNSPOKEN = [2, 16];
const HIDDEN = 0x02 | 0x20;
const FIELD = { checkBox: 2, radioButton: 3, comboBox: 4, listBox: 5, text: 6 };
const PASSWORD_FIELD = 0x2000;
const SIZE = 10;

/** What the text layer leaves out: the values of form fields, placed where they show, and comments. */
export function annotationRuns(
  pdfium: Pdfium,
  form: number,
  page: number,
): { runs: Run[]; comments: string[] } {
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
