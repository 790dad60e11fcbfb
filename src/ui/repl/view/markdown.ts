import { CodeHighlighter } from "./highlight.ts";
import { renderInline } from "./inline.ts";
import type { LineRenderer } from "./lines.ts";
import { style, wrap } from "./style.ts";
import { renderTable } from "./table.ts";

const FENCE = /^\s*(`{3,64}|~{3,64}) ?([^\s`]{0,64})[^`]*$/;
const HEADING = /^#{1,6}\s+(.*)/;
const RULE = /^\s*(?:-{3,}|\*{3,}|_{3,})\s*$/;
const QUOTE = /^\s*> ?(.*)/;
const ITEM = /^(\s*)(?:([-*+]|\d{1,9}[.)])\s+)?(.*)/;
const TABLE_ROW = /^\s*\|/;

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
