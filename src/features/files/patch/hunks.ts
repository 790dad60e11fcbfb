import { Failure } from "../../../core/failure.ts";
import { clipLine } from "../../../core/lines.ts";
import { nearestLines } from "../match/locate.ts";
import { foldLookalikes } from "../match/loose.ts";
import { restyle } from "../match/restyle.ts";

interface Hunk {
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

const fold = (line: string) => foldLookalikes(line).replace(/\s+/g, " ").trim();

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

/** `text` after `hunks`, which go in order. `name` is for errors, and `mayQuote` lets them show lines. */
export function applyHunks(text: string, hunks: Hunk[], name: string, mayQuote: boolean): string {
  const lines = text === "" ? [] : text.replace(/\n$/, "").split("\n");
  const parts: string[][] = [];
  let cursor = 0;
  for (const [index, hunk] of hunks.entries()) {
    const [start, ...others] = placesFor(hunk, lines, cursor);
    const label = `hunk ${index + 1} of ${name}`;
    if (start === undefined) {
      const nearest = mayQuote
        ? nearestLines(text, (hunk.old.length > 0 ? hunk.old : hunk.landmarks).join("\n"))
        : "";
      const advice = nearest ? `The nearest lines:\n${nearest}` : "Read the file and try again.";
      throw new Failure(`${label} does not match, so no file was changed. ${advice}`);
    }
    if (others.length > 0) {
      throw new Failure(
        `${label} matches ${others.length + 1} places, so no file was changed. Add context lines.`,
      );
    }
    parts.push(lines.slice(cursor, start));
    cursor = start + hunk.old.length;
    parts.push(replacementFor(hunk, lines.slice(start, cursor), text));
  }
  const result = [...parts, lines.slice(cursor)].flat();
  const finalBreak = hunks.at(-1)?.finalBreak ?? (text === "" || text.endsWith("\n"));
  return result.join("\n") + (finalBreak && result.length > 0 ? "\n" : "");
}

/** Several places mean that nothing in the patch tells them apart. */
function placesFor(hunk: Hunk, lines: string[], cursor: number): number[] {
  const landmark = passLandmarks(hunk.landmarks, lines, cursor);
  const { position } = hunk;
  if (hunk.old.length === 0) {
    const afterLandmark = hunk.landmarks.length > 0 && !hunk.atEnd;
    const place = position ?? (afterLandmark ? landmark + 1 : lines.length);
    return landmark === -1 || place < cursor || place > lines.length ? [] : [place];
  }
  // A landmark that is not there does no harm to a hunk that fits in one place only.
  const from = Math.max(cursor, landmark);
  const exact = matchesOf(hunk.old, lines, from);
  const places = exact.length > 0 ? exact : matchesOf(hunk.old.map(fold), lines.map(fold), from);
  if (hunk.atEnd) {
    return places.filter((place) => place + hunk.old.length === lines.length);
  }
  if (position !== undefined) {
    return places.sort((left, right) => Math.abs(left - position) - Math.abs(right - position)).slice(0, 1);
  }
  const guided = landmark !== -1 && (cursor > 0 || hunk.landmarks.length > 0);
  return guided ? places.slice(0, 1) : places;
}

/** The index of the last landmark's line, `cursor` if there are none, or -1 if one is missing. */
function passLandmarks(landmarks: string[], lines: string[], cursor: number): number {
  let place = cursor;
  for (const landmark of landmarks.map(fold)) {
    const find = (fits: (line: string) => boolean) =>
      lines.findIndex((line, index) => index >= place && fits(fold(line)));
    const whole = find((line) => line === landmark);
    place = whole === -1 ? find((line) => line.includes(landmark)) : whole;
    if (place === -1) {
      break;
    }
  }
  return place;
}

function matchesOf(wanted: string[], lines: string[], from: number): number[] {
  const places: number[] = [];
  for (let start = from; start + wanted.length <= lines.length; start++) {
    if (wanted.every((line, offset) => lines[start + offset] === line)) {
      places.push(start);
    }
  }
  return places;
}

function replacementFor(hunk: Hunk, foundLines: string[], fileText: string): string[] {
  const [old, found] = [hunk.old.join("\n"), foundLines.join("\n")];
  if (old === found || hunk.new.length === 0) {
    return hunk.new;
  }
  return restyle({ old, new: hunk.new.join("\n"), found, startsLine: true }, fileText).split("\n");
}
