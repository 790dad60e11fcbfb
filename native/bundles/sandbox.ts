import { join } from "node:path";
import { compileCached } from "../toolchain/compile.ts";
import type { Target } from "../toolchain/target.ts";

/** It starts before every command and uses only libc, so it should not load the C++ library. */
const FLAGS = ["-Wall", "-Wextra", "-fno-exceptions", "-Wl,--as-needed"];

/** The Landlock launcher. macOS brings its own, `sandbox-exec`. */
export default async function sandbox(target: Target): Promise<string[]> {
  if (target !== "linux-x64") {
    return [];
  }
  const sources = [join(import.meta.dir, "../confine.cpp")];
  return [await compileCached("confine", { target, kind: "program", sources, flags: FLAGS, libraries: [] })];
}
