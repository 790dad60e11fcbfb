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
import type { Definition, Outliner } from "../../../core/syntax.ts";
import { clipText } from "../../../core/text.ts";
import { decodeWith, detectEncoding } from "../../../platform/files/codec.ts";
import { MASK, SecretMasker } from "../../../platform/secrets.ts";
import { cutIntoChunks } from "./chunks.ts";
import type { Hit } from "./project-index.ts";
import { wordsOf } from "./terms.ts";

/** The rest of a longer line is neither indexed nor shown. */
const LONGEST_LINE = 2000;
const MOST_EMBEDDED_WORDS = 120;

/** All that the index holds about one file. */
export interface Entry extends Pick<Source, "stamp" | "hash"> {
  path: string;
  skipped?: SkipReason;
  chunks: Hit[];
  definitions: Definition[];
}

export async function makeEntry(path: string, source: Source, outline: Outliner): Promise<Entry> {
  const { stamp, hash, content } = source;
  const decoded = typeof content === "string" ? content : await decodeSource(path, content);
  if (typeof decoded === "string") {
    return { path, stamp, hash, skipped: decoded, chunks: [], definitions: [] };
  }
  const masked = await maskedLines(decoded.text);
  const outlined = (await outline(path, decoded.text)) ?? [];
  const definitions = masked.join("\n") === decoded.text ? outlined : await maskNames(outlined);
  const lines = masked.map((line) => clipText(line, LONGEST_LINE));
  const chunks = cutIntoChunks(lines, definitions).map(({ startLine, endLine, names }) => {
    const text = lines.slice(startLine - 1, endLine).join("\n");
    return { path, startLine, endLine, name: names.join(", "), text };
  });
  return { path, stamp, hash, chunks, definitions: withDescendants(definitions) };
}

function withDescendants(definitions: Definition[]): Definition[] {
  return definitions.flatMap((definition) => [definition, ...withDescendants(definition.children)]);
}

/** Names are taken from the text as it was, since a mask may not parse. */
function maskNames(definitions: Definition[]): Promise<Definition[]> {
  const masker = new SecretMasker(process.env);
  return Promise.all(
    definitions.map(async (definition) => ({
      ...definition,
      name: await masker.maskFragment(definition.name),
      children: await maskNames(definition.children),
    })),
  );
}

/** Secrets are masked before they are stored or embedded, and every line keeps its number. */
async function maskedLines(text: string): Promise<string[]> {
  const lines = text.split("\n");
  const masked = (await new SecretMasker(process.env).mask(text)).split("\n");
  if (masked.length === lines.length) {
    return masked;
  }
  // A secret that spanned lines has become one mask, so each line that did not survive whole is masked.
  const survivors = new Set(masked);
  return lines.map((line) => (survivors.has(line) ? line : MASK));
}

/**
 * What stands for a chunk's meaning. Sentence models know words and not identifiers, and read only a few hundred
 * tokens, so each word is given once.
 */
export function embeddedText({ path, name, text }: Hit): string {
  const heading = wordsOf(`${path} ${name}`);
  const words = wordsOf(text).filter((word) => /\D\D|[^\0-\x7f]/.test(word));
  return [...new Set([...heading, ...words])].slice(0, MOST_EMBEDDED_WORDS).join(" ");
}

export type SkipReason = "binary" | "generated" | "huge" | "minified" | "unreadable";

/** A stamp that no file has, so the content is looked at again. */
const NO_STAMP = "";
/** A second write this soon after the first may leave the file's times as they were. */
const CLOCK_TICK_MS = 20;

interface Source {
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
