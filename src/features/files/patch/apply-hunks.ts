import { Failure } from "../../../core/failure.ts";
import { foldLookalikes } from "../match/loose.ts";
import { nearestLines } from "../match/nearest.ts";
import { restyle } from "../match/restyle.ts";
import type { Hunk } from "./hunks.ts";

const fold = (line: string) => foldLookalikes(line).replace(/\s+/g, " ").trim();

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
