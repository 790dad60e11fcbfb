import { readdirSync } from "node:fs";
import { join } from "node:path";
import { cached, fingerprint } from "./toolchain/cache.ts";
import { compileCached } from "./toolchain/compile.ts";
import { llamaIncludes, llamaLinkLibraries, llamaSource } from "./toolchain/llama.ts";
import type { Target } from "./toolchain/target.ts";

/** Longest first. The helpers, which decode sound and video files, are left out. */
const SOURCES = ["clip.cpp", "mtmd.cpp", "mtmd-image.cpp", "mtmd-audio.cpp"];
/** The arithmetic is ggml's, so a higher level would only lengthen the build. */
const FLAGS = [
  "-O1",
  "-w",
  "-DNDEBUG",
  "-DLLAMA_SHARED",
  "-fvisibility=hidden",
  "-fvisibility-inlines-hidden",
];

/** Nothing shows that the oldest supported macOS has this function, so the library brings its own. */
const OWN_SEEK = `
#ifdef __APPLE__
#include <istream>
template std::istream &std::istream::seekg(std::istream::off_type, std::ios_base::seekdir);
#endif`;

export async function mtmdFolder(): Promise<string> {
  return join(await llamaSource(), "tools", "mtmd");
}

/** llama.cpp's library for images, which is not among the prebuilt ones. */
export async function mtmdLibrary(target: Target): Promise<string> {
  const folder = await mtmdFolder();
  return compileCached(target === "darwin-arm64" ? "libmtmd.dylib" : "libmtmd.so", {
    target,
    kind: "library",
    sources: [...SOURCES.map((name) => join(folder, name)), await encodersAsOneUnit(folder)],
    flags: [...FLAGS, "-I", folder, ...(await llamaIncludes())],
    libraries: (await llamaLinkLibraries(target)).filter((path) => !path.includes("libllama-common")),
  });
}

/** There are dozens of small encoders, and reading their headers once saves most of the build. */
async function encodersAsOneUnit(folder: string): Promise<string> {
  const names = readdirSync(join(folder, "models")).filter((name) => name.endsWith(".cpp"));
  const source = [...names.sort().map((name) => `#include "models/${name}"`), OWN_SEEK].join("\n");
  const unit = await cached(`mtmd-encoders-${await fingerprint([], source)}`, async (scratch) => {
    await Bun.write(join(scratch, "encoders.cpp"), source);
  });
  return join(unit, "encoders.cpp");
}
