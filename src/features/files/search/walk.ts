// ripgrep passes over things in silence, and a model takes "nothing" for proof. Its debug log names each of them,
// so a walk goes back for those that the call means, and accounts for the rest.
import { readFileSync, readSync } from "node:fs";
import { join, relative } from "node:path";
import { orUndefined } from "../../../core/failure.ts";
import { listSome } from "../../../core/text.ts";
import type { ToolContext } from "../../../core/tool.ts";
import { shownPath } from "../../../platform/files/change.ts";
import { detectEncoding } from "../../../platform/files/codec.ts";
import { runGit } from "../../../platform/git.ts";
import { fileSize, isFolder, listEntries, listFolder, realPath, withFile } from "../../../platform/paths.ts";
import type { PathPattern } from "./pattern.ts";
import { type Root, type Walk, isInRepository, printableName, ripgrep } from "./ripgrep.ts";

type Reason = "ignored" | "link" | "binary" | "unreadable";

const LOGGED: [Reason, RegExp][] = [
  ["ignored", /^DEBUG\|\S+ ignoring (.+?): Ignore\(IgnoreMatch\(/s],
  ["link", /^DEBUG\|\S+ ignoring (.+?): failed to pass haystack filter.*is_symlink: true/s],
  ["binary", /^DEBUG\|\S+ ignoring (.+?): found binary data/s],
  ["unreadable", /^(\/.*?): (?:IO error for .*: )?[^:]*\(os error \d+\)$/s],
];

/** Tried in turn while the rules hide all of a folder, as a `.gitignore` of `*` in or above it does. */
const RULE_SETS = [[], ["--no-ignore-parent"], ["--no-ignore"]];

const MOST_FOLDER_WALKS = 50;
/** Keeps a command line under the system's limit. */
const FILES_AT_ONCE = 500;
const MOST_SCANNED_FOLDERS = 1000;
const MOST_NAMED = 5;
const MOST_TEXT_BYTES = 20_000_000;
const SNIFFED_BYTES = 4096;

interface Request extends Omit<Walk, "signal" | "files"> {
  pattern: PathPattern | undefined;
}

/** A walk for `glob` or `search`. `take` may get a file twice, and its path may lead through a link. */
export class TreeWalk {
  timedOut = false;
  /** What ripgrep printed that is about no one file. */
  readonly errors: string[] = [];
  remainder = "";
  readonly #request: Request;
  readonly #context: ToolContext;
  readonly #skipped = new Map<string, Reason>();
  readonly #walked = new Set<string>();
  #hasEnough = false;

  constructor(request: Request, context: ToolContext) {
    this.#request = request;
    this.#context = context;
  }

  async run(): Promise<void> {
    const { root } = this.#request;
    if (root.isFolder) {
      await this.#walkFolder(root.path);
    } else {
      this.#noteUnreadable(await this.#ripgrep(root, await flagsToDecode(root.path)));
    }
  }

  fits(path: string): boolean {
    return this.#request.pattern?.fits(this.#namesOf(path)) ?? true;
  }

  /** For a result that is empty: what was left out and could have held the answer. */
  describeSkipped(): string[] {
    const { pattern } = this.#request;
    const relevant = [...this.#skipped]
      // Every project has pictures, so they are named only for a call that asks for particular files.
      .filter(([, reason]) => reason !== "binary" || pattern?.negated === false)
      .map(([path, reason]) => ({ path, reason, isFolder: isFolder(path) }))
      .filter(({ path, isFolder }) => (isFolder ? this.#passesThrough(path) : this.fits(path)));
    const rank = ({ path, isFolder }: Root) => (pattern && !isFolder ? 0 : path.split("/").length);
    const names = relevant
      .sort((left, right) => rank(left) - rank(right) || (left.path < right.path ? -1 : 1))
      .map(
        ({ path, reason, isFolder }) =>
          `${printableName(shownPath(this.#context.cwd, path))}${isFolder ? "/" : ""} (${reason})`,
      );
    return names.length > 0 ? [`[Skipped: ${listSome(names, MOST_NAMED)}]`] : [];
  }

  #passesThrough(folder: string): boolean {
    return this.#request.pattern?.passesThrough(this.#namesOf(folder)) ?? true;
  }

  #namesOf(path: string): string[] {
    return [relative(this.#request.root.path, path), shownPath(this.#context.cwd, path), path];
  }

  async #walkFolder(path: string): Promise<void> {
    this.#walked.add(realPath("/", path));
    const root = { path, isFolder: true };
    let skipped = new Map<string, Reason>();
    let tracked: string[] = [];
    for (const rules of RULE_SETS) {
      skipped = await this.#ripgrep(root, rules);
      const ignoresAny = skipped.values().some((reason) => reason === "ignored");
      tracked = ignoresAny ? await trackedButIgnored(path, this.#context.signal) : [];
      const names = ignoresAny ? listFolder(path).filter((name) => name !== ".git") : [];
      const hidesAll = names.length > 0 && names.every((name) => skipped.get(join(path, name)) === "ignored");
      if (!hidesAll || tracked.length > 0) {
        break;
      }
    }
    this.#addLinkedFolders(path, skipped);
    const files = tracked.filter((file) => this.fits(file) && this.#mayOpen(file, false));
    for (const [entry, reason] of skipped) {
      if (!(await this.#reclaim(entry, reason, files)) && !entry.endsWith("/.git")) {
        this.#skipped.set(entry, reason);
      }
    }
    await this.#walkFiles(files);
  }

  /** The log leaves out links to folders. They are sought level by level, only where the pattern can lead. */
  #addLinkedFolders(top: string, skipped: Map<string, Reason>): void {
    const folders = [top];
    for (const folder of folders.values().take(MOST_SCANNED_FOLDERS)) {
      for (const entry of listEntries(folder)) {
        const path = entry.isFile() ? undefined : join(folder, entry.name);
        if (path === undefined || skipped.has(path) || !this.#passesThrough(path)) {
          continue;
        }
        if (entry.isDirectory()) {
          folders.push(path);
        } else if (isFolder(path)) {
          skipped.set(path, "link");
        }
      }
    }
  }

  /** Walks a skipped folder that the call means after all, or adds such a file to `files`. */
  async #reclaim(path: string, reason: Reason, files: string[]): Promise<boolean> {
    if (reason === "binary" || reason === "unreadable") {
      return reason === "binary" && this.fits(path) && holdsText(path) && files.push(path) > 0;
    }
    const spellsOut = (asFolder: boolean) => this.#request.pattern?.spellsOut(this.#namesOf(path), asFolder);
    if (spellsOut(true) && isFolder(path) && this.#mayOpen(path, true)) {
      const isNew = !this.#walked.has(realPath("/", path)) && this.#walked.size < MOST_FOLDER_WALKS;
      if (isNew) {
        await this.#walkFolder(path);
      }
      return isNew;
    }
    return spellsOut(false) === true && this.#mayOpen(path, true) && !isFolder(path) && files.push(path) > 0;
  }

  /** ripgrep would wait for ever on a FIFO. The gate has not seen where a link leads. */
  #mayOpen(path: string, followsLinks: boolean): boolean {
    const real = orUndefined(() => realPath("/", path));
    return (
      real !== undefined &&
      (fileSize(real) !== undefined || (followsLinks && isFolder(real))) &&
      (real === path || (followsLinks && this.#context.mayRead(real)))
    );
  }

  async #walkFiles(given: string[]): Promise<void> {
    const { root, flags } = this.#request;
    const { usable = [], binary = [] } = Object.groupBy(new Set(given), (path) =>
      flags.includes("--files") || holdsText(path) ? "usable" : "binary",
    );
    usable.forEach((path) => this.#skipped.delete(path));
    binary.forEach((path) => this.#skipped.set(path, "binary"));
    for (let start = 0; start < usable.length; start += FILES_AT_ONCE) {
      this.#noteUnreadable(await this.#ripgrep(root, ["--text"], usable.slice(start, start + FILES_AT_ONCE)));
    }
  }

  #noteUnreadable(skipped: Map<string, Reason>): void {
    skipped.forEach((reason, path) => this.#skipped.set(path, reason));
  }

  async #ripgrep(root: Root, extra: string[], files?: string[]): Promise<Map<string, Reason>> {
    if (this.#hasEnough || this.timedOut) {
      return new Map();
    }
    const end = await ripgrep({
      ...this.#request,
      root,
      files,
      flags: [...this.#request.flags, ...extra, "--debug", "--messages"],
      take: (record) => !(this.#hasEnough = !this.#request.take(record)),
      signal: this.#context.signal,
    });
    this.timedOut = end.timedOut;
    this.remainder = end.remainder;
    this.errors.push(...messagesOf(end.stderr).filter((message) => !/^(?:DEBUG\||\/)/.test(message)));
    return skippedIn(end.stderr);
  }
}

function messagesOf(stderr: string): string[] {
  return `\n${stderr.trimEnd()}`.split("\nrg: ").slice(1);
}

/** Reads what ripgrep logs under `--debug`. */
export function skippedIn(stderr: string): Map<string, Reason> {
  const skipped = new Map<string, Reason>();
  for (const message of messagesOf(stderr)) {
    for (const [reason, pattern] of LOGGED) {
      const path = pattern.exec(message)?.[1];
      if (path !== undefined) {
        skipped.set(path, reason);
        break;
      }
    }
  }
  return skipped;
}

/** To git, an ignore rule does not apply to a file that is tracked. */
export async function trackedButIgnored(folder: string, signal: AbortSignal): Promise<string[]> {
  const flags = ["-z", "--cached", "--ignored", "--exclude-standard"];
  const result = isInRepository(folder)
    ? await runGit(folder, ["ls-files", ...flags], { signal }).catch(() => undefined)
    : undefined;
  const names = result?.status === 0 ? result.stdout.split("\0").slice(0, -1) : [];
  return names.map((name) => join(folder, name));
}

/** ripgrep knows no encoding but by a byte order mark, so it is told the one that `read` would use. */
async function flagsToDecode(path: string): Promise<string[]> {
  const isSmall = (fileSize(path) ?? Infinity) <= MOST_TEXT_BYTES;
  const bytes = isSmall ? orUndefined(() => readFileSync(path)) : undefined;
  const name = (bytes && (await detectEncoding(bytes)))?.codec.name ?? "UTF-8";
  return name.startsWith("UTF-8") ? (holdsText(path) ? ["--text"] : []) : ["--text", `--encoding=${name}`];
}

/** ripgrep takes any file with a NUL for binary, though source code may hold a few. */
function holdsText(path: string): boolean {
  const bytes = Buffer.alloc(SNIFFED_BYTES);
  const length = orUndefined(() => withFile(path, "r", (descriptor) => readSync(descriptor, bytes)));
  const head = bytes.subarray(0, length);
  const isUtf16 = ["fffe", "feff"].includes(head.toString("hex", 0, 2));
  const odd = head.includes(0) && !isUtf16 ? head.toString().match(/[\0-\x08\x0e-\x1a\ufffd]/g) : null;
  return (odd?.length ?? 0) <= Math.max(2, head.length / 100) && (fileSize(path) ?? 0) <= MOST_TEXT_BYTES;
}
