import { Failure } from "../../core/failure.ts";
import { countLines } from "../../core/lines.ts";
import { type Page, type Position, pageOf } from "../../core/page.ts";
import { estimateTokens, plural } from "../../core/text.ts";
import type { ConvertedPage } from "./converter.ts";
import type { PdfSource } from "./protocol.ts";

/** Each takes seconds, so a scan is handed over in short parts. */
const MOST_SLOW_PAGES = 2;

export interface Excerpt {
  from: Position;
  mostLines?: number | undefined;
  tokens: number;
}

/** Takes only as many pages as the excerpt needs. Until the last, the number of lines is unknown. */
export async function excerptOf(
  pages: AsyncIterable<ConvertedPage>,
  { name, isDownload }: PdfSource,
  { from, mostLines, tokens }: Excerpt,
): Promise<Page> {
  const taken = { text: "", lines: 0, tokens: 0, slow: 0, pageCount: 0 };
  const lastLines: number[] = [];
  for await (const page of pages) {
    const isWhollyShown = taken.lines + 1 >= from.line;
    taken.text += page.text;
    taken.lines += countLines(page.text);
    taken.tokens += isWhollyShown ? estimateTokens(page.text) : 0;
    taken.slow += Number(page.slow);
    taken.pageCount = page.pageCount;
    lastLines.push(taken.lines);
    const lines = taken.lines - from.line + 1;
    if (
      lines > 0 &&
      (lines >= (mostLines ?? Infinity) || taken.tokens >= tokens || taken.slow >= MOST_SLOW_PAGES)
    ) {
      break;
    }
  }
  if (from.line > taken.lines) {
    throw new Failure(`${name} has only ${plural(taken.lines, "line")}. Use a smaller start_line.`);
  }
  const page = pageOf(taken.text, from, mostLines, tokens);
  const next = page.next ?? (lastLines.length < taken.pageCount ? { line: taken.lines + 1 } : undefined);
  if (next === undefined || next.column !== undefined) {
    return page;
  }
  const reached = `to page ${lastLines.findIndex((line) => line >= next.line - 1) + 1} of ${taken.pageCount}`;
  const otherWay = isDownload ? "" : `, or read with start_line=${next.line}`;
  const footer = `[Lines ${from.line}-${next.line - 1}, ${reached}. Call more${otherWay}]`;
  return { text: `${page.body}\n${footer}`, body: page.body, next };
}
