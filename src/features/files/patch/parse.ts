import { Failure } from "../../../core/failure.ts";
import { clipLine } from "../../../core/lines.ts";
import { foldLookalikes } from "../match/locate.ts";
import { nearestLines } from "../match/nearest.ts";
import { restyle } from "../match/restyle.ts";
import { asLfText } from "../open.ts";

const HEADER = /^\*\*\* (Add|Delete|Update) File:(.*)$/s;
const MOVE = /^\*\*\* Move to:(.*)$/s;

const NO_FILE = "/dev/null";
const UNSUPPORTED = /^(?:GIT binary patch|Binary files |new mode |copy from |new file mode 1[26]0000)/;

const ESCAPES: Record<string, string> = { t: "\t", n: "\n", r: "\r" };

export function parsePatch(patch: string): Operation[] {
  const lines = asLfText(patch).split("\n");
  const operations = isEnvelope(lines) ? parseEnvelope(lines) : parseUnified(lines);
  if (operations.length === 0 || operations.flatMap(pathsOf).includes("")) {
    throw new Failure(
      'the patch names no file. Start each part with "*** Update File: PATH", or with --- and +++ lines.',
    );
  }
  return operations;
}

function pathsOf(operation: Operation): (string | undefined)[] {
  return operation.kind === "update" ? [operation.path, operation.moveTo] : [operation.path];
}

function isEnvelope(lines: string[]): boolean {
  return lines.some((line) => HEADER.test(line));
}

/** Codex's format. What surrounds the envelope, such as a fence or a here-document, is dropped. */
function parseEnvelope(lines: string[]): Operation[] {
  const isMarker = (name: string) => (line: string) => line.trimEnd() === `*** ${name} Patch`;
  const end = lines.findLastIndex(isMarker("End"));
  if (end === -1 && lines.some(isMarker("Begin"))) {
    throw new Failure('the patch has no "*** End Patch" line, so it may be cut off. Send all of it.');
  }
  if (end !== -1 && isEnvelope(lines.slice(end))) {
    throw new Failure('the patch goes on after "*** End Patch". Put every file before that line.');
  }
  const inside = lines.slice(0, end === -1 ? undefined : end);
  const body = inside.filter((line) => !isMarker("Begin")(line) && !isMarker("End")(line));
  return sectionsOf(body, (line) => HEADER.test(line)).map(parseEnvelopeSection);
}

function parseEnvelopeSection([header = "", ...body]: string[]): Operation {
  const [, verb, name = ""] = HEADER.exec(header) ?? [];
  const path = name.trim();
  if (verb === "Delete") {
    return { kind: "delete", path };
  }
  if (verb === "Add") {
    return { kind: "add", path, content: contentOf(body) };
  }
  const moveTo = MOVE.exec(body[0] ?? "")?.[1]?.trim();
  return { kind: "update", path, moveTo, hunks: parseHunks(body.slice(moveTo === undefined ? 0 : 1)) };
}

/** The output of `diff -u` or `git diff`, or a model's imitation of it. */
function parseUnified(all: string[]): Operation[] {
  const lines = all.filter((line) => !line.startsWith("```"));
  const starts = sectionStarts(lines);
  return sectionsOf(lines, (_line, index) => starts.has(index)).map(parseUnifiedSection);
}

function sectionStarts(lines: string[]): Set<number> {
  const starts = new Set<number>();
  let inGitHeader = false;
  for (let index = 0; index < lines.length; index += 1 + countedLength(lines, index)) {
    const line = lines[index] ?? "";
    const namesFiles = line.startsWith("--- ") && lines[index + 1]?.startsWith("+++ ");
    if (line.startsWith("diff ") || (namesFiles && !inGitHeader)) {
      starts.add(index);
    }
    inGitHeader = line.startsWith("diff ") || (inGitHeader && !line.startsWith("@@"));
  }
  return starts;
}

/**
 * How many lines follow the `@@` line at `heading`, or zero if its counts are wrong.
 * Only they can tell the removal of `-- a` and the addition of `++ b` from a file's header.
 */
function countedLength(lines: string[], heading: number): number {
  const counts = /^@@ -\d+(?:,(\d+))? \+\d+(?:,(\d+))? @@/.exec(lines[heading] ?? "");
  if (counts === null) {
    return 0;
  }
  let [old, added] = [Number(counts[1] ?? 1), Number(counts[2] ?? 1)];
  let length = 0;
  while (old > 0 || added > 0) {
    length += 1;
    const sign = lines[heading + length]?.[0] ?? "end";
    old -= Number(" -".includes(sign));
    added -= Number(" +".includes(sign));
    if (!" -+\\".includes(sign) || old < 0 || added < 0) {
      return 0;
    }
  }
  return length;
}

function parseUnifiedSection(section: string[]): Operation {
  const firstHunk = section.findIndex((line) => line.startsWith("@@"));
  const names = section.findIndex((line) => line.startsWith("+++ "));
  const header = section.slice(0, names === -1 ? (firstHunk === -1 ? undefined : firstHunk) : names + 1);
  const body = section.slice(header.length);
  const unsupported = header.find((line) => UNSUPPORTED.test(line));
  if (unsupported !== undefined) {
    throw unexpectedLine(
      unsupported,
      "Only text can be patched. Use bash for modes, links, copies and binary files.",
    );
  }
  const field = (name: string) => header.find((line) => line.startsWith(`${name} `))?.slice(name.length + 1);
  const [from, to] = namesOf(field);
  if (to === NO_FILE || field("deleted file mode") !== undefined) {
    return { kind: "delete", path: from };
  }
  if (from === NO_FILE || field("new file mode") !== undefined) {
    return {
      kind: "add",
      path: to,
      content: contentOf(body),
      executable: field("new file mode") === "100755",
    };
  }
  // Outside a rename, the first name is only that of a backup, such as `main.c.orig`.
  const paths = field("rename from") === undefined ? { path: to } : { path: from, moveTo: to };
  return { kind: "update", ...paths, hunks: parseHunks(body) };
}

function namesOf(field: (name: string) => string | undefined): [string, string] {
  const renamed = field("rename from");
  if (renamed !== undefined) {
    return [unquote(renamed), unquote(field("rename to") ?? "")];
  }
  // An empty file has no `---` line, and git then writes its name twice.
  const both = field("diff --git") ?? "";
  const from = unquote(field("---") ?? both.slice(0, both.length / 2));
  const to = unquote(field("+++") ?? both.slice(both.length / 2 + 1));
  const prefixed = (from === NO_FILE || from.startsWith("a/")) && (to === NO_FILE || to.startsWith("b/"));
  const strip = (name: string) => (prefixed && name !== NO_FILE ? name.slice(2) : name);
  return [strip(from), strip(to)];
}

/** Drops the time after a name, and undoes git's quoting, which writes bytes in octal. */
function unquote(field: string): string {
  const name = field.replace(/\t.*/, "").trim();
  if (!/^".*"$/.test(name)) {
    return name;
  }
  const bytes = Buffer.from(name.slice(1, -1))
    .toString("latin1")
    .replace(/\\([0-7]{3}|.)/g, (_, code: string) =>
      code.length === 3 ? String.fromCharCode(parseInt(code, 8)) : (ESCAPES[code] ?? code),
    );
  return Buffer.from(bytes, "latin1").toString();
}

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

function unexpectedLine(line: string, expectation: string): Failure {
  return new Failure(`the patch line "${clipLine(line, 80)}" is not valid. ${expectation}`);
}

/** The lengths in a unified `@@` line are not relied on, because models miscount them. */
function parseHunks(lines: string[]): Hunk[] {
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

function contentOf(lines: string[]): string {
  const hunks = parseHunks(lines);
  const stray = lines.find((line) => line.startsWith("-") || line.startsWith(" "));
  if (stray !== undefined) {
    throw unexpectedLine(stray, "Start each line of a new file with +.");
  }
  const content = hunks.flatMap((hunk) => hunk.new.map((line) => `${line}\n`)).join("");
  return hunks.at(-1)?.finalBreak === false ? content.slice(0, -1) : content;
}

/** Cuts `lines` before each one that starts a section, and drops what precedes the first. */
function sectionsOf(lines: string[], starts: (line: string, index: number) => boolean): string[][] {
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
