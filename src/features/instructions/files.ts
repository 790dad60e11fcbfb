import { lstatSync, readFileSync, statSync } from "node:fs";
import { dirname, join, relative } from "node:path";
import { Failure, describeError } from "../../core/failure.ts";
import { formatBytes, quoteName } from "../../core/text.ts";
import { decodeTypedText } from "../../core/typed-text.ts";
import { isWithin, isWithinAnyCase } from "../../core/within.ts";
import { realPath } from "../../platform/paths.ts";

export const FILE_NAME = "AGENTS.md";
const PERSONAL_NAME = `Personal ${FILE_NAME}`;
/** More than the largest window holds. */
const MOST_BYTES = 4_000_000;
const SECTION = /^<instructions file="([^\n]*)">\n[^]*?\n<\/instructions>$/gm;

export interface InstructionFiles {
  home: string;
  cwd: string;
  projectRoot: string;
  /** Whether the policy would show this file without asking. */
  mayRead: (path: string) => boolean;
  warn(text: string): void;
}

/** The user's own AGENTS.md, then each from the project's root down to the working folder: the nearest comes last. */
export function readInstructions(files: InstructionFiles): string {
  const personal = join(realPath("/", files.home), FILE_NAME);
  const inProject = foldersDownTo(files.cwd, files.projectRoot)
    .map((folder) => join(folder, FILE_NAME))
    .filter((path) => path !== personal);
  return [
    // The user's own file may link anywhere, as dotfiles do.
    section(PERSONAL_NAME, readOrWarn(personal, files, readText)),
    ...inProject.map((path) =>
      section(relative(files.projectRoot, path), readOrWarn(path, files, readInProject)),
    ),
  ]
    .filter(Boolean)
    .join("\n\n");
}

/** One below the working folder. Empty if there is none, or the policy would not show it. */
export function readNested(path: string, files: InstructionFiles): string {
  return readOrWarn(path, files, () => (files.mayRead(path) ? readInProject(path, files) : ""));
}

export function section(name: string, text: string): string {
  return text === "" ? "" : `${openingOf(name)}${text}\n</instructions>`;
}

export function openingOf(name: string): string {
  const quoted = quoteName(name);
  return `<instructions file=${quoted === name ? `"${name}"` : quoted}>\n`;
}

function readOrWarn(path: string, files: InstructionFiles, read: typeof readInProject): string {
  try {
    return hasEntry(path) ? read(path, files) : "";
  } catch (error) {
    files.warn(`${path} is not used: ${describeError(error)}`);
    return "";
  }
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

export function foldersDownTo(folder: string, root: string): string[] {
  const isTop = folder === root || folder === dirname(folder);
  return isTop ? [folder] : [...foldersDownTo(dirname(folder), root), folder];
}

function readInProject(path: string, { projectRoot, mayRead }: InstructionFiles): string {
  const target = realPath(projectRoot, path);
  // A cloned repository chooses where its links lead.
  if (!isWithin(projectRoot, target)) {
    throw new Failure(`it links to ${target}, outside the project. Copy that file here to use it.`);
  }
  if (target !== path && (isWithinAnyCase(join(projectRoot, ".git"), target) || !mayRead(target))) {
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
