interface LooseMatch {
  old: string;
  new: string;
  /** The file's text, which has the same non-blank lines as `old` but for white space and quotes. */
  found: string;
  /** Whether `found` includes the indentation of its first line. */
  startsLine: boolean;
}

/** A non-blank line, with the line breaks and blank lines before it. */
interface Row {
  gap: string;
  line: string;
}

const TAB_WIDTH = 4;
/** Enough of a file to tell its style. */
const SAMPLED_CHARACTERS = 200_000;

interface PairedRow extends Row {
  /** The row of `old` that this one repeats, replaces or follows. */
  row: number;
  fate: "kept" | "changed" | "inserted";
}

/** How the model indented one line, and how the file does. */
interface Anchor {
  row: number;
  written: string;
  actual: string;
}

/** `new` as the file would have it: lines that the edit keeps are the file's own, and others are re-indented. */
export function restyle(match: LooseMatch, fileText: string): string {
  const [oldRows, newRows, foundRows] = [rowsOf(match.old), rowsOf(match.new), rowsOf(match.found)];
  const anchors = oldRows.map(({ line }, row) => ({
    row,
    written: indentationOf(line),
    actual: indentationOf(foundRows[row]?.line ?? ""),
  }));
  const bareStart = !match.startsLine || lacksFirstIndentation(anchors);
  const written = newRows.slice(bareStart ? 1 : 0).map(({ line }) => indentationOf(line));
  const reindent = reindenter(anchors.slice(bareStart ? 1 : 0), written, fileText);
  const lines = pairRows(oldRows, newRows).map(({ row, fate, gap, line }, index) => {
    const found = foundRows[row] ?? { gap, line };
    const ownGap = fate !== "inserted" && gap === oldRows[row]?.gap ? found.gap : gap;
    if (fate === "kept") {
      return ownGap + found.line;
    }
    const indentation = index === 0 && bareStart ? anchors[0]?.actual : reindent(indentationOf(line), row);
    return ownGap + (indentation ?? "") + line.trimStart();
  });
  return lines.join("") + afterLastRow(match.new);
}

function rowsOf(text: string): Row[] {
  const rows: Row[] = [];
  let gap = "";
  for (const line of text.split("\n")) {
    if (line.trim() === "") {
      gap += `${line}\n`;
    } else {
      rows.push({ gap, line });
      gap = "\n";
    }
  }
  return rows;
}

function afterLastRow(text: string): string {
  const lineBreak = text.indexOf("\n", text.trimEnd().length);
  return lineBreak === -1 ? "" : text.slice(lineBreak);
}

/** Models often start `old` at the first visible character, and indent the other lines in full. */
function lacksFirstIndentation([first, ...others]: Anchor[]): boolean {
  if (first?.written !== "" || first.actual === "") {
    return false;
  }
  // Had the whole text been shifted left, an indented line would lie deeper than the first in the file too.
  const contradicts = ({ written, actual }: Anchor) =>
    actual === written || actual.length <= first.actual.length;
  return others.some((other) => other.written !== "" && contradicts(other));
}

function pairRows(oldRows: Row[], newRows: Row[]): PairedRow[] {
  const linesOf = (rows: Row[]) => rows.map(({ line }) => line);
  const paired: PairedRow[] = [];
  let passed = 0;
  let replaced = 0;
  for (const { added, removed, count } of Bun.diff.arrays(linesOf(oldRows), linesOf(newRows))) {
    const rows = removed ? [] : newRows.slice(paired.length, paired.length + count);
    for (const [index, newRow] of rows.entries()) {
      if (!added) {
        paired.push({ ...newRow, row: passed + index, fate: "kept" });
      } else if (index < replaced) {
        paired.push({ ...newRow, row: passed - replaced + index, fate: "changed" });
      } else {
        paired.push({ ...newRow, row: passed - 1, fate: "inserted" });
      }
    }
    replaced = removed ? count : 0;
    passed += added ? 0 : count;
  }
  return paired;
}

function indentationOf(line: string): string {
  return line.slice(0, line.length - line.trimStart().length);
}

/**
 * Returns a function from indentation as the model wrote it near a row to indentation in the file's
 * style. `written` is the indentation of the new lines.
 */
function reindenter(
  anchors: Anchor[],
  written: string[],
  fileText: string,
): (indentation: string, row: number) => string {
  const sample = fileText.slice(0, SAMPLED_CHARACTERS).split("\n");
  const fileIndents = sample.filter((line) => line.trim() !== "").map(indentationOf);
  const indented = anchors.map(({ actual }) => actual).filter(Boolean);
  const usesTabs = mostlyTabs(indented.length > 0 ? indented : [...fileIndents, ...written].filter(Boolean));
  const actualStep = usesTabs ? TAB_WIDTH : commonStep(fileIndents);
  const scale = scaleBetween(anchors) ?? (actualStep ?? 0) / (commonStep(written) ?? actualStep ?? 1);
  return (indentation, row) => {
    const distance = (anchor: Anchor) => Math.abs(width(anchor.written) - width(indentation));
    const [anchor] = anchors.toSorted(
      (left, right) =>
        distance(left) - distance(right) || Math.abs(left.row - row) - Math.abs(right.row - row),
    );
    if (anchor === undefined) {
      return indentation;
    }
    const deeper = width(indentation) - width(anchor.written);
    if (deeper === 0) {
      return anchor.actual;
    }
    // An odd column is alignment, as in a block comment, and not a level.
    const odd = deeper % 2;
    const columns = Math.max(0, width(anchor.actual) + Math.round((deeper - odd) * (scale || 1)) + odd);
    const tabs = usesTabs ? Math.floor(columns / TAB_WIDTH) : 0;
    return "\t".repeat(tabs) + " ".repeat(columns - tabs * TAB_WIDTH);
  };
}

function width(indentation: string): number {
  return indentation.replaceAll("\t", " ".repeat(TAB_WIDTH)).length;
}

function mostlyTabs(indents: string[]): boolean {
  return indents.filter((indent) => indent.startsWith("\t")).length > indents.length / 2;
}

/** Columns in the file for each column that the model wrote, if two anchors show it. */
function scaleBetween([first, ...others]: Anchor[]): number | undefined {
  const scales = others.map((other) => {
    const written = width(other.written) - width(first?.written ?? "");
    return Math.abs(written) < 2 ? 0 : (width(other.actual) - width(first?.actual ?? "")) / written;
  });
  return scales.find((scale) => scale > 0);
}

/** The usual difference between one line's indentation and the next's. */
function commonStep(indents: string[]): number | undefined {
  const steps = indents
    .slice(1)
    .map((indent, index) => Math.abs(width(indent) - width(indents[index] ?? "")))
    .filter((step) => step >= 2 && step <= 8);
  const groups = [...Map.groupBy(steps, (step) => step)];
  return groups.sort(
    ([left, lefts], [right, rights]) => rights.length - lefts.length || left - right,
  )[0]?.[0];
}
