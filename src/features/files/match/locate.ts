import { Failure } from "../../../core/failure.ts";
import { lineStart } from "../../../core/lines.ts";
import { plural } from "../../../core/text.ts";
import type { Splice } from "../../../platform/files/splices.ts";
import { locateJoined } from "./joined.ts";
import { type Replacement, locateLoosely } from "./loose.ts";

const MOST_MATCHES = 100_000;

export interface Located {
  /** One for each match. */
  splices: Splice[];
  /** False when white space or quotes had to be overlooked. */
  exact: boolean;
}

/** Finds `old` by the strictest reading that finds it at all. */
export function locate(text: string, edit: Replacement, all: boolean): Located {
  const found = locateAsWritten(text, edit, all);
  const unnumbered = found.splices.length === 0 ? withoutLineNumbers(edit) : undefined;
  if (unnumbered === undefined) {
    return found;
  }
  // A number from `read` stands before a whole line. Anywhere else it was part of the data.
  const { splices, exact } = locateAsWritten(text, unnumbered, all);
  const startsLine = ({ start }: Splice) => text.slice(lineStart(text, start), start).trim() === "";
  return { splices: splices.filter(startsLine), exact };
}

function locateAsWritten(text: string, edit: Replacement, all: boolean): Located {
  const splices: Splice[] = [];
  // Overlapping matches make a single replacement ambiguous, but cannot all be replaced.
  const step = all ? edit.old.length : 1;
  for (let start = text.indexOf(edit.old); start !== -1; start = text.indexOf(edit.old, start + step)) {
    if (splices.push({ start, end: start + edit.old.length, text: edit.new }) > MOST_MATCHES) {
      throw new Failure(`old matches over ${plural(MOST_MATCHES, "place")}. Make it longer, or use bash.`);
    }
  }
  if (splices.length > 0) {
    return { splices, exact: true };
  }
  const loose = locateLoosely(text, edit);
  return { splices: loose.length > 0 ? loose : locateJoined(text, edit), exact: false };
}

const LINE_NUMBER = /^ *(\d+)(?:\t|$)/;

/** The edit without the numbers of `read`, if every line of `old` has one and they count up. */
function withoutLineNumbers(edit: Replacement): Replacement | undefined {
  const lines = edit.old.replace(/\n$/, "").split("\n");
  const numbers = lines.map((line) => Number(LINE_NUMBER.exec(line)?.[1]));
  const strip = (text: string) => text.replace(new RegExp(LINE_NUMBER, "gm"), "");
  const countsUp = numbers.every((number, index) => number - index === numbers[0]);
  if (!countsUp || strip(edit.old).trim() === "") {
    return undefined;
  }
  return { old: strip(edit.old), new: LINE_NUMBER.test(edit.new) ? strip(edit.new) : edit.new };
}
