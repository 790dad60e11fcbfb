import { resolve } from "node:path";
import { lineEnd, lineFinder, lineStart } from "../../core/lines.ts";
import type { ChangedFile } from "../../core/tool.ts";
import { grammarOf } from "../../platform/syntax/grammar.ts";
import { readSource } from "../../platform/syntax/parser.ts";
import type { Fault } from "./tree.ts";

const MOST_REMEMBERED = 8;
const SHOWN_LENGTH = 120;

/** Gives undefined for a text that it cannot judge. */
type Checker = (text: string) => Promise<Fault[] | undefined> | Fault[] | undefined;

interface Checked {
  text: string;
  faults: Fault[];
}

export class Reviewer {
  readonly #home: string;
  /** What each broken file held before it broke. Without it, silence after a failed repair would read as success. */
  readonly #lastSound = new Map<string, string>();

  constructor(home: string) {
    this.#home = home;
  }

  /** A remark on the fault that the change to `file` brought in, if any. `deleted` are the files that the same call removed. */
  async review(file: ChangedFile, deleted: ChangedFile[], cwd: string): Promise<string | undefined> {
    const path = resolve(cwd, file.path);
    const remembered = this.#lastSound.get(path);
    this.#lastSound.delete(path);
    // From the disk, since a hook may have changed it again.
    const after = await readSource(path);
    if (after === undefined) {
      return undefined;
    }
    const before = await file.textBefore();
    // An undo, a command or the user may have repaired it since.
    const wasBroken =
      remembered !== undefined && (await introducedFault(this.#home, path, remembered, before));
    const baseline = wasBroken ? remembered : before;
    const fault = await introducedFault(this.#home, path, baseline, after);
    if (fault === undefined) {
      return undefined;
    }
    // A patch moves a file by deleting it and creating another, whose faults may be old ones.
    for (const origin of file.change === "create" ? deleted : []) {
      if ((await introducedFault(this.#home, path, await origin.textBefore(), after)) === undefined) {
        return undefined;
      }
    }
    this.#remember(path, baseline);
    return describe(file.path, after, fault, wasBroken ? "There is still" : "This left");
  }

  #remember(path: string, text: string): void {
    this.#lastSound.set(path, text);
    const [oldest = path] = this.#lastSound.keys();
    if (this.#lastSound.size > MOST_REMEMBERED) {
      this.#lastSound.delete(oldest);
    }
  }
}

function describe(shown: string, text: string, fault: Fault, opening: string): string {
  // The end of the file is shown as its last line of text.
  const offset = Math.min(fault.offset, text.trimEnd().length);
  const start = lineStart(text, offset);
  const from = Math.max(start, offset - SHOWN_LENGTH);
  const excerpt = text.slice(from, Math.min(lineEnd(text, offset), offset + SHOWN_LENGTH));
  const place = `${shown}:${lineFinder(text)(offset)}:${offset - start + 1}`;
  return `${opening} a syntax error at ${place}: ${fault.message.slice(0, SHOWN_LENGTH)}\n${excerpt}`;
}

/** The first fault in `after` that is not inherited from `before`. Both have LF line endings. */
export async function introducedFault(
  home: string,
  path: string,
  before: string,
  after: string,
): Promise<Fault | undefined> {
  const check = await checkerFor(home, path, before);
  const faults = (await check(after)) ?? [];
  const [first] = faults;
  if (first === undefined) {
    return undefined;
  }
  const old = await check(before);
  if (old === undefined) {
    return undefined;
  }
  return old.length === 0
    ? narrowed(first, before, after)
    : newAmongOld({ text: before, faults: old }, { text: after, faults });
}

/** A grammar may give up on many lines at once. Those before the change were sound, and would mislead. */
function narrowed(fault: Fault, before: string, after: string): Fault {
  let changed = 0;
  while (changed < before.length && before[changed] === after[changed]) {
    changed += 1;
  }
  const offset = lineStart(after, changed);
  return offset > fault.offset && offset < (fault.end ?? 0) ? { ...fault, offset } : fault;
}

async function checkerFor(home: string, path: string, before: string): Promise<Checker> {
  const grammar = grammarOf(path, before);
  if (grammar === undefined) {
    const { jsonFaults } = await import("./json.ts");
    return (text) => jsonFaults(path, text, before);
  }
  if (grammar === "typescript" || grammar === "tsx" || grammar === "javascript") {
    const { scriptFaults } = await import("./script.ts");
    return (text) => scriptFaults(home, path, grammar, text);
  }
  if (grammar === "python") {
    const { pythonFaults } = await import("./python.ts");
    return (text) => pythonFaults(home, text);
  }
  if (grammar === "c" || grammar === "cpp") {
    const { cFaults } = await import("./c.ts");
    return (text) => cFaults(home, grammarOf(path, text) ?? grammar, text);
  }
  const { grammarFaults } = await import("./tree.ts");
  return async (text) => {
    const tree = await grammarFaults(home, grammar, text);
    // Ruby's `%w(` and its like are tokens whose brackets cannot be paired.
    return tree?.bracket && grammar !== "ruby" ? [tree.bracket] : tree?.faults;
  };
}

/**
 * One fault hides and moves others. So in a file that had some, a fault is the edit's only if it is on
 * lines that changed, and no old one was there.
 */
function newAmongOld(before: Checked, after: Checked): Fault | undefined {
  const [oldLine, newLine] = [lineFinder(before.text), lineFinder(after.text)];
  const oldSpans = before.faults.map(({ offset, end = offset }) => [oldLine(offset), oldLine(end)] as const);
  const cleanHunks = Bun.diff
    .hunks(before.text, after.text, { context: 1 })
    .filter(
      ({ oldStart, oldLines }) =>
        !oldSpans.some(([from, to]) => from < oldStart + oldLines && to >= oldStart),
    );
  // The same complaint about the same line is the old fault, wherever the line now stands.
  const [oldLines, newLines] = [before.text.split("\n"), after.text.split("\n")];
  const known = new Set(before.faults.map(({ offset }) => oldLines[oldLine(offset) - 1]?.trim()));
  return after.faults.find(({ offset }) => {
    const line = newLine(offset);
    const isChanged = cleanHunks.some(
      ({ newStart, newLines: count }) => line >= newStart && line < newStart + count,
    );
    return isChanged && !known.has(newLines[line - 1]?.trim());
  });
}
