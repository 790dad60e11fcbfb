import { statSync } from "node:fs";
import { relative } from "node:path";
import type { Feature } from "../../agent/feature.ts";
import type { Host } from "../../agent/host.ts";
import { isGuided } from "../../agent/request.ts";
import type { Turn } from "../../core/turn.ts";
import { readEntry } from "../../platform/files/entry.ts";
import { realPath } from "../../platform/paths.ts";
import { outlinerFor } from "../../platform/syntax/outliner.ts";
import { readQuietly } from "../files/attachments.ts";
import { ripgrep } from "../files/search/ripgrep.ts";
import { guidanceFeature } from "./feature.ts";

/** A prompt waits for the walk, so a huge tree is walked only in part. */
const WALK_MILLISECONDS = 500;
const MOST_FILES = 20_000;
/** A prompt also waits while up to twenty files are parsed. */
const MOST_PEEKED_BYTES = 500_000;

export function wireGuidance(host: Host, isPlanning: () => boolean): Feature[] {
  return [
    guidanceFeature({
      isOn: () => isGuided(host),
      mayChange: () => !isPlanning() && host.commandLine.value("schema") === undefined,
      files: (turn, words) => findFiles(host, turn, words),
      peek: (path, turn, mostBytes = MOST_PEEKED_BYTES) => peek(host, path, turn, mostBytes),
      outline: outlinerFor(host),
      read: async (path, turn) => withoutNumbers(await readQuietly(host, path, turn, turn.emit)),
    }),
  ];
}

async function findFiles(host: Host, { cwd, signal }: Turn, words?: string[]): Promise<string[]> {
  const patterns = words?.map((word) => `--regexp=${word}`);
  const found: string[] = [];
  await ripgrep({
    home: host.home,
    root: { path: cwd, isFolder: true },
    flags: patterns ? ["--files-with-matches", "--word-regexp", "--fixed-strings", ...patterns] : ["--files"],
    record: /([^\0]*)\0/gy,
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

function peek(host: Host, given: string, { cwd }: Turn, mostBytes: number): string | undefined {
  try {
    const path = realPath(cwd, given);
    const isOpen = host.mayRead(path) && statSync(path).size <= mostBytes;
    return isOpen ? readEntry(path, path)?.bytes.toString() : undefined;
  } catch {
    return undefined;
  }
}

/** A small model copies the numbers into its edits. Any other line is a remark on what was left out. */
function withoutNumbers(page: string | undefined): string | undefined {
  const isWhole = page?.split("\n").every((line) => /^\d+\t/.test(line));
  return isWhole ? page?.replaceAll(/^\d+\t/gm, "") : undefined;
}
