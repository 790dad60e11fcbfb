import { existsSync } from "node:fs";
import { join } from "node:path";
import type { Feature } from "../../agent/feature.ts";
import type { Host } from "../../agent/host.ts";
import { isGuided, wantsShortPrompt } from "../../agent/request.ts";
import { estimateTokens, headWithin, today } from "../../core/text.ts";
import type { Turn } from "../../core/turn.ts";
import { type GitOptions, runGit } from "../../platform/git.ts";

const TOLD_KEY = "sessionStart.told";
/** This note is prefilled in every session, however warm the cache is. */
const MOST_CHANGE_TOKENS = 50;
const MOST_BRANCH_TOKENS = 25;

/** Tells the model the date, folder, sandbox and git status in a note, so that the prefix stays cacheable. */
export function sessionStartNote(host: Host): Feature {
  let jobsMayRun = false;
  return {
    async beforeTurn(turn) {
      const { conversation, cwd, signal } = turn;
      const sandbox = jobsMayRun ? host.sandbox : undefined;
      jobsMayRun = true;
      // A very small model takes the note for all that it may know, and miscopies the folder into its paths.
      if (isGuided(host)) {
        return;
      }
      const told = conversation.state(TOLD_KEY);
      const text = place(host, turn);
      if (told === text) {
        return;
      }
      const git = told === undefined ? await gitStatus(host, cwd, { signal, sandbox }) : undefined;
      const lines = ["<context>", text, git ?? [], "</context>"].flat();
      conversation.append({ type: "note", text: lines.join("\n") });
      conversation.setState(TOLD_KEY, text);
    },
    survivesCompaction: (turn) => (isGuided(host) ? undefined : place(host, turn)),
  };
}

function place(host: Host, { cwd }: Turn): string {
  const folder = cwd.replaceAll(/\p{Cc}/gu, "?");
  const namesSandbox = host.settings["tools.enabled"] && !wantsShortPrompt(host);
  const sandbox = namesSandbox ? host.sandbox.summarise(cwd) : undefined;
  return [`Date: ${today()}`, `Folder: ${folder}`, sandbox ?? []].flat().join("\n");
}

/** Undefined outside a repository, and when git is missing, fails or is slow: the model can ask it later. */
async function gitStatus(host: Host, cwd: string, options: GitOptions): Promise<string | undefined> {
  const deadline = host.settings["context.gitStatusMs"];
  if (deadline === 0 || !existsSync(join(host.projectRoot, ".git"))) {
    return undefined;
  }
  const signal = AbortSignal.any([AbortSignal.timeout(deadline), options.signal ?? []].flat());
  const flags = ["--porcelain", "--branch", "--no-ahead-behind"];
  const result = await runGit(cwd, ["status", ...flags], { ...options, signal }).catch(() => undefined);
  return result?.status === 0 ? describeStatus(result.stdout) : undefined;
}

function describeStatus(porcelain: string): string {
  const [heading = "", ...changes] = porcelain.trimEnd().split("\n");
  const branch = headWithin(heading.replace(/^## (No commits yet on )?|\.\.\..*/g, ""), MOST_BRANCH_TOKENS);
  const shown: string[] = [];
  for (const change of changes) {
    if (estimateTokens([...shown, change].join(", ")) > MOST_CHANGE_TOKENS) {
      break;
    }
    shown.push(change.trim());
  }
  const rest = changes.length > shown.length ? [`${changes.length - shown.length} more`] : [];
  return `Git branch: ${branch}. Changes: ${[...shown, ...rest].join(", ") || "none"}`;
}
