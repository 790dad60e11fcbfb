import { mkdirSync, utimesSync } from "node:fs";
import { lstat, readdir, rm } from "node:fs/promises";
import { join } from "node:path";
import { inMainCheckout } from "../../core/worktree.ts";
import { hashOf } from "../../platform/files/entry.ts";
import { realPath } from "../../platform/paths.ts";

const KEPT_MS = 30 * 24 * 60 * 60 * 1000;
const OWN_NAME = /^[0-9a-f]{16}$/;

/** The folder where a root's servers keep their caches. Those of other roots go once they have long been unused. */
export function claimScratch(home: string, root: string): string {
  const parent = join(realPath("/", home), "lsp");
  // Worktrees share the project's folder, so that none is left behind for each.
  const scratch = join(parent, hashOf(Buffer.from(inMainCheckout(root))).slice(0, 16));
  mkdirSync(scratch, { recursive: true });
  utimesSync(scratch, new Date(), new Date());
  // A build folder can hold gigabytes, so nothing waits for this. What it fails to remove is only a cache.
  removeUnused(parent).catch(() => {});
  return scratch;
}

async function removeUnused(parent: string): Promise<void> {
  for (const name of (await readdir(parent)).filter((each) => OWN_NAME.test(each))) {
    const folder = join(parent, name);
    if (Date.now() - (await lstat(folder)).mtimeMs > KEPT_MS) {
      await rm(folder, { recursive: true, force: true });
    }
  }
}
