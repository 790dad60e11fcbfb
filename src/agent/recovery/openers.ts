/** What the lines so far have left open. Markup in there is quoted, and is never a call. */
export interface Quoting {
  /** The run of backticks or tildes that opened a code block. */
  fence?: string;
  /** The run of backticks that opened inline code. */
  inline?: string;
}

const OPENERS = [
  "<tool_call>",
  "<function=",
  "<tools>",
  "<function_call>",
  "<minimax:tool_call>",
  "<invoke name=",
  "<|tool_call>",
  "[TOOL_CALLS]",
  "<|python_tag|>",
  "<|start|>",
  "<|channel|>",
  "commentary to=",
  "to=functions.",
];

const OPENER_OR_BACKTICKS = new RegExp(
  ["`+", ...OPENERS.map((opener) => RegExp.escape(opener))].join("|"),
  "g",
);
const FENCE = /^[ \t]*(?:(?:[*+-]|\d+[.)])[ \t]+)?(`{3,}(?=[^`]*$)|~{3,})(.*)$/s;
/** Llama 3 writes a call as JSON with no marker at all. */
const BARE_JSON = /^([ \t]*)\[?\{\s*(?:$|["'](?:name|type|function)["']\s*:)/;
const SHORTEST_FENCE = 3;

/** Finds where a call may open in one line, or else says what the line leaves open. */
export function scanLine(line: string, before: Quoting): { opener: number } | { quoting: Quoting } {
  const [, run, rest = ""] = FENCE.exec(line) ?? [];
  if (before.fence !== undefined) {
    return { quoting: run?.startsWith(before.fence) && rest.trim() === "" ? {} : before };
  }
  // A fence that opens after other words on its line is meant as one, whatever Markdown says.
  const inLooseFence = (before.inline?.length ?? 0) >= SHORTEST_FENCE;
  if (!inLooseFence && (run !== undefined || line.trim() === "" || /^\s*>/.test(line))) {
    return { quoting: { fence: run } };
  }
  const indent = before.inline === undefined ? BARE_JSON.exec(line)?.[1] : undefined;
  return indent === undefined ? scanWords(line, before.inline) : { opener: indent.length };
}

function scanWords(line: string, open: string | undefined): { opener: number } | { quoting: Quoting } {
  let inline = open;
  for (const { 0: found, index } of line.matchAll(OPENER_OR_BACKTICKS)) {
    if (found === inline) {
      inline = undefined;
    } else if (found.startsWith("`")) {
      inline ??= found;
    } else if (inline === undefined) {
      return { opener: index };
    }
  }
  return { quoting: { inline } };
}

/** Where the first opener at or after `from` is. No code is open at `from`. */
export function findOpener(text: string, from: number): number | undefined {
  let quoting: Quoting = {};
  for (let start = from; start < text.length;) {
    const end = text.indexOf("\n", start) + 1 || text.length;
    const scanned = scanLine(text.slice(start, end), quoting);
    if ("opener" in scanned) {
      return start + scanned.opener;
    }
    quoting = scanned.quoting;
    start = end;
  }
  return undefined;
}

const LONGEST_OPENER = Math.max(...OPENERS.map((opener) => opener.length));

/** How much of an unfinished line cannot turn out to be part of an opener. */
export function settledLength(line: string): number {
  if (line.length < 2 * LONGEST_OPENER && /^[ \t]*\[?(?:\{\s*(?:["']\w*["']?\s*)?)?$/.test(line)) {
    return 0;
  }
  for (let start = Math.max(0, line.length - LONGEST_OPENER); start < line.length; start++) {
    const ending = line.slice(start);
    const continues = (opener: string) => opener !== ending && opener.startsWith(ending);
    // Holding back every final "t" or "c" would cost more than showing the first letters of a header.
    if (/^(?:[<[]|to=|commentary)/.test(ending) && OPENERS.some(continues)) {
      return start;
    }
  }
  return line.length;
}
