import { linkSync, mkdirSync, readdirSync, readFileSync } from "node:fs";
import { basename, join } from "node:path";
import { cached, fingerprint } from "./toolchain/cache.ts";
import type { Target } from "./toolchain/target.ts";

/** Each file in `bundles/` exports one of these: the files that are unpacked together at run time. */
type Bundle = (target: Target) => Promise<string[]>;

/** A good ratio at a few seconds for the whole engine; the highest levels take a minute for 5% more. */
const COMPRESSION_LEVEL = 12;

/** The files of every bundle that has any for `target`, by bundle name. */
async function collectBundles(target: Target): Promise<Map<string, string[]>> {
  const folder = join(import.meta.dir, "bundles");
  const bundles = new Map<string, string[]>();
  for (const file of readdirSync(folder).sort()) {
    const module = (await import(join(folder, file))) as { default: Bundle };
    const files = await module.default(target);
    if (files.length > 0) {
      bundles.set(basename(file, ".ts"), files);
    }
  }
  return bundles;
}

/** Lays the bundles out as `assets/NAME-HASH/FILE.zst`, the form that `src/platform/assets.ts` reads. */
export async function stageAssets(target: Target): Promise<string> {
  const packed: string[] = [];
  for (const [name, files] of await collectBundles(target)) {
    packed.push(await pack(name, files));
  }
  const staged = await cached(`assets-${await fingerprint([], ...packed)}`, async (scratch) => {
    for (const folder of packed) {
      const bundle = join(scratch, "assets", basename(folder));
      mkdirSync(bundle, { recursive: true });
      // Linked, so that a change to one small bundle does not store the large ones again.
      for (const file of readdirSync(folder)) {
        linkSync(join(folder, file), join(bundle, file));
      }
    }
  });
  return join(staged, "assets");
}

async function pack(name: string, files: string[]): Promise<string> {
  // Every build and every test run reads them all, and SHA-256 would take half a second.
  const digests = files.map((file) => `${basename(file)} ${Bun.hash(readFileSync(file))}`);
  const hash = await fingerprint([], ...digests);
  return cached(`${name}-${hash}`, async (folder) => {
    for (const file of files) {
      const compressed = await Bun.zstdCompress(await Bun.file(file).bytes(), { level: COMPRESSION_LEVEL });
      await Bun.write(join(folder, `${basename(file)}.zst`), compressed);
    }
  });
}
