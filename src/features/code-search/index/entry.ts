import type { Definition, Outliner } from "../../../core/syntax.ts";
import { MASK, SecretMasker } from "../../../platform/secrets.ts";
import { cutIntoChunks } from "./chunks.ts";
import type { Hit } from "./project-index.ts";
import { clip } from "./report.ts";
import { type SkipReason, type Source, decodeSource } from "./source.ts";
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
  const lines = masked.map((line) => clip(line, LONGEST_LINE));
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
