import { join } from "node:path";
import { cached, fingerprint } from "../toolchain/cache.ts";
import { compileNative } from "../toolchain/compile.ts";
import type { Target } from "../toolchain/target.ts";

const FOLDER = join(import.meta.dir, "../jobs");
const SOURCES = ["keeper.cpp", "processes.cpp"].map((name) => join(FOLDER, name));

export default async function jobs(target: Target): Promise<string[]> {
  // Loading the C++ library would double the time that each job takes to start.
  const runtime = target === "linux-x64" ? ["-static-libstdc++", "-static-libgcc", "-Wl,--gc-sections"] : [];
  const flags = ["-Wall", "-Wextra", "-fno-exceptions", ...runtime];
  const hash = await fingerprint([...SOURCES, join(FOLDER, "processes.h")], target, ...flags);
  const folder = await cached(`job-keeper-${hash}`, (scratch) => {
    const output = join(scratch, "job-keeper");
    return compileNative({ target, kind: "program", sources: SOURCES, flags, libraries: [], output });
  });
  return [join(folder, "job-keeper")];
}
