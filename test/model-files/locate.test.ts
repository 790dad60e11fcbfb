import { afterEach, expect, test } from "bun:test";
import { join } from "node:path";
import { locateModel } from "../../src/features/models/locate.ts";
import { defaultStored } from "../../src/engine/local/models/locate.ts";
import { findProjector } from "../../src/engine/local/models/projector.ts";
import { ModelStore } from "../../src/engine/local/models/store.ts";
import { eventually, workspace } from "../support/plank.ts";
import { mockHub, sendHalf } from "./mock-hub.ts";
import { smallGguf, splitGguf } from "./samples.ts";
import { fillHubCache, sizeAt, stored } from "./store-files.ts";

const model = smallGguf({}, 50_000);
const VARIABLES = ["HF_ENDPOINT", "HF_HUB_CACHE", "HF_TOKEN"];
const original = Object.fromEntries(VARIABLES.map((name) => [name, process.env[name]]));

afterEach(() => {
  for (const name of VARIABLES) {
    delete process.env[name];
    Object.assign(process.env, original[name] === undefined ? {} : { [name]: original[name] });
  }
});

function locator(space, hub) {
  Object.assign(process.env, hub.env, { HF_HUB_CACHE: join(space.root, "cache"), HF_TOKEN: "" });
  const locate = (reference, signal = new AbortController().signal) =>
    locateModel({ ...space, emit: () => {} }, reference, signal);
  return { locate, byDefault: (memory) => defaultStored(new ModelStore(space.home), memory)?.repository };
}

test("a path is taken from the working folder, and a link keeps its name", async () => {
  using space = workspace({ "sub/a.gguf": model });
  using hub = await mockHub({});
  const { locate } = locator(space, hub);
  const path = join(space.cwd, "sub/a.gguf");
  expect(await locate("sub/a.gguf")).toEqual({ path, name: "a", files: [path] });
  const [first, second] = splitGguf(2);
  const snapshot = fillHubCache(space.root, {
    "m-00001-of-00002.gguf": first,
    "m-00002-of-00002.gguf": second,
  });
  expect((await locate(join(snapshot, "m-00001-of-00002.gguf"))).files).toHaveLength(2);
  await expect(locate("~/no-such-model.gguf")).rejects.toThrow(/^\/[^~]*no-such-model.gguf does not exist/);
});

test("the default is the strongest suggested download that fits, and otherwise the newest", async () => {
  using space = workspace();
  using hub = await mockHub({ "m-UD-Q4_K_M.gguf": model });
  const { locate, byDefault } = locator(space, hub);
  const repositories = ["unsloth/Qwen3.8-27B-GGUF", "unsloth/Qwen3.6-35B-A3B-GGUF", "acme/tiny"];
  for (const repository of repositories) {
    await locate(`hf:${repository}`);
  }
  expect([64e9, 16e9].map(byDefault)).toEqual([repositories[0], "acme/tiny"]);
});

test("any whole model is the default, and an interrupted one is not", async () => {
  using space = workspace();
  using hub = await mockHub({ "m-Q8_0.gguf": model }, { script: [sendHalf] });
  const { locate, byDefault } = locator(space, hub);
  const interruption = new AbortController();
  const outcome = locate("hf:acme/tiny", interruption.signal).catch((error) => error);
  await eventually(() => sizeAt(stored(space, "m-Q8_0.gguf.partial")) === model.length / 2);
  interruption.abort();
  expect(await outcome).toBe(interruption.signal.reason);
  expect(byDefault()).toBeUndefined();
  await locate("hf:acme/tiny");
  expect(byDefault()).toBe("acme/tiny");
});

test("a download that is not a GGUF file is refused", async () => {
  using space = workspace();
  using hub = await mockHub({ "m.gguf": Buffer.from("<html></html>") });
  await expect(locator(space, hub).locate("hf:acme/tiny")).rejects.toThrow("it is an HTML page");
});

test.each([
  ["model.gguf", "mmproj-model-f16.gguf", []],
  ["a-Q4_K_M.gguf", "mmproj-F16.gguf", ["a-Q8_0.gguf", "mmproj-F32.gguf", "mtp-a-Q8_0.gguf"]],
  ["Qwen-9B-Q4_K_M.gguf", "mmproj-Qwen-9B-BF16.gguf", ["gemma-Q4_0.gguf", "mmproj-gemma-f16.gguf"]],
  ["o_a-GGUF_a-Q8_0.gguf", "o_a-GGUF_mmproj-model-f16.gguf", ["o_b-GGUF_b.gguf", "o_b-GGUF_mmproj-F16.gguf"]],
  ["UD-Q4_K_XL/a-00001-of-00002.gguf", "mmproj-F16.gguf", ["a-Q2_K.gguf"]],
  ["a.gguf", "a.gguf.mmproj", ["mmproj-F16.gguf"]],
  ["a.gguf", undefined, ["b.gguf", "mmproj-F16.gguf"]],
  ["a.gguf", undefined, ["b.gguf", "mmproj-b-F16.gguf"]],
  ["mine/a.gguf", undefined, ["mmproj-F16.gguf"]],
])("the projector of %s is %s, beside %p", (name, projector, others) => {
  const names = [name, projector ?? name, ...others];
  using space = workspace(Object.fromEntries(names.map((each) => [each, "x"])));
  expect(findProjector(join(space.cwd, name))).toBe(projector && join(space.cwd, projector));
});
