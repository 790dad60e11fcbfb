import { readFileSync, statSync } from "node:fs";
import { join, relative, sep } from "node:path";
import type { NamedText } from "../../agent/compaction/context-report.ts";
import type { Feature } from "../../agent/feature.ts";
import type { Host } from "../../agent/host.ts";
import { splitOverview } from "../../agent/prefix.ts";
import type { Conversation } from "../../core/conversation.ts";
import { Failure, describeError } from "../../core/failure.ts";
import { formatBytes, headWithin, quoteName } from "../../core/text.ts";
import { effectsOf } from "../../core/tool.ts";
import type { ResolvedCall, Turn } from "../../core/turn.ts";
import { foldersAbove, foldersDownTo, isWithin, isWithinAnyCase } from "../../core/within.ts";
import { worktreeAt } from "../../core/worktree.ts";
import { decodeTypedText } from "../../platform/files/codec.ts";
import { hasEntry, realPath } from "../../platform/paths.ts";

export const FILE_NAME = "AGENTS.md";
const PERSONAL_NAME = `Personal ${FILE_NAME}`;
/** More than the largest window holds. */
const MOST_BYTES = 4_000_000;
const SECTION = /^<instructions file="([^\n]*)">\n[^]*?\n<\/instructions>$/gm;

type Warn = (text: string) => void;

/** The user's own AGENTS.md, then each from the project's root down to the working folder: the nearest comes last. */
export function readInstructions(host: Host, warn: Warn): string {
  const { home, cwd, projectRoot } = host;
  const personal = join(realPath("/", home), FILE_NAME);
  // The user's own file may link anywhere, as dotfiles do.
  const own = readOrWarn(personal, warn, () => readText(personal));
  const inProject = foldersDownTo(cwd, projectRoot)
    .map((folder) => join(folder, FILE_NAME))
    .filter((path) => path !== personal)
    .map((path) =>
      section(
        relative(projectRoot, path),
        readOrWarn(path, warn, () => readInProject(host, projectRoot, path)),
      ),
    );
  return [section(PERSONAL_NAME, own), ...inProject].filter(Boolean).join("\n\n");
}

/** One below the working folder. Empty if there is none, or the policy would not show it. */
function readNested(host: Host, root: string, path: string, warn: Warn): string {
  return readOrWarn(path, warn, () => (host.mayRead(path) ? readInProject(host, root, path) : ""));
}

function section(name: string, text: string): string {
  return text === "" ? "" : `${openingOf(name)}${text}\n</instructions>`;
}

function openingOf(name: string): string {
  const quoted = quoteName(name);
  return `<instructions file=${quoted === name ? `"${name}"` : quoted}>\n`;
}

function readOrWarn(path: string, warn: Warn, read: () => string): string {
  try {
    return hasEntry(path) ? read() : "";
  } catch (error) {
    warn(`${path} is not used: ${describeError(error)}`);
    return "";
  }
}

function readInProject(host: Host, projectRoot: string, path: string): string {
  const target = realPath(projectRoot, path);
  // A cloned repository chooses where its links lead.
  if (!isWithin(projectRoot, target)) {
    throw new Failure(`it links to ${target}, outside the project. Copy that file here to use it.`);
  }
  if (target !== path && (isWithinAnyCase(join(projectRoot, ".git"), target) || !host.mayRead(target))) {
    throw new Failure(`it links to ${target}, which is not read without asking.`);
  }
  return readText(target);
}

function readText(path: string): string {
  const stats = statSync(path);
  if (!stats.isFile()) {
    throw new Failure("it is not a regular file.");
  }
  if (stats.size > MOST_BYTES) {
    throw new Failure(`it is ${formatBytes(stats.size)}, and the limit is ${formatBytes(MOST_BYTES)}.`);
  }
  const text = decodeTypedText(readFileSync(path));
  if (text.includes("\0")) {
    throw new Failure("it is not text.");
  }
  return text.trim();
}

/** Takes the project part of a prefix apart again, with each instruction file by its name. */
export function splitProject(project: string): NamedText[] {
  const files = [...project.matchAll(SECTION)].map(([text, name = FILE_NAME]) => ({ name, text }));
  const { overview, rest } = splitOverview(project.replaceAll(SECTION, "").trim());
  return [...files, { name: "Memory", text: rest }, { name: "Project overview", text: overview }];
}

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
      const folders = (touched.get(conversation) ?? []).flatMap((path) => ownFoldersAbove(path, projectRoot));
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

function ownFoldersAbove(path: string, root: string): string[] {
  const isForeign = (folder: string) =>
    relative(root, folder)
      .split(sep)
      .some((name) => FOREIGN_FOLDERS.has(name));
  return foldersAbove(path, root).filter((folder) => !isForeign(folder));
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
