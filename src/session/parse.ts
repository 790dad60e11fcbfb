import { Failure } from "../core/failure.ts";
import { type Entry, FORMAT_VERSION, type Node } from "./format.ts";
import { type Header, parseEntry, parseHeader, parseVersion } from "./records.ts";

export interface ParsedLog {
  /** Undefined when the first line is damaged. */
  header: Header | undefined;
  nodes: Node[];
  /** The numbers of the lines that could not be read. */
  damaged: number[];
  /** Whether the last line lacks its line break. */
  torn: boolean;
}

const NEWLINE = 0x0a;
const ENTRY_START = /(?=\{"id":\d+,"parent":\d+,"time":)/;

export function parseLog(bytes: Buffer, path: string): ParsedLog {
  const [first = "", ...rest] = linesOf(bytes);
  refuseNewer(first, path);
  const header = parseHeader(first);
  const entries: Entry[] = [];
  const damaged: number[] = [];
  for (const [index, line] of [header ? "" : first, ...rest].entries()) {
    const entry = line === "" ? undefined : parseEntry(line);
    if (entry !== undefined) {
      entries.push(entry);
    } else if (line.trim() !== "") {
      damaged.push(index + 1);
      entries.push(...salvage(line));
    }
  }
  if (header === undefined && entries.length === 0) {
    throw new Failure(`${path} is not a session that plank can read.`);
  }
  return { header, nodes: link(entries), damaged, torn: bytes.at(-1) !== NEWLINE };
}

/** Decoded one at a time, because a long log can outgrow the longest string. */
function* linesOf(bytes: Buffer): Generator<string> {
  for (let start = 0; start < bytes.length;) {
    const found = bytes.indexOf(NEWLINE, start);
    const end = found === -1 ? bytes.length : found;
    yield bytes.toString("utf8", start, end);
    start = end + 1;
  }
}

function refuseNewer(line: string, path: string): void {
  const version = parseVersion(line) ?? FORMAT_VERSION;
  if (version > FORMAT_VERSION) {
    throw new Failure(
      `${path} has format version ${version}, and this plank reads up to ${FORMAT_VERSION}. Upgrade plank to open it.`,
    );
  }
}

/** Damage that takes a line break with it leaves whole records on the line of a broken one. */
function salvage(line: string): Entry[] {
  return line.split(ENTRY_START).flatMap((piece) => parseEntry(piece) ?? []);
}

/** An entry whose parent is lost hangs from the entry written before that parent. */
function link(entries: Entry[]): Node[] {
  const byId = new Map<number, Node>();
  const nodes: Node[] = [];
  for (const entry of entries) {
    const parent = byId.get(entry.parent) ?? nodes.findLast((node) => node.entry.id < entry.parent);
    const node = { entry, parent };
    byId.set(entry.id, node);
    nodes.push(node);
  }
  return nodes;
}
