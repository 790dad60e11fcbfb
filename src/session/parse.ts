import { Failure } from "../core/failure.ts";
import { type Entry, FORMAT_VERSION } from "./format.ts";
import type { Line, Log } from "./log.ts";
import { type Header, parseEntry, parseHeader, parseVersion } from "./records.ts";

const ENTRY_START = /(?=\{"id":\d+,"parent":\d+,"time":)/;

/** Undefined when the first line is damaged. `end` is the offset of the second line. */
export function readHeader(log: Log): (Header & { end: number }) | undefined {
  const [{ text = "" } = {}] = log.lines();
  const version = parseVersion(text) ?? FORMAT_VERSION;
  if (version > FORMAT_VERSION) {
    throw new Failure(
      `${log.path} has format version ${version}, and this plank reads up to ${FORMAT_VERSION}. Upgrade plank to open it.`,
    );
  }
  const header = parseHeader(text);
  const [, second] = log.lines();
  return header && { ...header, end: second?.start ?? log.size };
}

/** The entries of every branch, the newest first. Once all are read, `damaged` has the numbers of the bad lines. */
export function* entriesBackward(log: Log, damaged: number[] = []): Generator<Entry> {
  const fromEnd: number[] = [];
  let count = 0;
  for (const line of log.linesBackward()) {
    const { entries, isDamaged } = readLine(line);
    if (isDamaged) {
      fromEnd.push(count);
    }
    count += 1;
    yield* entries.reverse();
  }
  for (const distance of fromEnd.reverse()) {
    damaged.push(count - distance);
  }
}

/** The entries of every branch, in the order written. */
export function* entriesOf(log: Log): Generator<Entry> {
  for (const line of log.lines()) {
    yield* readLine(line).entries;
  }
}

/**
 * Of entries that come newest first, the chain of parents from the id `tip`, or else from the first one. A parent
 * precedes its child, so this needs no index. An entry whose parent is lost hangs from the one written before that.
 */
export function* branchOf(entries: Iterable<Entry>, tip = Infinity): Generator<Entry> {
  let wanted = tip;
  for (const entry of entries) {
    if (entry.id <= wanted) {
      wanted = entry.parent;
      yield entry;
    }
  }
}

/** Damage that takes a line break with it leaves whole records on the line of a broken one. */
function readLine({ text, start }: Line): { entries: Entry[]; isDamaged: boolean } {
  const entry = parseEntry(text);
  if (entry !== undefined || text.trim() === "" || (start === 0 && parseHeader(text) !== undefined)) {
    return { entries: entry === undefined ? [] : [entry], isDamaged: false };
  }
  return { entries: text.split(ENTRY_START).flatMap((piece) => parseEntry(piece) ?? []), isDamaged: true };
}
