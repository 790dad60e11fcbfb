import { resolve } from "node:path";
import { lineEnd, lineFinder, lineStart } from "../../../core/lines.ts";
import type { FileDiff } from "../../../core/tool.ts";
import { readSource } from "../../../platform/syntax/source.ts";
import type { Fault } from "./fault.ts";
import { introducedFault } from "./introduced.ts";
import { revert } from "./revert.ts";

const MOST_REMEMBERED = 8;
const SHOWN_LENGTH = 120;

export class Reviewer {
  readonly #home: string;
  /** What each broken file held before it broke. Without it, silence after a failed repair would read as success. */
  readonly #lastSound = new Map<string, string>();

  constructor(home: string) {
    this.#home = home;
  }

  /** A remark on the fault that `diff` brought in, if any. `deleted` are the files that the same call removed. */
  async review(diff: FileDiff, deleted: FileDiff[], cwd: string): Promise<string | undefined> {
    const path = resolve(cwd, diff.path);
    const sound = this.#lastSound.get(path);
    this.#lastSound.delete(path);
    const after = await readSource(path);
    const before = after === undefined ? undefined : revert(after, diff.hunks);
    if (after === undefined || before === undefined) {
      return undefined;
    }
    // A patch moves a file by deleting it and creating another, whose faults may be old ones.
    const moved = diff.change === "create" ? deleted.map(({ hunks }) => revert("", hunks) ?? "") : [];
    const baseline = sound ?? before;
    const fault = await introducedFault(this.#home, path, baseline, after);
    for (const origin of fault === undefined ? [] : moved) {
      if ((await introducedFault(this.#home, path, origin, after)) === undefined) {
        return undefined;
      }
    }
    if (fault === undefined) {
      return undefined;
    }
    this.#remember(path, baseline);
    return describe(diff.path, after, fault, sound === undefined ? "This left" : "There is still");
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
