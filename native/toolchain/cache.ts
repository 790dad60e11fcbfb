import { existsSync, mkdirSync, mkdtempSync, renameSync, rmSync } from "node:fs";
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
    return folder;
  }
  mkdirSync(cacheRoot, { recursive: true });
  const scratch = mkdtempSync(`${folder}.partial-`);
  try {
    await fill(scratch);
    if (!existsSync(folder)) {
      renameSync(scratch, folder);
    }
  } finally {
    rmSync(scratch, { recursive: true, force: true });
  }
  return folder;
}

/** A short digest of the given files' contents and of anything else that shapes a build. */
export async function fingerprint(files: string[], ...extras: string[]): Promise<string> {
  const hasher = new Bun.CryptoHasher("sha256").update(JSON.stringify(extras));
  for (const file of files) {
    hasher.update(await Bun.file(file).bytes());
  }
  return hasher.digest("hex").slice(0, 16);
}
