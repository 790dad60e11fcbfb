import { lstatSync, readFileSync, statSync } from "node:fs";
import { dirname, join, relative } from "node:path";
import { Failure, describeError } from "../../core/failure.ts";
import { formatBytes } from "../../core/text.ts";
import { decodeTypedText } from "../../core/typed-text.ts";
import { isWithin, isWithinAnyCase } from "../../core/within.ts";
import { realPath } from "../../os/paths.ts";

export const FILE_NAME = "AGENTS.md";
/** More than the largest window holds. */
const MOST_BYTES = 4_000_000;
const SECTION = /^<instructions file="([^\n]*)">\n[^]*?\n<\/instructions>$/gm;

export interface InstructionFiles {
  cwd: string;
  projectRoot: string;
  /** Whether the policy would show this file without asking. */
  mayRead: (path: string) => boolean;
  warn(text: string): void;
}

/** Every AGENTS.md from the project's root down to the working folder, so that the nearest comes last. */
export function readInstructions(files: InstructionFiles): string {
  const sections = foldersDownTo(files.cwd, files.projectRoot).flatMap((folder) => {
    const path = join(folder, FILE_NAME);
    try {
      const text = hasEntry(path) ? readOne(path, files) : "";
      const name = relative(files.projectRoot, path);
      return text === "" ? [] : [`<instructions file="${name}">\n${text}\n</instructions>`];
    } catch (error) {
      files.warn(`${path} is not used: ${describeError(error)}`);
      return [];
    }
  });
  return sections.join("\n\n");
}

/** Takes the project part of a prefix apart again: the instruction files by name, and what else it holds. */
export function splitInstructions(project: string): {
  files: { name: string; text: string }[];
  rest: string;
} {
  const files = [...project.matchAll(SECTION)].map(([text, name = FILE_NAME]) => ({ name, text }));
  return { files, rest: project.replaceAll(SECTION, "").trim() };
}

/** True for a dangling link too. */
export function hasEntry(path: string): boolean {
  return lstatSync(path, { throwIfNoEntry: false }) !== undefined;
}

function foldersDownTo(folder: string, root: string): string[] {
  const isTop = folder === root || folder === dirname(folder);
  return isTop ? [folder] : [...foldersDownTo(dirname(folder), root), folder];
}

function readOne(path: string, { projectRoot, mayRead }: InstructionFiles): string {
  const target = realPath(projectRoot, path);
  // A cloned repository chooses where its links lead.
  if (!isWithin(projectRoot, target)) {
    throw new Failure(`it links to ${target}, outside the project. Copy that file here to use it.`);
  }
  if (target !== path && (isWithinAnyCase(join(projectRoot, ".git"), target) || !mayRead(target))) {
    throw new Failure(`it links to ${target}, which is not read without asking.`);
  }
  const stats = statSync(target);
  if (!stats.isFile()) {
    throw new Failure("it is not a regular file.");
  }
  if (stats.size > MOST_BYTES) {
    throw new Failure(`it is ${formatBytes(stats.size)}, and the limit is ${formatBytes(MOST_BYTES)}.`);
  }
  const text = decodeTypedText(readFileSync(target));
  if (text.includes("\0")) {
    throw new Failure("it is not text.");
  }
  return text.trim();
}
