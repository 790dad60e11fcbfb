/** A bullet with what belongs to it, or a stretch of other text. Lines count from 0, without `end`. */
interface Block {
  kind: "bullet" | "prose" | "heading";
  start: number;
  end: number;
}

/** What a block stands under. A bullet can mean the opposite without it. */
export interface Context {
  headings: string[];
  /** The text that opens its list. */
  lead: string[];
}

export const BULLET = /^(\s*)(?:(?:[-*+–—−]|\d{1,3}[.)])\s+|[•◦▪‣·●]\s*|-(?=[\p{L}([]))(?=\S)/u;
const RULE = /^\s*([-*])(?:\s*\1){2,}\s*$/;
const HEADING = /^ {0,3}(#{1,6})(?!#)(?:\s+|(?=[^\0-\x7f]))(?=\S)/u;
const UNDERLINE = /^ {0,3}(?:={3,}|-{3,})\s*$/;
const FENCE = /^\s*(```|~~~)/;
const SENTENCE = /\S\s+\S+\s+\S|[^\0-\u2dff]{6}/;
const WORD = /[\p{L}\p{N}]/u;

/** plank puts this above what it adds, where the end of the file stands under something else. */
export const OWN_HEADING = "# Other notes";
/** A title that only names the file says nothing of what follows. */
const PLAIN_TITLE = /^(?:(?:my|other|plank|project|user) )?(?:memory|memories|notes)(?:\.md)?$/i;

/** All that a Markdown file says. Headings and the text above a list are not blocks but their context. */
export function blocksOf(lines: string[]): (Block & Context)[] {
  const blocks = scan(lines);
  const placed: (Block & Context)[] = [];
  let trail: { level: number; title: string }[] = [];
  let lead: string[] = [];
  for (const [index, block] of blocks.entries()) {
    const next = blocks[index + 1];
    const place = () => placed.push({ ...block, headings: trail.map(({ title }) => title), lead });
    if (block.kind === "bullet") {
      place();
      continue;
    }
    lead = [];
    if (block.kind === "prose" && next?.kind === "bullet") {
      lead = lines.slice(block.start, block.end);
    } else if (block.kind === "prose") {
      place();
    } else {
      const heading = headingOf(lines, block);
      trail = trail.filter(({ level }) => level < heading.level);
      // With nothing under it, a heading that is more than a label is itself what is said.
      const isBare = !next || (next.kind === "heading" && headingOf(lines, next).level <= heading.level);
      if (PLAIN_TITLE.test(heading.title)) {
        continue;
      }
      if (isBare && SENTENCE.test(heading.title)) {
        place();
      }
      trail.push(heading);
    }
  }
  return placed;
}

function headingOf(lines: string[], { start }: Block): { level: number; title: string } {
  const line = lines[start] ?? "";
  const level = HEADING.exec(line)?.[1]?.length ?? (lines[start + 1]?.includes("=") ? 1 : 2);
  return { level, title: line.replace(HEADING, "").trim() };
}

function scan(lines: string[]): Block[] {
  const blocks: Block[] = [];
  /** The block that only blank lines have followed. */
  let open: Block | undefined;
  for (let start = 0; start < lines.length;) {
    const { kind, end } = readBlock(lines, start);
    if (kind === "prose" && open !== undefined && continues(lines, open, start)) {
      open.end = end;
    } else if (kind !== undefined) {
      open = { kind, start, end };
      blocks.push(open);
    } else if (lines[start]?.trim() !== "") {
      open = undefined;
    }
    start = end;
  }
  return blocks;
}

/** Code, and what a colon announces, must not be shown without the words before them. */
function continues(lines: string[], { kind, end }: Block, start: number): boolean {
  const isAnnounced = /[:：]$/.test(lines[end - 1]?.trimEnd() ?? "");
  return (
    kind !== "heading" &&
    ((kind === "prose" && end === start) || isAnnounced || FENCE.test(lines[start] ?? ""))
  );
}

/** No kind for what says nothing: a blank line, a rule, a comment or front matter. */
function readBlock(lines: string[], start: number): { kind?: Block["kind"]; end: number } {
  const line = lines[start] ?? "";
  const bare = line.trim();
  const after = (from: number, closes: (later: string) => boolean) => {
    for (let index = from; index < lines.length; index++) {
      if (closes(lines[index]?.trim() ?? "")) {
        return index + 1;
      }
    }
    return undefined;
  };
  const fence = FENCE.exec(line)?.[1];
  const codeEnd = fence === undefined ? undefined : after(start + 1, (later) => later.startsWith(fence));
  if (codeEnd !== undefined) {
    return { kind: "prose", end: codeEnd };
  }
  if (start === 0 && bare === "---" && /^\w+:/.test(lines[1] ?? "")) {
    return { end: after(1, (later) => later.startsWith("---")) ?? 1 };
  }
  if (bare.startsWith("<!--") && (bare.endsWith("-->") || !bare.includes("-->"))) {
    return { end: after(start, (later) => later.endsWith("-->")) ?? start + 1 };
  }
  if (!RULE.test(line) && BULLET.test(line)) {
    return { kind: "bullet", end: endOfBullet(lines, start) };
  }
  if (!WORD.test(line) && !bare.startsWith("|")) {
    return { end: start + 1 };
  }
  if (HEADING.test(line)) {
    return { kind: "heading", end: start + 1 };
  }
  return UNDERLINE.test(lines[start + 1] ?? "")
    ? { kind: "heading", end: start + 2 }
    : { kind: "prose", end: start + 1 };
}

/** Deeper lines belong to the bullet above them, also after blank ones. */
function endOfBullet(lines: string[], start: number): number {
  const depthOf = (line = "") => line.replace(/^\t/, "    ").search(/\S/);
  const depth = depthOf(lines[start]);
  let end = start + 1;
  for (let next = end; next < lines.length; next++) {
    // As in Markdown, one space more makes a sibling and not a child.
    if (depthOf(lines[next]) > depth + (BULLET.test(lines[next] ?? "") ? 1 : 0)) {
      end = next + 1;
    } else if (depthOf(lines[next]) !== -1) {
      break;
    }
  }
  return end;
}
