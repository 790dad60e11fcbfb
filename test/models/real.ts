import { existsSync, readdirSync } from "node:fs";
import { join, resolve } from "node:path";
import { cached } from "../../native/toolchain/cache.ts";
import { convertSmolLm } from "./smollm.ts";

/** Raise it when the candidates or the conversion change. */
const REVISION = 1;

/** Best first. One with no `convert` is a ready GGUF in its repository. */
const CANDIDATES = [
  { repository: "unsloth/Qwen3.5-0.8B-GGUF", file: "Qwen3.5-0.8B-Q8_0.gguf" },
  { repository: "Qwen/Qwen3-0.6B-GGUF", file: "Qwen3-0.6B-Q8_0.gguf" },
  { repository: "Qwen/Qwen2.5-0.5B-Instruct-GGUF", file: "qwen2.5-0.5b-instruct-q8_0.gguf" },
  {
    repository: "HuggingFaceTB/SmolLM2-135M-Instruct",
    file: "SmolLM2-135M-Instruct-Q8_0.gguf",
    convert: (read) => convertSmolLm("SmolLM2 135M Instruct", read),
  },
];

/** The path of a small, real instruct model. Only the first call on a machine uses the network. */
export async function realModel(): Promise<string> {
  const chosen = process.env.PLANK_TEST_MODEL;
  if (chosen) {
    if (!existsSync(chosen)) {
      throw new Error(`PLANK_TEST_MODEL names ${chosen}, which does not exist.`);
    }
    return resolve(chosen);
  }
  const folder = await cached(`test-model-${REVISION}`, fetchFirstServed);
  return join(
    folder,
    readdirSync(folder).find((name) => name.endsWith(".gguf")),
  );
}

async function fetchFirstServed(folder: string): Promise<void> {
  for (const { repository, file, convert } of CANDIDATES) {
    console.error(`Fetching the test model from ${repository}`);
    const read = (name) => download(repository, name);
    try {
      await Bun.write(join(folder, file), await (convert ? convert(read) : read(file)));
      return;
    } catch (error) {
      console.error(`  ${error.message}`);
    }
  }
  throw new Error("No test model could be fetched. Set PLANK_TEST_MODEL to the path of an instruct GGUF.");
}

async function download(repository: string, file: string): Promise<Buffer> {
  const endpoint = process.env.HF_ENDPOINT || "https://huggingface.co";
  const response = await fetch(`${endpoint}/${repository}/resolve/main/${file}`);
  if (!response.ok) {
    throw new Error(`${file} is not served (HTTP ${response.status}).`);
  }
  return Buffer.from(await response.arrayBuffer());
}
