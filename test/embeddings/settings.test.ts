import { readFileSync } from "node:fs";
import { expect, test } from "bun:test";
import { loadSettings } from "../../src/config/layers.ts";
import { embedderFor } from "../../src/features/code-search/embeddings.ts";
import { codeSearchSettings } from "../../src/features/code-search/settings.ts";
import { mockHub } from "../model-files/mock-hub.ts";
import { embeddingModel } from "../models/minilm.ts";
import { runPlank, workspace } from "../support/plank.ts";
import { never, openEmbedder } from "./support.ts";

test.each([false, true])("a project's embedding settings count only when trusted (%p)", async (trusted) => {
  const keys = Object.keys(codeSearchSettings).filter((key) => /embedding|Prefix/.test(key));
  const project = Object.fromEntries(keys.map((key) => [key, "localhost"]));
  using space = workspace({ ".plank/settings.json": JSON.stringify(project) });
  const sources = { home: space.home, projectRoot: space.cwd, environment: {}, flags: {} };
  const loaded = await loadSettings({ ...sources, trust: async () => trusted });
  expect(keys.filter((key) => loaded.settings[key] !== undefined)).toEqual(trusted ? keys : []);
  expect((await embedderFor({ ...space, ...loaded })) !== undefined).toBe(trusted);
});

test("a model on the hub is used once it is pulled, and never taken for the chat model", async () => {
  using space = workspace();
  using hub = await mockHub({ "mini-Q8_0.gguf": readFileSync(await embeddingModel()) });
  await using embedder = await openEmbedder(space, { "index.embeddingModel": "hf:acme/mini" });
  await expect(embedder.embed(["a"], "query", never)).rejects.toThrow("plank models pull hf:acme/mini");

  const pull = await runPlank(space, ["models", "pull", "hf:acme/mini"], { env: hub.env });
  expect(pull.stderr).toContain("set index.embeddingModel to hf:acme/mini:Q8_0");
  expect((await embedder.embed(["a"], "query", never))[0]).toHaveLength(384);
  expect((await runPlank(space, ["-p", "hello"], { env: hub.env })).stderr).toContain("No model is set.");
});
