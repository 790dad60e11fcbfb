import { type Block, intoBlocks, joinLines } from "./paragraphs.ts";
import { type Piece, asLine, intoPhrases, usualSize } from "./piece.ts";
import { type Region, intoRegions, tableMarkdown } from "./regions.ts";

/** `read` cuts lines at 2,000 characters, so a longer paragraph is broken, at a sentence if it can be. */
const LONG_LINE = /.{1,1800}$|.{1,1800}[.!?。](?: |(?<=。))|.{1,1800} |.{1,1800}/gu;

/** One page. Each frame holds the text that runs in one direction. */
export function toMarkdown(frames: Piece[][], comments: string[] = []): string {
  const phrases = frames.map(intoPhrases);
  const size = usualSize(phrases.flat());
  const regions = phrases.flatMap((frame) => intoRegions(frame, usualSize(frame)));
  const blocks: Block[] = [];
  for (const region of regions) {
    const [first, ...rest] = blocksOf(region, size);
    const last = blocks.at(-1);
    if (last?.open && first?.kind === "paragraph" && /^\p{Ll}/u.test(first.text)) {
      blocks[blocks.length - 1] = { ...last, text: joinLines(last.text, first.text), open: first.open };
    } else if (first) {
      blocks.push(first);
    }
    blocks.push(...rest);
  }
  const parts = blocks.map(({ kind, text }, index) => {
    const isInList = kind === "item" && blocks[index - 1]?.kind === "item";
    return (isInList ? "\n" : "\n\n") + text;
  });
  const markdown = [...parts, ...comments.map((comment) => `\n\n> Comment: ${comment}`)].join("");
  return markdown.trim().toWellFormed().split("\n").map(breakLongLine).join("\n");
}

function blocksOf(region: Region, size: number): Block[] {
  return region.kind === "text"
    ? intoBlocks(region.rows, size)
    : [{ kind: "code", text: tableMarkdown(region.cells), open: false }];
}

function breakLongLine(line: string): string {
  return line.length <= 1800 ? line : (line.match(LONG_LINE) ?? []).map((part) => part.trimEnd()).join("\n");
}

/** The lines as they stand, in reading order: a screenshot's line breaks usually mean something. */
export function toPlainLines(words: Piece[]): string {
  return intoRegions(intoPhrases(words), usualSize(words))
    .flatMap((region) =>
      region.kind === "text"
        ? region.rows.map((row) => asLine(row).text)
        : region.cells.map((row) => row.join("\t")),
    )
    .join("\n");
}
