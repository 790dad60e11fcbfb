// Ollama keeps a manifest for each name, at HOST/NAMESPACE/MODEL/TAG, and the files in `blobs/` by digest.
import { readFileSync } from "node:fs";
import { homedir } from "node:os";
import { join } from "node:path";
import { z } from "zod";
import { orUndefined } from "../../../core/failure.ts";
import { listFolder } from "../../../platform/paths.ts";
import { CHAT_TEMPLATE, readGgufHeader } from "./gguf-header.ts";

interface OllamaModel {
  name: string;
  path: string;
  projector: string | undefined;
}

/** Ollama publishes these in a layout of its own, which it translates as it loads and llama.cpp refuses. */
const OWN_LAYOUT =
  /^(gemma[34]|gptoss|lfm2|olmo3|mistral3|qwen35|qwen3next|qwen25vl|qwen3vl|deepseekocr|glmocr|glm4moelite|laguna|nemotron_h_|llama4|mllama)/;
const HUB_HOST = /^(hf\.co|huggingface\.co)\//;
const OWN_HOST = /^(registry\.ollama\.ai|ollama\.com)\/(library\/)?/;

const digest = z.string().regex(/^sha256[:-][0-9a-f]{64}$/);
const single = z.object({
  runner: z.string().optional(),
  digest: digest.optional(),
  layers: z.array(z.object({ mediaType: z.string(), digest })).nullish(),
});
/** A name may stand for one manifest for each of Ollama's runners. */
const manifest = single.extend({ manifests: z.array(single).optional() });

/** Those of Ollama's models that llama.cpp can run. */
export function listOllama(): OllamaModel[] {
  const { OLLAMA_MODELS } = process.env;
  const usual = [join(homedir(), ".ollama", "models"), "/usr/share/ollama/.ollama/models"];
  return (OLLAMA_MODELS ? [OLLAMA_MODELS] : usual).flatMap(modelsIn);
}

/** The name and the projector of a blob, which its own file name does not tell. */
export function ollamaModelAt(path: string): OllamaModel | undefined {
  const root = /^(.*)\/blobs\/sha256-[0-9a-f]{64}$/.exec(path)?.[1];
  return root === undefined ? undefined : modelsIn(root).find((model) => model.path === path);
}

function modelsIn(root: string): OllamaModel[] {
  return ["manifests-v2", "manifests"].flatMap((folder) =>
    listFolder(join(root, folder), true)
      .filter((entry) => entry.split("/").length === 4)
      .flatMap((entry) => orUndefined(() => readModel(root, join(root, folder, entry), entry)) ?? []),
  );
}

function readModel(root: string, file: string, entry: string): OllamaModel | undefined {
  const blob = (name: string) => join(root, "blobs", name.replace(":", "-"));
  const read = (path: string) => manifest.parse(JSON.parse(readFileSync(path, "utf8")));
  const named = read(file);
  const chosen = named.manifests?.find(({ runner }) => runner === "llamacpp") ?? named;
  const layers = chosen.layers ?? (chosen.digest === undefined ? [] : read(blob(chosen.digest)).layers);
  const [path, projector] = ["model", "projector"].map((kind) => {
    const layer = layers?.find(({ mediaType }) => mediaType === `application/vnd.ollama.image.${kind}`);
    return layer && blob(layer.digest);
  });
  if (path === undefined) {
    return undefined;
  }
  const { values } = readGgufHeader(path);
  const standard = chosen.runner === "llamacpp" || HUB_HOST.test(entry);
  const loads = standard || !OWN_LAYOUT.test(String(values.get("general.architecture")));
  // Ollama's own templates are in Go's language, so the file must bring one for llama.cpp.
  const name = entry.replace(OWN_HOST, "").replace(/\/([^/]*)$/, ":$1");
  return loads && values.has(CHAT_TEMPLATE) ? { name, path, projector } : undefined;
}
