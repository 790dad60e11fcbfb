import { expect, test } from "bun:test";
import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { chooseProjector } from "../../src/engine/local/models/projector.ts";
import { mockHub } from "../model-files/mock-hub.ts";
import { fillHubCache, models, stored } from "../model-files/store-files.ts";
import { tinyProjector } from "../models/tiny-projector.ts";
import { tinyModel } from "../models/tiny.ts";
import { runJson, workspace } from "../support/plank.ts";
import { tiles } from "./pictures.ts";

const model = readFileSync(await tinyModel({ kind: "dense" }));
const projector = readFileSync(await tinyProjector("gemma3"));
const files = {
  "t-Q4_K_M.gguf": model,
  "t-Q8_0.gguf": model,
  "mmproj-F32.gguf": model,
  "mmproj-F16.gguf": projector,
};

test("the projector comes with the model, is used unasked, and goes with it alone", async () => {
  using space = workspace({ "a.png": tiles(64, 64) });
  using hub = await mockHub(files);
  await models(space, hub, ["pull", "hf:acme/tiny:Q8_0"]);
  const args = ["-m", "hf:acme/tiny:Q4_K_M", "-t", "1", "-n", "2", "--max-steps", "1"];
  const look = async (...more) =>
    (await runJson(space, [...args, ...more], ["@a.png"], { env: hub.env })).results[0].text;
  expect(await look()).toBe("[a.png: 64x64 pixels]");
  expect(await look("--mmproj", "none")).toContain("OCR found no text");
  await models(space, hub, ["rm", "hf:acme/tiny:Q4_K_M"]);
  expect(existsSync(stored(space, "t-Q4_K_M.gguf.mmproj"))).toBe(false);
  expect(readFileSync(stored(space, "t-Q8_0.gguf.mmproj")).equals(projector)).toBe(true);
});

test("a projector in the Hugging Face cache is linked with its model", async () => {
  using space = workspace();
  using hub = await mockHub({});
  fillHubCache(join(space.root, "hub"), { "t-Q4_K_M.gguf": model, "mmproj-F16.gguf": projector });
  await models(space, hub, ["pull", "hf:acme/tiny"], { HF_HUB_CACHE: join(space.root, "hub") });
  expect(readFileSync(stored(space, "t-Q4_K_M.gguf.mmproj")).equals(projector)).toBe(true);
  expect(hub.requests).toEqual([]);
});

test.each([
  ["mmproj-F16.gguf", ["mmproj-BF16.gguf", "mmproj-F32.gguf"]],
  ["m.mmproj-Q8_0.gguf", ["m.mmproj-F32.gguf", "m-F16.gguf"]],
  [undefined, ["m-F16.gguf", "mmproj/README.md"]],
])("the projector is %s", (chosen, others) => {
  expect(chooseProjector([...others, ...(chosen ? [chosen] : [])])).toBe(chosen);
});
