import { mkdtempSync, rmSync } from "node:fs";
import { availableParallelism } from "node:os";
import { basename, join } from "node:path";
import { runCommand } from "./command.ts";

/** Compiles each source with `compiler`, on every core, and hands the objects to `link` before removing them. */
export async function withObjects(
  { sources, output }: { sources: string[]; output: string },
  compiler: [string, ...string[]],
  link: (objects: string[], scratch: string) => Promise<unknown>,
): Promise<void> {
  const scratch = mkdtempSync(`${output}.objects-`);
  const jobs = sources.map((source, index) => ({
    source,
    object: join(scratch, `${index}-${basename(source)}.o`),
  }));
  const waiting = jobs.values();
  const work = async () => {
    for (const { source, object } of waiting) {
      await runCommand([...compiler, "-c", source, "-o", object]);
    }
  };
  try {
    await Promise.all(Array.from({ length: availableParallelism() }, work));
    await link(
      jobs.map(({ object }) => object),
      scratch,
    );
  } finally {
    rmSync(scratch, { recursive: true });
  }
}
