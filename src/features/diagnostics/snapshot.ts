import { type Dirent, statSync } from "node:fs";
import { join } from "node:path";
import { setImmediate } from "node:timers/promises";
import { stampOf } from "../../platform/files/entry.ts";
import { listEntries } from "../../platform/paths.ts";
import { FILE_CHANGE, type FileChange } from "./protocol.ts";

const UNREAD = /^(\.git|\.hg|\.jj|\.plank|__pycache__)$|\.log$/;
const YIELD_EVERY_MS = 20;

/** A stamp for each file, by path. Ignored files are among them, since generated code is imported too. */
export interface Snapshot {
  files: Map<string, string>;
  /** Stands for the installed packages, which are too many to follow file by file, and for the folder itself. */
  packages: string;
}

/** Looking afresh, unlike watching, cannot miss a change or hear of it late, whoever made it. */
export async function takeSnapshot(root: string, signal: AbortSignal): Promise<Snapshot> {
  const files = new Map<string, string>();
  const packages = [String(statSync(root, { throwIfNoEntry: false })?.ino)];
  const folders = [root];
  let yielded = performance.now();
  for (const folder of folders) {
    const entries = list(folder);
    const installed = folder === root ? undefined : packagesIn(folder, entries);
    packages.push(...(installed ?? []).map((path) => `${path} ${stampOf(path)}`));
    for (const entry of installed === undefined ? entries : []) {
      const path = join(folder, entry.name);
      if (entry.isDirectory()) {
        folders.push(path);
      } else {
        files.set(path, stampOf(path));
      }
      if (performance.now() - yielded > YIELD_EVERY_MS) {
        await setImmediate();
        signal.throwIfAborted();
        yielded = performance.now();
      }
    }
  }
  return { files, packages: packages.sort().join("\n") };
}

export function changesBetween(before: Snapshot, after: Snapshot): Map<string, FileChange> {
  const changes = new Map<string, FileChange>();
  for (const [path, stamp] of after.files) {
    if (before.files.get(path) !== stamp) {
      changes.set(path, before.files.has(path) ? FILE_CHANGE.changed : FILE_CHANGE.created);
    }
  }
  for (const path of before.files.keys()) {
    if (!after.files.has(path)) {
      changes.set(path, FILE_CHANGE.deleted);
    }
  }
  return changes;
}

/** For a folder that is not to be walked: the paths whose stamps change when a package does. */
function packagesIn(folder: string, entries: Dirent[]): string[] | undefined {
  const holds = (name: string) => entries.some((entry) => entry.name === name);
  const inside = (parent: string) => list(parent).map(({ name }) => join(parent, name));
  if (folder.endsWith("/node_modules")) {
    // The hidden entries are caches, which change at every run of a tool.
    return entries.flatMap(({ name }) => (name.startsWith(".") ? [] : [join(folder, name)]));
  }
  if (holds("pyvenv.cfg")) {
    return inside(join(folder, "lib")).map((python) => join(python, "site-packages"));
  }
  return holds("CACHEDIR.TAG") ? [] : undefined;
}

function list(folder: string): Dirent[] {
  return listEntries(folder).filter(({ name }) => !UNREAD.test(name));
}
