// A notebook's cells as text, and back. A line in brackets is plank's; a source line that looks like one gains a backslash.
import { z } from "zod";
import { Failure } from "../../../core/failure.ts";
import { clipLine } from "../../../core/lines.ts";
import { plural } from "../../../core/text.ts";

const multiline = z.union([z.string(), z.array(z.string()).transform((lines) => lines.join(""))]);
const optionalText = multiline.optional().catch(undefined);

const output = z.object({
  text: optionalText,
  data: z.record(z.string(), z.unknown()).optional().catch(undefined),
  ename: optionalText,
  evalue: optionalText,
});

export const storedCell = z.object({
  cell_type: z.enum(["code", "markdown", "raw"]),
  source: multiline,
  outputs: z.array(output).catch([]),
});

type StoredCell = z.output<typeof storedCell>;

/** A cell as it is shown, or as the model wrote it. */
export interface Cell {
  number: number | undefined;
  type: string;
  source: string;
}

const MARK = /^\[Cell(?: (\d+))?, (code|markdown|raw)\] *$/;
const OUTPUT = "[Output]";
const RESERVED = /^(\\*)(?=\[(?:Cell[ ,]|Output\]))/;
export const HOW = "Each cell starts with a line such as [Cell 1, code] or [Cell 2, markdown].";

const MOST_OUTPUT_LINES = 8;
const LONGEST_OUTPUT_LINE = 200;

export function asShown(source: string): string {
  return source.replaceAll("\r\n", "\n").toWellFormed();
}

export function formatCells(cells: StoredCell[]): string {
  const lines = cells.flatMap(({ cell_type: type, source, outputs }, index) => [
    `[Cell ${index + 1}, ${type}]`,
    ...(source === "" ? [] : asShown(source).split("\n")).map((line) => line.replace(RESERVED, "\\$1")),
    ...inBrief(outputs).map((line) => `${OUTPUT} ${line}`),
  ]);
  return lines.map((line) => `${line}\n`).join("");
}

function inBrief(outputs: StoredCell["outputs"]): string[] {
  const lines = outputs
    .flatMap((each) => textOf(each).split(/\r*\n/))
    // A progress bar redraws its line, and only the last state counts.
    .map((line) => Bun.stripANSI(line.slice(line.trimEnd().lastIndexOf("\r") + 1)).trimEnd())
    .filter((line) => line !== "");
  const half = MOST_OUTPUT_LINES / 2;
  const omitted = `… ${plural(lines.length - MOST_OUTPUT_LINES, "more line")}`;
  return (
    lines.length > MOST_OUTPUT_LINES + 1 ? [...lines.slice(0, half), omitted, ...lines.slice(-half)] : lines
  ).map((line) => clipLine(line, LONGEST_OUTPUT_LINE).toWellFormed());
}

function textOf({ text, data = {}, ename, evalue = "" }: StoredCell["outputs"][number]): string {
  const plain = optionalText.parse(data["text/plain"]);
  const kinds = Object.keys(data).filter((kind) => plain === undefined || kind.startsWith("image/"));
  const parts = [text, ename && `${ename}: ${evalue}`, plain, kinds.length > 0 && `(${kinds.join(", ")})`];
  return parts.filter(Boolean).join("\n");
}

export function isOutputLine(line: string): boolean {
  return line.startsWith(OUTPUT);
}

export function isMark(line: string): boolean {
  return MARK.test(line);
}

/** The outputs in `shown` are passed over, since only running a cell changes them. Any other would be lost. */
export function parseCells(text: string, shown: string): Cell[] {
  const outputs = new Set(shown.split("\n").filter(isOutputLine));
  const cells: (Omit<Cell, "source"> & { lines: string[] })[] = [];
  for (const line of text.replace(/\n$/, "").split("\n")) {
    const [, number, type] = MARK.exec(line) ?? [];
    if (type !== undefined) {
      cells.push({ number: number === undefined ? undefined : Number(number), type, lines: [] });
    } else if (isOutputLine(line)) {
      if (!outputs.has(line)) {
        throw new Failure(
          `outputs come from running a cell and cannot be edited, so nothing was changed. Leave out "${clipLine(line, 60)}", or start it with a backslash if it is source.`,
        );
      }
    } else if (/^\[Cell[ ,]/.test(line) || (cells.length === 0 && line.trim() !== "")) {
      throw new Failure(`"${clipLine(line, 60)}" does not start a cell, so nothing was changed. ${HOW}`);
    } else {
      cells.at(-1)?.lines.push(RESERVED.test(line) ? line.slice(1) : line);
    }
  }
  return cells.map(({ lines, ...cell }) => ({ ...cell, source: lines.join("\n") }));
}
