import {
  type Stats,
  closeSync,
  constants,
  fstatSync,
  lstatSync,
  openSync,
  readFileSync,
  realpathSync,
} from "node:fs";
import { decodeWith, detectEncoding } from "../../../platform/files/codec.ts";

export type SkipReason = "binary" | "generated" | "huge" | "minified" | "unreadable";

/** A stamp that no file has, so the content is looked at again. */
const NO_STAMP = "";
/** A second write this soon after the first may leave the file's times as they were. */
const CLOCK_TICK_MS = 20;

export interface Source {
  stamp: string;
  /** Of the content, or the reason that it was not read. */
  hash: string;
  content: Buffer | SkipReason;
}

/** Changes with any write, also one that puts the time of modification back. */
export function stampAt(path: string): string | undefined {
  try {
    return stampOf(lstatSync(path));
  } catch {
    return undefined;
  }
}

function stampOf({ size, ctimeMs, mtimeMs }: Stats): string {
  return `${size} ${ctimeMs} ${mtimeMs}`;
}

/** Reads only an ordinary file that no link leads to, whatever has happened since it was listed. */
export function readStamped(path: string, mostBytes: number): Source {
  let descriptor: number | undefined;
  try {
    descriptor = openSync(path, constants.O_RDONLY | constants.O_NOFOLLOW | constants.O_NONBLOCK);
    const stats = fstatSync(descriptor);
    if (!stats.isFile() || realpathSync(path) !== path) {
      return unread("unreadable", stampOf(stats));
    }
    if (stats.size > mostBytes) {
      return unread("huge", stampOf(stats));
    }
    const stamp = isSettled(stats) ? stampOf(stats) : NO_STAMP;
    const content = readFileSync(descriptor);
    return { stamp, hash: Bun.hash(content).toString(36), content };
  } catch {
    return unread("unreadable", stampAt(path) ?? NO_STAMP);
  } finally {
    if (descriptor !== undefined) {
      closeSync(descriptor);
    }
  }
}

function unread(reason: SkipReason, stamp: string): Source {
  return { stamp, hash: reason, content: reason };
}

function isSettled({ ctimeMs }: Stats): boolean {
  const countsWholeSeconds = ctimeMs % 1000 === 0;
  return Math.abs(Date.now() - ctimeMs) > (countsWholeSeconds ? 2000 : CLOCK_TICK_MS);
}

const GENERATED_NAME =
  /(?:^|\/)(?:package-lock\.json|npm-shrinkwrap\.json|pnpm-lock\.yaml|go\.sum)$|\.(?:lock|pb\.(?:go|cc|h)|(?:js|css)\.map|designer\.cs)$|_pb2(?:_grpc)?\.py$/i;
/** A comment that says so of its own file. Code that only talks about generating does not match. */
const GENERATED_MARK =
  /^[ \t]*(?:\/\/|\/?\*|#(?![a-z])|<!--|--|;|""")\W*(?:@generated\b|auto-?generated(?:>| (?:by|file|from|code)\b)|this (?:file|code) (?:is|was|has been) (?:auto-?|automatically )?generated\b|.{0,200}\bgenerated\b.{0,200}\bdo not (?:edit|modify)\b)/im;
const HEADER_CHARACTERS = 600;
const LONG_LINE = 1000;

export async function decodeSource(path: string, bytes: Buffer): Promise<{ text: string } | SkipReason> {
  const encoding = await detectEncoding(bytes);
  if (encoding === undefined) {
    return "binary";
  }
  const text = decodeWith(encoding, bytes);
  if (text.includes("\0")) {
    return "binary";
  }
  if (GENERATED_NAME.test(path) || GENERATED_MARK.test(text.slice(0, HEADER_CHARACTERS))) {
    return "generated";
  }
  return isMinified(path, text) ? "minified" : { text: text.replaceAll("\r\n", "\n") };
}

/** Prose may keep a paragraph on one line. */
function isMinified(path: string, text: string): boolean {
  if (/\.(?:md|mdx|txt|rst|tex|adoc)$/i.test(path)) {
    return false;
  }
  const inLongLines = text
    .split("\n")
    .reduce((sum, { length }) => sum + (length > LONG_LINE ? length : 0), 0);
  return /\.min\.(?:[cm]?js|css)$/i.test(path) || inLongLines > text.length / 2;
}
