import { readdirSync } from "node:fs";
import { join } from "node:path";
import { cached, fingerprint } from "../toolchain/cache.ts";
import { compileNative } from "../toolchain/compile.ts";
import type { Target } from "../toolchain/target.ts";

const FOLDER = join(import.meta.dir, "../jobs");

export default async function jobs(target: Target): Promise<string[]> {
  const files = readdirSync(FOLDER)
    .sort()
    .map((name) => join(FOLDER, name));
  const sources = files.filter((file) => file.endsWith(".cpp"));
  const flags = ["-Wall", "-Wextra"];
  const folder = await cached(`job-keeper-${await fingerprint(files, target, ...flags)}`, (scratch) => {
    const output = join(scratch, "job-keeper");
    return compileNative({ target, kind: "program", sources, flags, libraries: [], output });
  });
  return [join(folder, "job-keeper")];
}
