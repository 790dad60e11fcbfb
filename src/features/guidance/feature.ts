import { statSync } from "node:fs";
import { relative } from "node:path";
import type { Host } from "../../agent/host.ts";
import type { Feature, Turn } from "../../core/feature.ts";
import { readEntry } from "../../platform/files/entry.ts";
import { realPath } from "../../platform/paths.ts";
import { outlinerFor } from "../../platform/syntax/outliner.ts";
import { readQuietly } from "../files/quiet-read.ts";
import { ripgrep } from "../files/search/ripgrep.ts";
import { guidanceFeature } from "./guidance.ts";

/** The smallest model that plank recommends has twice as many, and is left to itself. */
const MOST_GUIDED_PARAMETERS = 2.1e9;
/** The full prompt would take a quarter of it. */
const LARGEST_CRAMPED_WINDOW = 8192;
/** A prompt waits for the walk, so a huge tree is walked only in part. */
const WALK_MILLISECONDS = 500;
const MOST_FILES = 20_000;
/** A prompt also waits while up to twenty files are parsed. */
const MOST_PEEKED_BYTES = 500_000;

export function isGuided(host: Host): boolean {
  const wish = host.settings["agent.guidance"];
  return host.settings["tools.enabled"] && (wish === "auto" ? isSmall(host) : wish === "on");
}

export function wantsShortPrompt(host: Host): boolean {
  const wish = host.settings["context.prompt"];
  const isCramped = (host.engines.info?.contextWindow ?? Infinity) <= LARGEST_CRAMPED_WINDOW;
  return wish === "auto" ? isSmall(host) || isGuided(host) || isCramped : wish === "short";
}

function isSmall({ engines }: Host): boolean {
  return (engines.info?.parameters ?? Infinity) <= MOST_GUIDED_PARAMETERS;
}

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
