import { Failure } from "../../../core/failure.ts";
import { clipLine } from "../../../core/lines.ts";

export interface Hunk {
  /** Lines to pass on the way to the hunk, such as the heads of its class and function. */
  landmarks: string[];
  /** How many lines of the file a unified diff says come before the hunk. */
  position?: number;
  old: string[];
  new: string[];
  atEnd: boolean;
  /** Set when the patch says whether the file is to end with a line break. */
  finalBreak?: boolean;
}

export type Operation =
  | { kind: "add"; path: string; content: string; executable?: boolean }
  | { kind: "delete"; path: string }
  | { kind: "update"; path: string; moveTo?: string; hunks: Hunk[] };

export function unexpectedLine(line: string, expectation: string): Failure {
  return new Failure(`the patch line "${clipLine(line, 80)}" is not valid. ${expectation}`);
}

/** The lengths in a unified `@@` line are not relied on, because models miscount them. */
export function parseHunks(lines: string[]): Hunk[] {
  const hunks: Hunk[] = [];
  // A blank line is context that has lost its space, unless it only separates sections.
  const body = lines.slice(0, lines.findLastIndex((line) => line !== "") + 1);
  for (const [index, line] of body.entries()) {
    let hunk = hunks.at(-1);
    if (line === "" && body[index + 1]?.startsWith("@@")) {
      continue;
    }
    if (hunk === undefined || (line.startsWith("@@") && hasLines(hunk))) {
      hunk = { landmarks: [], old: [], new: [], atEnd: false };
      hunks.push(hunk);
    }
    addLine(hunk, line, body[index - 1] ?? "");
  }
  return hunks.filter(hasLines);
}

function hasLines(hunk: Hunk): boolean {
  return hunk.old.length + hunk.new.length > 0;
}

function addLine(hunk: Hunk, line: string, previous: string): void {
  const sign = line[0] ?? " ";
  if (line.startsWith("@@")) {
    addHeading(hunk, line);
  } else if (line.trimEnd() === "*** End of File") {
    hunk.atEnd = true;
  } else if (line.startsWith("\\ ")) {
    hunk.atEnd = true;
    hunk.finalBreak = previous.startsWith("-") && hunk.finalBreak !== false;
  } else if (" +-".includes(sign)) {
    hunk.old.push(...(sign === "+" ? [] : [line.slice(1)]));
    hunk.new.push(...(sign === "-" ? [] : [line.slice(1)]));
  } else {
    throw unexpectedLine(line, "Start each line of a hunk with a space, - or +.");
  }
}

function addHeading(hunk: Hunk, line: string): void {
  const range = /^@@ -(\d+)(?:,(\d+))? \+\d+(?:,\d+)? @@/.exec(line);
  const landmark = line.replace(/^@@|@@\s*$/g, "").trim();
  if (range !== null) {
    hunk.position = Number(range[1]) - (range[2] === "0" ? 0 : 1);
  } else if (landmark !== "" && landmark !== "...") {
    hunk.landmarks.push(landmark);
  }
}

export function contentOf(lines: string[]): string {
  const hunks = parseHunks(lines);
  const stray = lines.find((line) => line.startsWith("-") || line.startsWith(" "));
  if (stray !== undefined) {
    throw unexpectedLine(stray, "Start each line of a new file with +.");
  }
  const content = hunks.flatMap((hunk) => hunk.new.map((line) => `${line}\n`)).join("");
  return hunks.at(-1)?.finalBreak === false ? content.slice(0, -1) : content;
}

/** Cuts `lines` before each one that starts a section, and drops what precedes the first. */
export function sectionsOf(lines: string[], starts: (line: string, index: number) => boolean): string[][] {
  const cuts = lines.flatMap((line, index) => (starts(line, index) ? [index] : []));
  return cuts.map((cut, index) => lines.slice(cut, cuts[index + 1]));
}
