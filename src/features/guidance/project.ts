import { relative } from "node:path";
import type { Host } from "../../agent/host.ts";
import type { Turn } from "../../core/turn.ts";
import { peekText } from "../../platform/files/entry.ts";
import { readQuietly } from "../files/attachments.ts";
import { ripgrep } from "../files/search/ripgrep.ts";

/** A prompt waits for the walk, so a huge tree is walked only in part. */
const WALK_MILLISECONDS = 500;
const MOST_FILES = 20_000;
/** A prompt also waits while up to twenty files are parsed. */
const MOST_PEEKED_BYTES = 500_000;

/** The files under the turn's folder, relative to it. With `words`, the readable ones that hold any of them. */
export async function findFiles(host: Host, { cwd, signal }: Turn, words?: string[]): Promise<string[]> {
  const patterns = words?.map((word) => `--regexp=${word}`);
  const found: string[] = [];
  await ripgrep({
    home: host.home,
    root: { path: cwd, isFolder: true },
    flags: patterns ? ["--files-with-matches", "--word-regexp", "--fixed-strings", ...patterns] : ["--files"],
    take: ([, path = ""]) => found.push(path) < MOST_FILES,
    signal: AbortSignal.any([signal, AbortSignal.timeout(WALK_MILLISECONDS)]),
  }).catch(() => undefined);
  // Which files hold a word says something of their content.
  const shown = words === undefined ? found : found.filter((path) => host.mayRead(path));
  return shown
    .map((path) => relative(cwd, path))
    .filter((path) => !/\p{Cc}/u.test(path))
    .sort();
}

/** The text of a file that the model may read, for plank's own use. Undefined for a large one. */
export function peek(
  host: Host,
  path: string,
  { cwd }: Turn,
  mostBytes = MOST_PEEKED_BYTES,
): string | undefined {
  return peekText(cwd, path, (real) => host.mayRead(real), mostBytes);
}

/** Reads a file for the model, through the gate. Undefined unless all of it was shown, and no hook had a remark. */
export async function readWhole(host: Host, path: string, turn: Turn): Promise<string | undefined> {
  const { text, page } = (await readQuietly(host, path, turn, turn.emit)) ?? {};
  // A small model copies line numbers into its edits.
  return text === page?.text ? page?.content : undefined;
}
