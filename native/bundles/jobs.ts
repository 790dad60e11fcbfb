import { readdirSync } from "node:fs";
import { join } from "node:path";
import { compileCached } from "../toolchain/compile.ts";
import type { Target } from "../toolchain/target.ts";

const FOLDER = join(import.meta.dir, "../jobs");

export default async function jobs(target: Target): Promise<string[]> {
  const files = readdirSync(FOLDER)
    .sort()
    .map((name) => join(FOLDER, name));
  const sources = files.filter((file) => file.endsWith(".cpp"));
  return [
    await compileCached(
      "job-keeper",
      { target, kind: "program", sources, flags: ["-Wall", "-Wextra"], libraries: [] },
      files,
    ),
  ];
}
