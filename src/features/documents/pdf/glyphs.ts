import type { Pdfium } from "./pdfium.ts";

/** pdfium's mark for a hyphen at the end of a line, and the soft hyphen. */
const HYPHENS = [0x02, 0xad];
const ILLEGIBLE = /[\p{Cc}\p{Co}\p{Cn}\uFFFD]/u;
/** Symbol and Wingdings put their bullets in the private use area. */
const BULLETS = [0xf0b7, 0xf0a7, 0xf0d8, 0xf076, 0xf0fc];

export interface Glyph {
  /** Its place in pdfium's text page. */
  index: number;
  text: string;
  x: number;
  y: number;
  /** What comes before it. A line break is pdfium's guess, and says nothing about a space. */
  after: "glyph" | "space" | "break";
}

/** The visible characters of a page, and the number whose meaning the font does not give. */
export function readGlyphs(pdfium: Pdfium, textPage: number): { glyphs: Glyph[]; illegible: number } {
  const { call, scratch } = pdfium;
  const count = call.FPDFText_CountChars(textPage);
  const glyphs: Glyph[] = [];
  let illegible = 0;
  let after: Glyph["after"] = "break";
  for (let index = 0; index < count; index++) {
    const code = call.FPDFText_GetUnicode(textPage, index);
    const text = spell(code);
    if (code === 10 || code === 13) {
      after = after === "space" ? after : "break";
    } else if (text === " ") {
      after = "space";
    } else if (text === "") {
      illegible += 1;
    } else {
      call.FPDFText_GetCharOrigin(textPage, index, scratch, scratch + 8);
      glyphs.push({ index, text, x: pdfium.double(0), y: pdfium.double(1), after });
      after = "glyph";
    }
  }
  return { glyphs, illegible };
}

function spell(code: number): string {
  if (code >= 32 && code < 127) {
    return String.fromCharCode(code);
  }
  if (HYPHENS.includes(code)) {
    return "-";
  }
  if (BULLETS.includes(code)) {
    return "•";
  }
  const text = code >= 0 && code <= 0x10_ff_ff ? String.fromCodePoint(code) : "\0";
  if (/\s/.test(text)) {
    return " ";
  }
  // Ligatures and Arabic presentation forms stand for ordinary letters.
  return ILLEGIBLE.test(text) ? "" : code >= 0xfb00 && code <= 0xfefc ? text.normalize("NFKC") : text;
}
