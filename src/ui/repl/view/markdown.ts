import { Sanitizer } from "../../../core/sanitize.ts";
import { style, wrap } from "./style.ts";

const FENCE = /^\s*(`{3,64}|~{3,64}) ?([^\s`]{0,64})[^`]*$/;
const HEADING = /^#{1,6}\s+(.*)/;
const RULE = /^\s*(?:-{3,}|\*{3,}|_{3,})\s*$/;
const QUOTE = /^\s*> ?(.*)/;
const ITEM = /^(\s*)(?:([-*+]|\d{1,9}[.)])\s+)?(.*)/;
const TABLE_ROW = /^\s*\|/;

/** No screen holds more of one unfinished line. */
const MOST_PREVIEW_CHARACTERS = 8000;

interface LineRenderer {
  /** The rows to print for good, now that `line` is whole. */
  take(line: string): string[];
  /** The rows that show `line` so far, with whatever `take` has held back. */
  preview(line: string): string[];
  /** Whatever `take` has held back. */
  end(): string[];
}

/** Emphasis must start and end at the edge of a word, which leaves `a*b*c` and `snake_case` alone. */
const SPAN = new RegExp(
  [
    "(?<ticks>`{1,3})(?<code>[^`].{0,500}?)\\k<ticks>(?!`)",
    String.raw`(?<![\w*/])\*\*(?<strong>[^\s/].{0,500}?)(?<![\s/])\*\*(?![\w*])`,
    String.raw`(?<![\w*/.])(?<mark>[*_])(?<emphasis>[\p{L}\d"'][^*_]{0,500}?)(?<![\s/])\k<mark>(?![\w*]|\.\w)`,
    String.raw`~~(?<struck>\S.{0,500}?)~~`,
    String.raw`(?<![\w\]])\[(?<label>[^\]]{1,200})\]\((?<address>[^\s)]{1,500})\)`,
  ].join("|"),
  "gu",
);

const GAP = "  ";
const NARROWEST_COLUMN = 6;
const DIVIDER = /^[\s|:]*-[\s|:-]*$/;

const MOST_CONTEXT_CHARACTERS = 4000;

interface Highlighter {
  registered(language: string): boolean;
  highlight(language: string, code: string): { value: string };
}

/** Renders Markdown as it arrives. Only a table waits, because its last row may widen a column. */
export class Markdown implements LineRenderer {
  readonly #width: () => number;
  #code: { fence: string; highlighter: CodeHighlighter } | undefined;
  #table: string[] = [];

  constructor(width: () => number) {
    this.#width = width;
  }

  take(line: string): string[] {
    if (this.#code !== undefined) {
      return [this.#takeCode(line, this.#code.fence, this.#code.highlighter)];
    }
    if (TABLE_ROW.test(line)) {
      this.#table.push(line);
      return [];
    }
    const [, fence, language = ""] = FENCE.exec(line) ?? [];
    if (fence === undefined) {
      return [...this.end(), ...this.#prose(line)];
    }
    this.#code = { fence, highlighter: new CodeHighlighter(language) };
    return [...this.end(), style.dim(line)];
  }

  preview(line: string): string[] {
    if (this.#code !== undefined) {
      return line === "" ? [] : [this.#code.highlighter.preview(line)];
    }
    if (TABLE_ROW.test(line)) {
      return this.#tableRows([...this.#table, line]);
    }
    return [...this.#tableRows(this.#table), ...(line === "" ? [] : this.#prose(line))];
  }

  end(): string[] {
    return this.#tableRows(this.#table.splice(0));
  }

  /** Code is neither indented nor wrapped, so that it can be copied from the terminal as it is. */
  #takeCode(line: string, fence: string, highlighter: CodeHighlighter): string {
    const [, closing, language] = FENCE.exec(line) ?? [];
    if (closing?.startsWith(fence) && language === "") {
      this.#code = undefined;
      return style.dim(line);
    }
    return highlighter.take(line);
  }

  #tableRows(lines: string[]): string[] {
    return renderTable(lines, this.#width()) ?? lines.flatMap((line) => this.#prose(line));
  }

  #prose(line: string): string[] {
    const width = this.#width();
    const [, heading] = HEADING.exec(line) ?? [];
    const [, quote] = QUOTE.exec(line) ?? [];
    if (heading !== undefined) {
      return wrap(style.isColorSupported ? style.bold(style.magenta(renderInline(heading))) : line, width);
    }
    if (RULE.test(line)) {
      return [style.dim("─".repeat(Math.min(width, 40)))];
    }
    if (quote !== undefined) {
      return wrap(renderInline(quote), width, style.dim("│ "), style.dim("│ "));
    }
    const [, indent = "", marker, text = ""] = ITEM.exec(line) ?? [];
    const bullet = marker === undefined ? "" : `${marker.replace(/^[-*]$/, "•")} `;
    const lead = indent.replaceAll("\t", "    ").slice(0, width / 2) + bullet;
    return line.trim() === "" ? [""] : wrap(renderInline(text), width, lead);
  }
}

/** Cuts untrusted streamed text into clean lines for a renderer. */
export class LineStream {
  readonly #renderer: LineRenderer;
  readonly #sanitizer = new Sanitizer();
  #partial = "";

  constructor(renderer: LineRenderer) {
    this.#renderer = renderer;
  }

  push(piece: string): string[] {
    const lines = this.#sanitizer.push(piece).split("\n");
    lines[0] = this.#partial + lines[0];
    this.#partial = lines.pop() ?? "";
    return lines.flatMap((line) => this.#renderer.take(line));
  }

  preview(): string[] {
    return this.#renderer.preview(this.#partial.slice(-MOST_PREVIEW_CHARACTERS));
  }

  end(): string[] {
    const rows = this.push(this.#partial === "" ? "" : "\n");
    return [...rows, ...this.#renderer.end()];
  }
}

/** A renderer for which each line stands alone. */
export function eachLine(render: (line: string) => string[]): LineRenderer {
  return { take: render, preview: (line) => (line === "" ? [] : render(line)), end: () => [] };
}

/** Styles the spans in a line of Markdown. Without colour their marks stay, since nothing else shows them. */
function renderInline(text: string): string {
  if (!style.isColorSupported) {
    return text;
  }
  return text.replaceAll(SPAN, (...match) => {
    const {
      code,
      strong,
      emphasis,
      struck,
      label = "",
      address,
    }: Partial<Record<string, string>> = match.at(-1);
    if (code !== undefined) {
      return style.cyan(code);
    }
    if (strong !== undefined) {
      return style.bold(renderInline(strong));
    }
    if (emphasis !== undefined) {
      return style.italic(renderInline(emphasis));
    }
    if (struck !== undefined) {
      return style.strikethrough(struck);
    }
    return style.underline(renderInline(label)) + (label === address ? "" : style.dim(` (${address})`));
  });
}

/** Aligns the lines of a Markdown table. Returns undefined if they are none, or the window is too narrow. */
function renderTable(lines: string[], width: number): string[] | undefined {
  const [head = "", divider = "", ...body] = lines;
  if (!DIVIDER.test(divider)) {
    return undefined;
  }
  const rows = [cellsOf(head).map(style.bold), ...body.map(cellsOf)];
  const widths = fitColumns(rows, width);
  if (widths === undefined) {
    return undefined;
  }
  const [top = [], ...rest] = rows.map((cells) => renderRow(cells, widths));
  return [...top, style.dim(widths.map((cells) => "─".repeat(cells)).join(GAP)), ...rest.flat()];
}

function cellsOf(line: string): string[] {
  const inner = line.trim().replaceAll(/^\||(?<!\\)\|$/g, "");
  return inner.split(/(?<!\\)\|/).map((cell) => renderInline(cell.trim().replaceAll("\\|", "|")));
}

/** The widest columns give way first. */
function fitColumns(rows: string[][], width: number): number[] | undefined {
  const natural: number[] = [];
  for (const [column, cell] of rows.flatMap((cells) => [...cells.entries()])) {
    natural[column] = Math.max(natural[column] ?? 2, Bun.stringWidth(cell));
  }
  for (let limit = width; limit >= NARROWEST_COLUMN; limit--) {
    const widths = natural.map((cells) => Math.min(cells, limit));
    if (widths.reduce((sum, cells) => sum + cells + GAP.length, -GAP.length) <= width) {
      return widths;
    }
  }
  return undefined;
}

function renderRow(cells: string[], widths: number[]): string[] {
  const columns = widths.map((width, column) => ({ width, rows: wrap(cells[column] ?? "", width) }));
  const height = Math.max(...columns.map(({ rows }) => rows.length));
  return Array.from({ length: height }, (_, row) =>
    columns
      .map(({ width, rows }) => pad(rows[row] ?? "", width))
      .join(GAP)
      .trimEnd(),
  );
}

function pad(text: string, width: number): string {
  return text + " ".repeat(Math.max(0, width - Bun.stringWidth(text)));
}

/** Colours one code block a line at a time. */
class CodeHighlighter {
  readonly #language: string;
  readonly #highlighter: Highlighter | undefined;
  /** The earlier lines that a string or comment may continue from. */
  #context = "";

  constructor(language: string) {
    this.#language = language.toLowerCase();
    if (style.isColorSupported && language !== "") {
      // The grammars are large, so they load at the first code block. Its lines cannot wait for an import.
      const { highlighter }: { highlighter: Highlighter } = require("./grammars.js");
      this.#highlighter = highlighter.registered(this.#language) ? highlighter : undefined;
    }
  }

  /** Colours a line that may still grow. */
  preview(line: string): string {
    if (this.#highlighter === undefined || line.length > MOST_CONTEXT_CHARACTERS) {
      return line;
    }
    const { value } = this.#highlighter.highlight(this.#language, this.#context + line);
    return value.slice(value.lastIndexOf("\n") + 1);
  }

  take(line: string): string {
    const coloured = this.preview(line);
    this.#context += `${line}\n`;
    // A space that comes back plain shows that no string or comment is open.
    if (this.#context.length > MOST_CONTEXT_CHARACTERS || this.preview(" ") === " ") {
      this.#context = "";
    }
    return coloured;
  }
}
