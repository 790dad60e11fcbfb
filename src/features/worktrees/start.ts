import type { Place } from "../../config/configured.ts";
import { loadSettings } from "../../config/layers.ts";
import { UsageError } from "../../core/failure.ts";
import { type Worktree, worktreeAt } from "../../core/worktree.ts";
import { findWorktreeDirectories } from "../../platform/worktree-folders.ts";
import { findSession, listSessions, projectOf } from "../../session/catalog.ts";
import { openWorktree } from "./open.ts";
import { locateWorktree } from "./state.ts";

/** Makes a worktree the project: the one that the flags name, or the one that a resumed session began in. */
export async function startInWorktree(place: Place): Promise<Place> {
  const { commandLine } = place;
  const asked = commandLine.has("worktree") || commandLine.has("worktree-pr");
  const worktree = asked ? await openAsAsked(place) : worktreeOfResumed(place);
  if (worktree === undefined) {
    return place;
  }
  return { ...place, cwd: worktree.path, projectRoot: worktree.path, launch: { from: place.cwd, worktree } };
}

async function openAsAsked({ commandLine, cwd, projectRoot, home, emit }: Place): Promise<Worktree> {
  const pullRequest = parseNumber(commandLine.value("worktree-pr"));
  // Only the layout is taken from here. The worktree's own settings are loaded, and warned about, next.
  const sources = { home, projectRoot, environment: process.env, flags: {}, trust: async () => false };
  const { settings, warnings } = await loadSettings(sources);
  const name = commandLine.value("worktree") ?? `pr-${pullRequest}`;
  const worktree = locateWorktree({ home, settings }, cwd, name);
  const base = pullRequest === undefined ? { checkout: projectRoot } : { pullRequest };
  const remarks = await openWorktree(worktree, base, { home, settings }, {});
  for (const text of [...warnings.filter((warning) => /\bworktree\.\w/.test(warning)), ...remarks]) {
    emit({ type: "notice", text: `Worktree '${worktree.name}': ${text}` });
  }
  return worktree;
}

function parseNumber(text: string | undefined): number | undefined {
  if (text !== undefined && !/^#?[1-9]\d{0,9}$/.test(text)) {
    throw new UsageError(`--worktree-pr is ${JSON.stringify(text)}, expected a pull request's number.`);
  }
  return text === undefined ? undefined : Number(text.replace("#", ""));
}

/** One that is gone cannot be the project. The session's own state then reports it. */
function worktreeOfResumed({ commandLine, home, projectRoot }: Place): Worktree | undefined {
  const typed = commandLine.value("resume");
  const latest = () => listSessions(home, projectRoot).next().value?.id;
  const id = commandLine.has("continue") ? latest() : findSession(home, typed ?? "");
  const worktree = id === undefined ? undefined : worktreeAt(projectOf(home, id) ?? "");
  return worktree?.root === projectRoot && findWorktreeDirectories(worktree) ? worktree : undefined;
}
