import { basename, dirname, join } from "node:path";
import type { Configured } from "../../config/configured.ts";
import type { Embedder } from "../../core/embedder.ts";
import { Failure } from "../../core/failure.ts";
import { realPath } from "../../platform/paths.ts";

const IDLE_MS = 120_000;

/** The embedder that the settings name. A fault in them is reported by `embed`, and nothing is ever downloaded. */
export async function embedderFor(configured: Configured): Promise<Embedder | undefined> {
  const { settings } = configured;
  const url = settings["index.embeddingUrl"];
  const model = settings["index.embeddingModel"];
  const prefixes = {
    query: settings["index.queryPrefix"] ?? "",
    document: settings["index.documentPrefix"] ?? "",
  };
  if (url !== undefined) {
    return withPrefixes(await hostedEmbedder(configured, url), prefixes);
  }
  return model === undefined ? undefined : withPrefixes(await localEmbedder(configured, model), prefixes);
}

function withPrefixes(embedder: Embedder, prefixes: { query: string; document: string }): Embedder {
  return {
    name: embedder.name,
    // Queries are not stored, so a change of their prefix leaves an index valid.
    get identity() {
      return JSON.stringify([embedder.identity, prefixes.document]);
    },
    embed: (texts, purpose, signal) =>
      embedder.embed(
        texts.map((text) => prefixes[purpose] + text),
        purpose,
        signal,
      ),
    close: () => embedder.close(),
  };
}

async function hostedEmbedder(
  { settings, emit, keylessAddresses, firstAddress }: Configured,
  url: string,
): Promise<Embedder> {
  const { HostedEmbedder } = await import("../../engine/hosted/embedder.ts");
  const hasKey =
    settings["provider.name"] === "openai" && !keylessAddresses?.has(settings["provider.baseUrl"]);
  return new HostedEmbedder({
    url,
    model: settings["index.embeddingServerModel"],
    chatUrl: hasKey ? settings["provider.baseUrl"] : undefined,
    headers: hasKey ? { values: settings["provider.headers"], address: firstAddress } : undefined,
    retries: settings["provider.retries"],
    timeoutSeconds: settings["provider.timeoutSec"],
    environment: process.env,
    emit,
  });
}

async function localEmbedder({ settings, home, cwd }: Configured, model: string): Promise<Embedder> {
  const { LocalEmbedder } = await import("../../engine/local/embed/embedder.ts");
  const { fingerprint } = await import("../../engine/local/embed/model-file.ts");
  const common = { home, threads: settings["engine.threads"], idleMs: IDLE_MS };
  if (model.startsWith("hf:")) {
    const locate = (signal: AbortSignal) => findPulled(home, model, signal);
    return new LocalEmbedder({ ...common, name: model, identify: () => model, locate });
  }
  // A link at the end is kept: in the Hugging Face cache only the link has the model's name.
  const path = join(realPath(cwd, dirname(model)), basename(model));
  return new LocalEmbedder({
    ...common,
    name: basename(path, ".gguf"),
    identify: () => fingerprint(path) ?? path,
    locate: async () => path,
  });
}

async function findPulled(home: string, name: string, signal: AbortSignal): Promise<string> {
  const { findOnThisMachine } = await import("../../engine/local/models/obtain.ts");
  const { parseReference } = await import("../../engine/local/models/reference.ts");
  const { ModelStore } = await import("../../engine/local/models/store.ts");
  const store = new ModelStore(home);
  const model = await findOnThisMachine(parseReference(name), { store, signal, emit: () => {} });
  if (model === undefined) {
    throw new Failure(
      `The embedding model is not on this machine. Download it with: plank models pull ${name}`,
    );
  }
  return store.pathOf(model, model.files[0]);
}
