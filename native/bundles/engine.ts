import { readdirSync } from "node:fs";
import { join } from "node:path";
import { cached, fingerprint } from "../toolchain/cache.ts";
import { compileNative } from "../toolchain/compile.ts";
import { LLAMA_VERSION, llamaIncludes, llamaLibraries, llamaLinkLibraries } from "../toolchain/llama.ts";
import type { Target } from "../toolchain/target.ts";

const SHIM = join(import.meta.dir, "..", "shim");
const FLAGS = ["-Wall", "-Wextra", "-fvisibility=hidden", "-fvisibility-inlines-hidden"];

/** llama.cpp's libraries and our shim over them. */
export default async function engine(target: Target): Promise<string[]> {
  return [...(await llamaLibraries(target)), await buildShim(target)];
}

async function buildShim(target: Target): Promise<string> {
  const name = target === "darwin-arm64" ? "libplank.dylib" : "libplank.so";
  const files = readdirSync(SHIM)
    .sort()
    .map((file) => join(SHIM, file));
  const folder = await cached(
    `shim-${await fingerprint(files, target, LLAMA_VERSION, ...FLAGS)}`,
    async (scratch) => {
      console.error(`Compiling the engine's shim for ${target}`);
      // As one unit, llama.cpp's headers are read once instead of once a file.
      const unit = join(scratch, "shim.cpp");
      const includes = files.filter((file) => file.endsWith(".cpp")).map((file) => `#include "${file}"\n`);
      await Bun.write(unit, includes.join(""));
      await compileNative({
        target,
        kind: "library",
        sources: [unit],
        flags: [...FLAGS, ...(await llamaIncludes())],
        libraries: await llamaLinkLibraries(target),
        output: join(scratch, name),
      });
    },
  );
  return join(folder, name);
}
