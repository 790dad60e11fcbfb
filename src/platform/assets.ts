import { existsSync, mkdirSync, mkdtempSync, readdirSync, readFileSync } from "node:fs";
import { renameSync, rmSync, writeFileSync } from "node:fs";
import { basename, join } from "node:path";
import { Failure, describeError } from "../core/failure.ts";

let assetFolder = join(import.meta.dir, "assets");

/** Points at staged bundles on disk, for code that runs from source rather than from the executable. */
export function useAssetFolder(folder: string): void {
  assetFolder = folder;
}

/**
 * Returns the folder holding the files of an embedded bundle, unpacking it on first use.
 * The folder is named by its content and lies under plank's home, outside every writable root,
 * so a sandboxed command cannot replace a program that plank will run.
 */
export function unpackBundle(home: string, name: string): string {
  const bundle = readdirSync(assetFolder).find((entry) => entry.replace(/-[0-9a-f]+$/, "") === name);
  if (bundle === undefined) {
    throw new Failure(`This build of plank does not include "${name}".`);
  }
  const source = join(assetFolder, bundle);
  const folder = join(home, "native", bundle);
  try {
    if (!isComplete(source, folder)) {
      unpack(source, folder);
    }
  } catch (error) {
    throw new Failure(`Cannot unpack ${name} into ${folder}: ${describeError(error)}`);
  }
  return folder;
}

function isComplete(source: string, folder: string): boolean {
  return readdirSync(source).every((file) => existsSync(join(folder, basename(file, ".zst"))));
}

/** Each file appears by rename, so a second plank unpacking at the same moment does no harm. */
function unpack(source: string, folder: string): void {
  mkdirSync(folder, { recursive: true, mode: 0o700 });
  const scratch = mkdtempSync(`${folder}.partial-`);
  try {
    for (const file of readdirSync(source)) {
      const name = basename(file, ".zst");
      const content = Bun.zstdDecompressSync(readFileSync(join(source, file)));
      writeFileSync(join(scratch, name), content, { mode: 0o700, flush: true });
      renameSync(join(scratch, name), join(folder, name));
    }
  } finally {
    rmSync(scratch, { recursive: true, force: true });
  }
}
