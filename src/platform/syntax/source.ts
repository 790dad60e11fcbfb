import { readFileSync, statSync } from "node:fs";
import { TextFile } from "../files/text-file.ts";
import { MAX_SOURCE_LENGTH } from "./parser.ts";

/** A file's text as `read` shows it. Undefined if it is unreadable, binary or too large to parse. */
export async function readSource(path: string): Promise<string | undefined> {
  try {
    const stats = statSync(path);
    const fits = stats.isFile() && stats.size <= MAX_SOURCE_LENGTH;
    return fits ? (await TextFile.decode(readFileSync(path)))?.text : undefined;
  } catch {
    return undefined;
  }
}
