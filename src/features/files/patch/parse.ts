import { Failure } from "../../../core/failure.ts";
import { asLfText } from "../open.ts";
import { type Operation, contentOf, parseHunks, sectionsOf, unexpectedLine } from "./hunks.ts";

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

export function isEnvelope(lines: string[]): boolean {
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
