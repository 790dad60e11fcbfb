/** How the model indented one line, and how the file does. */
export interface Anchor {
  row: number;
  written: string;
  actual: string;
}

const TAB_WIDTH = 4;
/** Enough of a file to tell its style. */
const SAMPLED_CHARACTERS = 200_000;

export function indentationOf(line: string): string {
  return line.slice(0, line.length - line.trimStart().length);
}

/**
 * Returns a function from indentation as the model wrote it near a row to indentation in the file's
 * style. `written` is the indentation of the new lines.
 */
export function reindenter(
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
