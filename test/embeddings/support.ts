import { embedderFor } from "../../src/features/code-search/embeddings.ts";
import { defaultSettings } from "../../src/config/schema.ts";
import { executable } from "../support/plank.ts";

export const never = new AbortController().signal;

/** The embedder that plank would use in `space` with these settings. An `await using` block closes it. */
export async function openEmbedder(space, settings) {
  // The engine's process is another run of whatever is running, which here is Bun.
  process.execPath = executable;
  const embedder = await embedderFor({
    home: space.home,
    cwd: space.cwd,
    emit: () => {},
    settings: { ...defaultSettings(), "engine.threads": 1, ...settings },
  });
  return Object.assign(embedder, { [Symbol.asyncDispose]: () => embedder.close() });
}

export function dot(left, right) {
  return left.reduce((sum, value, index) => sum + value * right[index], 0);
}
