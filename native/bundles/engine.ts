import { readdirSync } from "node:fs";
import { join } from "node:path";
import { compileCached } from "../toolchain/compile.ts";
import { llamaIncludes, llamaLibraries, llamaLinkLibraries } from "../toolchain/llama.ts";
import type { Target } from "../toolchain/target.ts";

const SHIM = join(import.meta.dir, "..", "shim");
const FLAGS = ["-Wall", "-Wextra", "-fvisibility=hidden", "-fvisibility-inlines-hidden"];

/** llama.cpp's libraries and our shim over them. */
export default async function engine(target: Target): Promise<string[]> {
  const files = readdirSync(SHIM)
    .sort()
    .map((file) => join(SHIM, file));
  const build = {
    target,
    kind: "library" as const,
    sources: [join(SHIM, "shim.cpp")],
    flags: [...FLAGS, ...(await llamaIncludes())],
    libraries: await llamaLinkLibraries(target),
  };
  const name = target === "darwin-arm64" ? "libplank.dylib" : "libplank.so";
  return [...(await llamaLibraries(target)), await compileCached(name, build, files)];
}
