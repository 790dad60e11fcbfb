import { statSync } from "node:fs";
import { homedir } from "node:os";
import { resolve } from "node:path";
import { unescape as decodePercent } from "node:querystring";
import { isImagePath } from "../../../core/images.ts";

/** An `@` that starts a word, so never that of an address. A space in the path is quoted or escaped. */
const MENTION = /(?<=^|[\s(])@(?:"([^"\n]{1,1024})"|((?:\\ |\S){1,1024}))/g;
/** What a terminal types for a dropped file: its whole path, quoted or escaped, or its URL. */
const PASTED =
  /(?<=^|[\s(])(?:(["'])(~?\/[^\n]{1,1024}?)\1|((?:file:\/\/|~)?\/(?:\\.|[^ \t\r\n\\]){1,1024}))/g;
const CLOSING_PUNCTUATION = /[.,;:!?)'"]+$|'s$/;

/** The paths that `text` names with `@`. A folder counts only with its final slash. */
export function findMentions(text: string, cwd: string): string[] {
  const paths = [...text.matchAll(MENTION)].flatMap(([, quoted, bare = ""]) => {
    const word = quoted ?? bare.replaceAll("\\ ", " ");
    return [word, word.replace(CLOSING_PUNCTUATION, "")].find((path) => isAttachable(path, cwd)) ?? [];
  });
  return [...new Set(paths)];
}

/** A relative path without `@` is only talk about a file. */
export function findPastedImages(text: string, cwd: string): string[] {
  return [...text.matchAll(PASTED)]
    .map(([, , quoted, bare = ""]) => quoted ?? unescapePath(bare.replace(CLOSING_PUNCTUATION, "")))
    .filter((path) => isImagePath(path) && isAttachable(path, cwd));
}

function unescapePath(word: string): string {
  return word.startsWith("file://")
    ? decodePercent(word.slice("file://".length))
    : word.replaceAll(/\\(.)/g, "$1");
}

function isAttachable(path: string, cwd: string): boolean {
  try {
    const entry = statSync(resolve(cwd, path.replace(/^~(?=\/)/, homedir)));
    return path.endsWith("/") ? entry.isDirectory() : entry.isFile();
  } catch {
    return false;
  }
}
