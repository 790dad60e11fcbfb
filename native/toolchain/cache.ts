import {
  existsSync,
  mkdirSync,
  mkdtempSync,
  readdirSync,
  renameSync,
  rmSync,
  statSync,
  utimesSync,
} from "node:fs";
import { homedir } from "node:os";
import { join } from "node:path";

export const cacheRoot =
  process.env.PLANK_BUILD_CACHE ??
  join(process.env.XDG_CACHE_HOME || join(homedir(), ".cache"), "plank-ts-build");

/**
 * Returns the cache folder `name`, calling `fill` first if it is missing.
 * The folder appears by rename, so an interrupted or concurrent build never sees half of one.
 */
export async function cached(name: string, fill: (folder: string) => Promise<void>): Promise<string> {
  const folder = join(cacheRoot, name);
  if (existsSync(folder)) {
    markUsed(folder);
    return folder;
  }
  mkdirSync(cacheRoot, { recursive: true });
  const scratch = mkdtempSync(`${folder}.partial-`);
  try {
    await fill(scratch);
    publish(scratch, folder);
  } finally {
    rmSync(scratch, { recursive: true, force: true });
  }
  return folder;
}

function publish(scratch: string, folder: string): void {
  try {
    renameSync(scratch, folder);
  } catch (error) {
    // Another build may have finished the same folder first.
    if (!existsSync(folder)) {
      throw error;
    }
  }
}

function markUsed(folder: string): void {
  try {
    utimesSync(folder, new Date(), new Date());
  } catch {
    // A read-only cache still serves.
  }
}

const KEPT_MILLISECONDS = 7 * 24 * 60 * 60 * 1000;

/** Removes what was built from some content, or left half made, and has not been used for a week. */
export function pruneCache(root = cacheRoot): void {
  for (const name of readdirSync(root).filter((entry) => /(-[0-9a-f]{16}|\.partial-\w{6})$/.test(entry))) {
    const folder = join(root, name);
    const used = statSync(folder, { throwIfNoEntry: false })?.mtimeMs;
    if (used !== undefined && Date.now() - used > KEPT_MILLISECONDS) {
      // Moved aside first, so that an interrupted removal leaves nothing that looks complete.
      const doomed = `${folder}.partial-pruned`;
      renameSync(folder, doomed);
      rmSync(doomed, { recursive: true, force: true });
    }
  }
}

/** A short digest of the given files' contents and of anything else that shapes a build. */
export async function fingerprint(files: string[], ...extras: string[]): Promise<string> {
  const hasher = new Bun.CryptoHasher("sha256").update(JSON.stringify(extras));
  for (const file of files) {
    hasher.update(await Bun.file(file).bytes());
  }
  return hasher.digest("hex").slice(0, 16);
}
