import type { Configured } from "../../../config/configured.ts";
import type { Embedder } from "../../../core/embedder.ts";
import { Failure } from "../../../core/failure.ts";
import { isWithin } from "../../../core/within.ts";
import { WORKTREES_FOLDER, worktreeAt } from "../../../core/worktree.ts";
import { findProjectRoot } from "../../../platform/home.ts";
import { realPath } from "../../../platform/paths.ts";
import { outlinerFor } from "../../../platform/syntax/outliner.ts";
import { isLikelySecret } from "../../../safety/secrets.ts";
import { ripgrep } from "../../files/search/ripgrep.ts";
import type { CommandParts } from "./command.ts";
import type { ProjectIndex } from "./project-index.ts";

export interface WiredIndex extends CommandParts {
  close: () => Promise<void>;
}

/** The index as both a session and `plank index` use it. */
export function accessIndex(
  configured: Configured,
  mayRead: (path: string) => boolean,
  folder: () => string,
): WiredIndex {
  const { settings, home, emit } = configured;
  let index: Promise<ProjectIndex> | undefined;
  let embedder: Promise<Embedder | undefined> | undefined;
  const load = async () => {
    const { ProjectIndex } = await import("./project-index.ts");
    const realHome = realPath("/", home);
    return new ProjectIndex({
      home,
      listFiles: (root, signal) => listFiles(home, root, signal),
      // The index outlasts this run, so neither `yolo` nor an allow rule lets a secret in.
      admits: (path) => !isLikelySecret(path) && !isWithin(realHome, path) && mayRead(path),
      rules: () => describeRestrictions(configured),
      outline: outlinerFor(configured),
      embedder: () => (embedder ??= loadEmbedder(configured)),
      limits: () => ({ fileBytes: settings["index.maxFileBytes"], files: settings["index.maxFiles"] }),
    });
  };
  return {
    open: () => (index ??= load()),
    rootOf: (cwd) => worktreeAt(cwd)?.path ?? findProjectRoot(cwd),
    ranking: () => settings["index.ranking"],
    enabled: () => settings["index.enabled"],
    folder,
    emit,
    close: async () => (await embedder?.catch(() => undefined))?.close(),
  };
}

async function loadEmbedder(configured: Configured): Promise<Embedder | undefined> {
  const { embedderFor } = await import("../embeddings.ts");
  return embedderFor(configured);
}

/** A rule's pattern may be relative to the folder that plank was started in. */
function describeRestrictions({ settings, cwd }: Configured): string {
  const rules = [settings["permissions.deny"], settings["permissions.ask"]];
  return rules.flat().length > 0 ? Bun.hash(JSON.stringify([rules, cwd])).toString(36) : "none";
}

async function listFiles(home: string, root: string, signal: AbortSignal): Promise<string[]> {
  const batches: string[][] = [];
  const prefixLength = root === "/" ? 1 : root.length + 1;
  const { timedOut } = await ripgrep({
    home,
    root: { path: root, isFolder: true },
    flags: ["--files", `--glob=!**/${WORKTREES_FOLDER}`],
    // All the whole names that have come, since a match for each would cost as much as the walk.
    record: /(.*)\0/gsy,
    take: ([, names = ""]) => batches.push(names.split("\0").map((path) => path.slice(prefixLength))) > 0,
    signal,
  });
  if (timedOut) {
    throw new Failure(`Listing the files of ${root} took too long. Ignore its largest folders.`);
  }
  // Two names that are not UTF-8 may decode alike.
  return [...new Set(batches.flat())];
}
