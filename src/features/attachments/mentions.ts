import { statSync } from "node:fs";
import { homedir } from "node:os";
import { resolve } from "node:path";

/** An `@` that starts a word, so never that of an address. A space in the path is quoted or escaped. */
const MENTION = /(?<=^|[\s(])@(?:"([^"\n]{1,1024})"|((?:\\ |\S){1,1024}))/g;
const CLOSING_PUNCTUATION = /[.,;:!?)'"]+$|'s$/;

/** The paths that `text` names with `@`. A folder counts only with its final slash. */
export function findMentions(text: string, cwd: string): string[] {
  const paths = [...text.matchAll(MENTION)].flatMap(([, quoted, bare = ""]) => {
    const word = quoted ?? bare.replaceAll("\\ ", " ");
    return [word, word.replace(CLOSING_PUNCTUATION, "")].find((path) => isAttachable(path, cwd)) ?? [];
  });
  return [...new Set(paths)];
}

function isAttachable(path: string, cwd: string): boolean {
  try {
    const entry = statSync(resolve(cwd, path.replace(/^~(?=\/)/, homedir)));
    return path.endsWith("/") ? entry.isDirectory() : entry.isFile();
  } catch {
    return false;
  }
}
