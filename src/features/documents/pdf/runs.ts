import { type Piece, RIGHT_TO_LEFT, UNSPACED } from "../layout/piece.ts";
import { MOST_PAGE_CHARACTERS } from "../protocol.ts";
import type { Pdfium } from "./pdfium.ts";

const BOLD_NAME = /bold|black|heavy|demi|-medi|(cm|sf|ec)(ss)?bx/i;
const FIXED_NAME = /mono(?!type)|courier|consol|menlo|monl|typewriter|code(pro|-)|(cm|sf|ec|tx)tt/i;
/** TeX draws an accent as a glyph of its own, before its letter. */
const ACCENTS: Record<string, string> = {
  "¨": "\u0308",
  "´": "\u0301",
  ˆ: "\u0302",
  "˜": "\u0303",
  ˇ: "\u030C",
  "˚": "\u030A",
  "¸": "\u0327",
};

type Font = Pick<Run, "bold" | "fixed">;
type Style = Font & Pick<Run, "size" | "angle">;

/** pdfium's mark for a hyphen at the end of a line, and the soft hyphen. */
const HYPHENS = [0x02, 0xad];
const ILLEGIBLE = /[\p{Cc}\p{Co}\p{Cn}\uFFFD]/u;
/** Symbol and Wingdings put their bullets in the private use area. */
const BULLETS = [0xf0b7, 0xf0a7, 0xf0d8, 0xf076, 0xf0fc];

interface Glyph {
  /** Its place in pdfium's text page. */
  index: number;
  text: string;
  x: number;
  y: number;
  /** What comes before it. A line break is pdfium's guess, and says nothing about a space. */
  after: "glyph" | "space" | "break";
}

/** The words of a page's text layer that lie within its crop box. Undefined if there are too many. */
export function textRuns(
  pdfium: Pdfium,
  page: number,
): { runs: Run[]; legible: number; illegible: number } | undefined {
  const { call } = pdfium;
  const textPage = call.FPDFText_LoadPage(page);
  try {
    if (call.FPDFText_CountChars(textPage) > MOST_PAGE_CHARACTERS) {
      return undefined;
    }
    const { glyphs, illegible } = readGlyphs(pdfium, textPage);
    const all = new RunReader(pdfium, textPage, glyphs).read();
    call.FPDF_GetPageBoundingBox(page, pdfium.scratch);
    const [left = 0, top = 0, right = 0, bottom = 0] = [0, 1, 2, 3].map((index) => pdfium.float(index));
    const isInside = (x: number, y: number) => x >= left && x <= right && y >= bottom && y <= top;
    const runs = all.filter(
      ({ x, y, angle, length }) =>
        isInside(x, y) || isInside(x + length * Math.cos(angle), y + length * Math.sin(angle)),
    );
    return { runs, legible: runs.reduce((sum, run) => sum + run.text.length, 0), illegible };
  } finally {
    call.FPDFText_ClosePage(textPage);
  }
}

class RunReader {
  readonly #pdfium: Pdfium;
  readonly #textPage: number;
  readonly #glyphs: Glyph[];
  readonly #fonts = new Map<number, Font>();
  #last: { object: number; style: Style } | undefined;

  constructor(pdfium: Pdfium, textPage: number, glyphs: Glyph[]) {
    this.#pdfium = pdfium;
    this.#textPage = textPage;
    this.#glyphs = glyphs;
  }

  read(): Run[] {
    const runs: Run[] = [];
    const vertical = this.#verticalGlyphs();
    let word: Glyph[] = [];
    let style: Style | undefined;
    const finish = () => style && word.length > 0 && runs.push(...this.#word(word, style));
    for (const glyph of this.#glyphs) {
      const previous = word.at(-1);
      if (vertical.has(glyph)) {
        finish();
        word = [];
        runs.push(this.#verticalRun(glyph));
      } else if (previous && style && glyph.after === "glyph" && follows(previous, glyph, style)) {
        word.push(glyph);
      } else {
        finish();
        word = [glyph];
        style = this.#styleOf(glyph);
      }
    }
    finish();
    return runs.filter((run) => run.size > 0 && Number.isFinite(run.x + run.y + run.length + run.size));
  }

  /** Upright characters that stand one below the other, as Chinese and Japanese may. */
  #verticalGlyphs(): Set<Glyph> {
    const candidates = this.#glyphs.filter(({ text }) => text > "\u2E00" && UNSPACED.test(text));
    const chains: Glyph[][] = [];
    for (const glyph of candidates) {
      const previous = chains.at(-1)?.at(-1);
      const { size, angle } = this.#styleOf(glyph);
      if (previous && follows(previous, glyph, { size: size * 0.9, angle: angle - Math.PI / 2 })) {
        chains.at(-1)?.push(glyph);
      } else {
        chains.push([glyph]);
      }
    }
    const stacked = chains.filter((chain) => chain.length >= 3).flat();
    return new Set(stacked.length * 2 > candidates.length ? candidates : stacked);
  }

  #verticalRun(glyph: Glyph): Run {
    const style = this.#styleOf(glyph);
    const { text, x, y } = glyph;
    return { ...style, text, x, y, angle: style.angle - Math.PI / 2, length: style.size, spaced: false };
  }

  #word(glyphs: Glyph[], { size, angle, bold, fixed }: Style): Run[] {
    const cos = Math.cos(angle);
    const sin = Math.sin(angle);
    const along = ({ x, y }: { x: number; y: number }) => x * cos + y * sin;
    let text = spellWord(glyphs, size);
    // pdfium reorders some right-to-left text and not other, so only the positions can be trusted.
    const isReordered = RIGHT_TO_LEFT.test(text);
    if (isReordered) {
      glyphs.sort((left, right) => along(left) - along(right) || right.index - left.index);
      text = glyphs.map((glyph) => glyph.text).join("");
    }
    const [first] = glyphs;
    const last = glyphs.at(-1);
    if (first === undefined || last === undefined) {
      return [];
    }
    const pdfium = this.#pdfium;
    pdfium.call.FPDFText_GetLooseCharBox(this.#textPage, last.index, pdfium.scratch);
    const centre = { x: (pdfium.float(0) + pdfium.float(2)) / 2, y: (pdfium.float(1) + pdfium.float(3)) / 2 };
    const length = Math.max(0, 2 * along(centre) - along(last) - along(first));
    const spaced = first.after === "space" && !isReordered;
    return [{ text, x: first.x, y: first.y, angle, length, size, bold, fixed, spaced }];
  }

  #styleOf({ index }: Glyph): Style {
    const pdfium = this.#pdfium;
    const { call } = pdfium;
    const object = call.FPDFText_GetTextObject(this.#textPage, index);
    if (this.#last?.object !== object) {
      const { bold, fixed } = this.#fontOf(call.FPDFTextObj_GetFont(object));
      const nominal = call.FPDFText_GetFontSize(this.#textPage, index);
      call.FPDFText_GetMatrix(this.#textPage, index, pdfium.scratch);
      const angle = Math.atan2(pdfium.float(1), pdfium.float(0)) + (nominal < 0 ? Math.PI : 0);
      const size = Math.abs(nominal) * Math.hypot(pdfium.float(2), pdfium.float(3));
      this.#last = { object, style: { bold, fixed, angle, size: this.#checked(size, index) } };
    }
    return this.#last.style;
  }

  /** A Type 3 font has a scale of its own, which pdfium leaves out of the size. */
  #checked(size: number, index: number): number {
    if (size >= 3) {
      return size;
    }
    const pdfium = this.#pdfium;
    pdfium.call.FPDFText_GetLooseCharBox(this.#textPage, index, pdfium.scratch);
    const extent = Math.max(pdfium.float(2) - pdfium.float(0), pdfium.float(1) - pdfium.float(3));
    return extent > size * 3 ? Math.max(10, extent) : size;
  }

  #fontOf(handle: number): Font {
    let font = this.#fonts.get(handle);
    if (font === undefined) {
      const { call } = this.#pdfium;
      const name = this.#pdfium.text("latin1", (buffer, bytes) =>
        call.FPDFFont_GetBaseFontName(handle, buffer, bytes),
      );
      font = { bold: BOLD_NAME.test(name), fixed: FIXED_NAME.test(name) };
      this.#fonts.set(handle, font);
    }
    return font;
  }
}

function follows(previous: Glyph, glyph: Glyph, { size, angle }: Pick<Style, "size" | "angle">): boolean {
  const cos = angle === 0 ? 1 : Math.cos(angle);
  const sin = angle === 0 ? 0 : Math.sin(angle);
  const along = (glyph.x - previous.x) * cos + (glyph.y - previous.y) * sin;
  const across = (glyph.y - previous.y) * cos - (glyph.x - previous.x) * sin;
  const isNear = Math.abs(along) < size * 1.5 && Math.abs(across) < size * 0.3;
  return isNear && (along > -size * 0.4 || RIGHT_TO_LEFT.test(previous.text + glyph.text));
}

function spellWord(glyphs: Glyph[], size: number): string {
  let text = "";
  let previous: Glyph | undefined;
  for (const glyph of glyphs) {
    const accent = previous && previous.text > "~" ? ACCENTS[previous.text] : undefined;
    if (accent && previous && Math.hypot(glyph.x - previous.x, glyph.y - previous.y) < size * 0.3) {
      text = text.slice(0, -1) + (glyph.text.replace("ı", "i") + accent).normalize();
    } else {
      text += glyph.text;
    }
    previous = glyph;
  }
  return text;
}

/** The visible characters of a page, and the number whose meaning the font does not give. */
function readGlyphs(pdfium: Pdfium, textPage: number): { glyphs: Glyph[]; illegible: number } {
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

/** Radians. Runs that differ by less belong to the same slightly skewed text. */
const SAME_DIRECTION = 0.06;

/** Text in one direction, in the page's own coordinates, where y points up. */
export interface Run extends Pick<Piece, "text" | "size" | "bold" | "fixed" | "spaced"> {
  /** Where the baseline starts. */
  x: number;
  y: number;
  angle: number;
  length: number;
}

/** Groups runs by direction and turns each group upright. The one with the most text comes first. */
export function intoFrames(runs: Run[]): Piece[][] {
  const groups: { angle: number; characters: number; turn: number; runs: Run[] }[] = [];
  for (const run of runs) {
    let group = groups.find(({ angle }) => Math.abs(turnBetween(angle, run.angle)) < SAME_DIRECTION);
    if (group === undefined) {
      group = { angle: run.angle, characters: 0, turn: 0, runs: [] };
      groups.push(group);
    }
    group.runs.push(run);
    group.characters += run.text.length;
    group.turn += turnBetween(group.angle, run.angle) * run.text.length;
  }
  return groups
    .sort((left, right) => right.characters - left.characters)
    .map((group) => upright(group.runs, group.angle + group.turn / group.characters));
}

function turnBetween(from: number, to: number): number {
  const turn = to - from;
  return turn - 2 * Math.PI * Math.round(turn / (2 * Math.PI));
}

function upright(runs: Run[], angle: number): Piece[] {
  const cos = Math.cos(angle);
  const sin = Math.sin(angle);
  return runs.map(({ text, x, y, length, size, bold, fixed, spaced }, order) => {
    const left = x * cos + y * sin;
    return {
      text,
      left,
      right: left + length,
      baseline: x * sin - y * cos,
      size,
      bold,
      fixed,
      spaced,
      order,
    };
  });
}
