import { dirname, join, relative, sep } from "node:path";
import type { Feature } from "../../agent/feature.ts";
import type { Host } from "../../agent/host.ts";
import type { Conversation } from "../../core/conversation.ts";
import { headWithin } from "../../core/text.ts";
import { effectsOf } from "../../core/tool.ts";
import type { ResolvedCall, Turn } from "../../core/turn.ts";
import { isWithin } from "../../core/within.ts";
import { worktreeAt } from "../../core/worktree.ts";
import { realPath } from "../../platform/paths.ts";
import { FILE_NAME, type Warn, foldersDownTo, openingOf, readNested, section } from "./files.ts";

/** What lies in these was written for other projects, or is another checkout of this one. */
const FOREIGN_FOLDERS = new Set(["node_modules", "site-packages", "vendor", ".git", ".plank"]);
const MOST_WINDOW_SHARE = 0.1;
const HEADING = "These instructions apply to the files in their folder and below it.";

/**
 * Shows a folder's AGENTS.md once a file beneath it is touched. The conversation itself is the record of what
 * was shown, so a file comes again only if a compaction or a rollback has taken it away.
 */
export function nestedInstructions(host: Host, warn: Warn): Feature {
  const touched = new WeakMap<Conversation, string[]>();
  return {
    stage: "nested instructions",
    async aroundCall(call, next, turn) {
      const output = await next(call);
      if (output.error?.code !== "refused") {
        touched.set(turn.conversation, [...(touched.get(turn.conversation) ?? []), ...pathsOf(call, turn)]);
      }
      return output;
    },
    async beforeStep(turn) {
      const { conversation, cwd } = turn;
      const projectRoot = worktreeAt(cwd)?.path ?? host.projectRoot;
      const folders = (touched.get(conversation) ?? []).flatMap((path) => foldersAbove(path, projectRoot));
      touched.delete(conversation);
      // Those from the root down to the working folder belong to the prefix.
      for (const folder of new Set(folders.filter((each) => !isWithin(each, cwd)))) {
        const path = join(folder, FILE_NAME);
        show(relative(projectRoot, path), () => readNested(host, projectRoot, path, warn), turn);
      }
    },
  };
}

function pathsOf({ tool, args }: ResolvedCall, { cwd }: Turn): string[] {
  return effectsOf(tool, args).flatMap((effect) => {
    try {
      return "path" in effect && effect.kind !== "memory" ? [realPath(cwd, effect.path)] : [];
    } catch {
      return [];
    }
  });
}

function foldersAbove(path: string, root: string): string[] {
  const folders = isWithin(root, dirname(path)) ? foldersDownTo(dirname(path), root) : [];
  const isForeign = (folder: string) =>
    relative(root, folder)
      .split(sep)
      .some((name) => FOREIGN_FOLDERS.has(name));
  return folders.filter((folder) => !isForeign(folder));
}

function show(name: string, read: () => string, { conversation, contextWindow }: Turn): void {
  const opening = openingOf(name);
  const isShown =
    conversation.prefix().project.includes(opening) ||
    conversation.messages().some(({ type, text }) => type === "note" && text.startsWith(opening));
  const text = isShown ? "" : read();
  if (text === "") {
    return;
  }
  const head = headWithin(text, contextWindow * MOST_WINDOW_SHARE);
  const remark = head === text ? "" : " They are cut short here: read the file for the rest.";
  conversation.append({ type: "note", text: `${section(name, head)}\n${HEADING}${remark}` });
}
