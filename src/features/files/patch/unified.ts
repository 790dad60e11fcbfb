import { type Operation, contentOf, parseHunks, sectionsOf, unexpectedLine } from "./hunks.ts";

const NO_FILE = "/dev/null";
const UNSUPPORTED = /^(?:GIT binary patch|Binary files |new mode |copy from |new file mode 1[26]0000)/;

/** The output of `diff -u` or `git diff`, or a model's imitation of it. */
export function parseUnified(all: string[]): Operation[] {
  const lines = all.filter((line) => !line.startsWith("```"));
  const starts = sectionStarts(lines);
  return sectionsOf(lines, (_line, index) => starts.has(index)).map(parseSection);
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

function parseSection(section: string[]): Operation {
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

const ESCAPES: Record<string, string> = { t: "\t", n: "\n", r: "\r" };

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
