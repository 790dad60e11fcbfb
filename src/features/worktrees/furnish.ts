import {
  constants,
  copyFileSync,
  existsSync,
  lstatSync,
  mkdirSync,
  readFileSync,
  statSync,
  symlinkSync,
} from "node:fs";
import { dirname, join, relative } from "node:path";
import { Failure, describeError } from "../../core/failure.ts";
import { isWithin } from "../../core/within.ts";
import type { Worktree } from "../../core/worktree.ts";
import { decodeTypedText } from "../../platform/files/codec.ts";
import { realPath } from "../../platform/paths.ts";
import { linkableFolder } from "../../platform/worktree-folders.ts";
import { git, ignoredAmong, records } from "./git.ts";
import { addIgnoreLine, exactPattern, requireUnlinked } from "./hide.ts";

const INCLUDE_FILE = ".worktreeinclude";
const LARGEST_INCLUDE_FILE = 65_536;
const MOST_COPIES = 10_000;

/** Links ignored folders of the main checkout. Returns the ones linked, and a remark for each other. */
export async function linkFolders(worktree: Worktree, folders: string[], excludeFile: string) {
  const linked: string[] = [];
  const remarks: string[] = [];
  for (const written of new Set(folders)) {
    try {
      linked.push(await linkFolder(worktree, written, excludeFile));
    } catch (error) {
      const name = JSON.stringify(written);
      remarks.push(`worktree.symlinkDirectories: ${name} is not linked: ${describeError(error)}`);
    }
  }
  return { linked, remarks };
}

async function linkFolder({ root, path }: Worktree, written: string, excludeFile: string): Promise<string> {
  const target = linkableFolder(root, written);
  if (target === undefined) {
    throw new Failure("it is no folder of the main checkout.");
  }
  const folder = relative(root, target);
  if ((await ignoredAmong(root, [folder])).length === 0) {
    throw new Failure("git does not ignore it.");
  }
  // A pattern such as `target/` fits a folder, and would leave the link for `git add` to find.
  addIgnoreLine(excludeFile, exactPattern(folder));
  symlinkSync(target, prepare(join(path, folder)));
  return folder;
}

/** Copies the files that `.worktreeinclude` lists and git ignores, apart from those in the `linked` folders. */
export async function copyIncluded({ root, path }: Worktree, linked: string[]): Promise<void> {
  const patterns = readPatterns(join(root, INCLUDE_FILE)).map((pattern) => `--exclude=${pattern}`);
  if (patterns.length === 0) {
    return;
  }
  // A name that ends in a slash is another repository or worktree.
  const listed = records(await git(root, ["ls-files", "-z", "--others", "--ignored", ...patterns])).filter(
    (file) => !file.endsWith("/") && !linked.some((folder) => isWithin(`/${folder}`, `/${file}`)),
  );
  const files = await ignoredAmong(root, listed);
  if (files.length > MOST_COPIES) {
    throw new Failure(
      `${INCLUDE_FILE} lists ${files.length} files, and the limit is ${MOST_COPIES}. Link big folders with worktree.symlinkDirectories.`,
    );
  }
  for (const file of files.filter((name) => !lstatSync(join(path, name), { throwIfNoEntry: false }))) {
    copy(join(root, file), prepare(join(path, file)));
  }
}

function readPatterns(file: string): string[] {
  if (!existsSync(file)) {
    return [];
  }
  const status = statSync(file);
  if (!status.isFile() || status.size > LARGEST_INCLUDE_FILE) {
    throw new Failure(`${file} must be a text file of at most ${LARGEST_INCLUDE_FILE} bytes.`);
  }
  return decodeTypedText(readFileSync(file))
    .split(/[\r\n]+/)
    .map((line) => line.trim().replace(/^\.\//, "/"))
    .filter((line) => line !== "" && !line.startsWith("#"));
}

function prepare(destination: string): string {
  requireUnlinked(destination);
  mkdirSync(dirname(destination), { recursive: true });
  return destination;
}

/** A link stays one, so that what it leads to keeps the rules of its real place. */
function copy(source: string, destination: string): void {
  if (lstatSync(source).isSymbolicLink()) {
    symlinkSync(realPath("/", source), destination);
  } else {
    copyFileSync(source, destination, constants.COPYFILE_EXCL | constants.COPYFILE_FICLONE);
  }
}
