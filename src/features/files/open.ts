import { basename, dirname, join } from "node:path";
import { BinaryFile, Failure } from "../../core/failure.ts";
import { formatBytes, nearestWord } from "../../core/text.ts";
import { namesIn } from "../../platform/disk-cache.ts";
import { type Entry, readEntry } from "../../platform/files/entry.ts";
import { TextFile } from "../../platform/files/text-file.ts";
import { realPath } from "../../platform/paths.ts";
import { isPdf } from "../documents/feature.ts";

export interface OpenFile {
  /** As the model wrote it. */
  given: string;
  /** The real path. */
  path: string;
  entry: Entry;
}

export function openFile(cwd: string, given: string): OpenFile {
  const path = realPath(cwd, given);
  const entry = readEntry(path, given);
  if (entry === undefined) {
    throw notFound(path, given);
  }
  return { given, path, entry };
}

export async function decodeText({ bytes }: Entry, given: string): Promise<TextFile> {
  if (isPdf(bytes, given)) {
    throw new Failure(`${given} is a PDF. read shows a conversion of it, which cannot be edited.`);
  }
  const file = await TextFile.decode(bytes);
  if (file === undefined) {
    throw new BinaryFile(
      `${given} is a binary file (${formatBytes(bytes.length)}), not text. Use bash on it.`,
    );
  }
  return file;
}

export function notFound(path: string, given: string): Failure {
  const nearest = nearestWord(basename(path), namesIn(dirname(path), /^/).slice(0, 2000));
  const advice = nearest ? `Did you mean ${join(dirname(given), nearest)}?` : "Find it with glob.";
  return new Failure(`${given} does not exist. ${advice}`);
}

/** JSON can spell half of a surrogate pair, which no encoding can store. */
export function asLfText(text: string): string {
  return text.toWellFormed().replaceAll("\r\n", "\n");
}
