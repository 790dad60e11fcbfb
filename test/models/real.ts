import { existsSync, readdirSync } from "node:fs";
import { join, resolve } from "node:path";
import { cached } from "../../native/toolchain/cache.ts";
import { repositoryFiles } from "./checkpoint.ts";
import { convertLlamaLike } from "./llama-like.ts";

/** Raise it when the candidates or the conversion change. */
const REVISION = 1;

/** Best first. One with a `name` is converted from its checkpoint; the others are ready GGUFs. */
const QWEN = [
  { repository: "unsloth/Qwen3.5-0.8B-GGUF", file: "Qwen3.5-0.8B-Q8_0.gguf" },
  { repository: "Qwen/Qwen3-0.6B-GGUF", file: "Qwen3-0.6B-Q8_0.gguf" },
  { repository: "Qwen/Qwen2.5-0.5B-Instruct-GGUF", file: "qwen2.5-0.5b-instruct-q8_0.gguf" },
];
const GRANITE = {
  repository: "ibm-granite/granite-4.0-350m",
  file: "granite-4.0-350m-Q8_0.gguf",
  name: "Granite 4.0 350m",
};
const SMOLLM = {
  repository: "HuggingFaceTB/SmolLM2-135M-Instruct",
  file: "SmolLM2-135M-Instruct-Q8_0.gguf",
  name: "SmolLM2 135M Instruct",
};

/** The path of a small, real instruct model. Only the first call on a machine uses the network. */
export async function realModel(): Promise<string> {
  const chosen = process.env.PLANK_TEST_MODEL;
  if (chosen) {
    if (!existsSync(chosen)) {
      throw new Error(`PLANK_TEST_MODEL names ${chosen}, which does not exist.`);
    }
    return resolve(chosen);
  }
  return firstServed("test-model", [...QWEN, SMOLLM], "PLANK_TEST_MODEL");
}

/** The path of a small model that was trained to call tools. It is too slow for the tests. */
export function agentModel(): Promise<string> {
  return firstServed("agent-model", [GRANITE], "MODEL");
}

async function firstServed(name: string, candidates, variable: string): Promise<string> {
  const folder = await cached(`${name}-${REVISION}`, async (scratch) => {
    for (const candidate of candidates) {
      if (await fetchInto(scratch, candidate)) {
        return;
      }
    }
    throw new Error(`No model could be fetched. Set ${variable} to the path of an instruct GGUF.`);
  });
  return join(
    folder,
    readdirSync(folder).find((file) => file.endsWith(".gguf")),
  );
}

async function fetchInto(folder: string, { repository, file, name }): Promise<boolean> {
  console.error(`Fetching a model from ${repository}`);
  const read = repositoryFiles(repository);
  try {
    await Bun.write(join(folder, file), await (name ? convertLlamaLike(name, read) : read(file)));
    return true;
  } catch (error) {
    console.error(`  ${error.message}`);
    return false;
  }
}
