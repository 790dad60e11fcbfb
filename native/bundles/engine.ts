import { readdirSync } from "node:fs";
import { join } from "node:path";
import { mtmdFolder, mtmdLibrary } from "../mtmd.ts";
import { compileCached } from "../toolchain/compile.ts";
import { llamaIncludes, llamaLibraries, llamaLinkLibraries } from "../toolchain/llama.ts";
import type { Target } from "../toolchain/target.ts";

const SHIM = join(import.meta.dir, "..", "shim");
const ALIGNED_THREAD_VARIABLES = join(import.meta.dir, "..", "toolchain", "thread-variables.cpp");
const FLAGS = ["-Wall", "-Wextra", "-fvisibility=hidden", "-fvisibility-inlines-hidden"];

/** llama.cpp's libraries and our shims over them. */
export default async function engine(target: Target): Promise<string[]> {
  const ending = target === "darwin-arm64" ? "dylib" : "so";
  const aligning = target === "darwin-arm64" ? [ALIGNED_THREAD_VARIABLES] : [];
  const flags = [...FLAGS, ...(await llamaIncludes())];
  const libraries = await llamaLinkLibraries(target);
  const build = { target, kind: "library" as const, flags, libraries };
  const parts = readdirSync(SHIM)
    .filter((file) => file !== "vision.cpp")
    .sort()
    .map((file) => join(SHIM, file));
  const mtmd = await mtmdLibrary(target);
  const vision = {
    ...build,
    sources: [join(SHIM, "vision.cpp"), ...aligning],
    flags: [...flags, "-isystem", await mtmdFolder()],
    libraries: [...libraries, mtmd],
  };
  const shims = await Promise.all([
    compileCached(`libplank.${ending}`, { ...build, sources: [join(SHIM, "shim.cpp"), ...aligning] }, parts),
    compileCached(`libplank-vision.${ending}`, vision, [join(SHIM, "shim.h")]),
  ]);
  return [...(await llamaLibraries(target)), mtmd, ...shims];
}
