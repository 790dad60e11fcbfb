import { cpSync, mkdirSync } from "node:fs";
import { join } from "node:path";
import { cached } from "../../../native/toolchain/cache.ts";
import { llamaSource } from "../../../native/toolchain/llama.ts";
import { embeddingModel } from "../../models/minilm.ts";
import { runPlank } from "../../support/plank.ts";
import { THREADS } from "./measure.ts";
import { SEARCHED_FOLDERS } from "./search-questions.ts";

/** Runs `plank index`, and returns what it printed as JSON. */
export async function index(space, ...args) {
  const { stdout, stderr, status } = await runPlank(space, ["index", "--ui", "json", ...args]);
  if (status !== 0) {
    throw new Error(`plank index ${args.join(" ")}: ${stdout}${stderr}`);
  }
  return JSON.parse(stdout);
}

/**
 * A part of the llama.cpp source, indexed with all-MiniLM-L6-v2. Embedding it takes minutes, so the index stays in
 * the build cache, where a later run embeds only the chunks whose text has changed.
 */
export async function embeddedSource() {
  const source = await llamaSource();
  const folder = await cached(
    `search-bench-${Bun.hash(`${source} ${SEARCHED_FOLDERS.join()}`)}`,
    async (empty) => {
      mkdirSync(join(empty, "home"));
      for (const name of SEARCHED_FOLDERS) {
        cpSync(join(source, name), join(empty, "part", name), { recursive: true });
      }
    },
  );
  const home = join(folder, "home");
  const env = {
    PATH: process.env.PATH,
    HOME: home,
    PLANK_HOME: home,
    PLANK_ENGINE_THREADS: THREADS,
    PLANK_INDEX_EMBEDDING_MODEL: await embeddingModel(),
  };
  const space = { cwd: join(folder, "part"), home, env };
  return { ...space, contents: (await index(space, "build")).contents };
}
