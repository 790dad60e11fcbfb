import { expect, test } from "bun:test";
import { rmSync } from "node:fs";
import { join } from "node:path";
import { tinyModel } from "../models/tiny.ts";
import { installMetalLike } from "../support/metal-like.ts";
import { runJson, startJson, workspace } from "../support/plank.ts";

const dense = await tinyModel({ kind: "dense", contextLength: 65_536 });
const withHead = await tinyModel({ kind: "hybrid", mtp: true });
const local = (model, ...more) => [
  "-m",
  model,
  "-t",
  "1",
  "-n",
  "8",
  "--temp",
  "0",
  "--no-tools",
  "-sys",
  "Be brief.",
  ...more,
];

const HANG = "Caused GPU Hang Error (00000003:kIOGPUCommandBufferCallbackErrorHang)";
const KEPT = "The conversation is kept, and the next prompt starts the engine again.";

const said = ({ text }) => text.replaceAll(/(checkpoint|rollback) \d/g, "");
const windowOf = ({ events }) => events.findLast(({ type }) => type === "session")?.context_window;
const savedStates = (space) => [...new Bun.Glob("kv/*kv").scanSync(space.home)];

test.each([
  ["while it reads the prefix", dense, 0, HANG],
  ["in a prediction head's context", withHead, 1, HANG],
  ["that the backend returns", dense, 0, "at once"],
])(
  "after a GPU error %s, nothing is saved and the next prompt answers",
  async (_name, model, graphs, cause) => {
    using space = workspace();
    const gpu = await installMetalLike(space);
    gpu.failAfter(graphs, cause);
    await using session = startJson(space, local(model), { env: { PLANK_CACHE_IDLE_SAVE_SEC: "0" } });
    const failed = await session.ask("One");
    expect(failed).toMatchObject({ ends: ["error"], text: "", thinking: "" });
    expect(failed.notices[0]).toContain("on Metal (Test GPU)");
    expect(failed.notices[1]).toStartWith(
      `The engine's backend failed: ${cause === HANG ? `${HANG}. ${KEPT}` : ""}`,
    );
    expect(savedStates(space)).toEqual([]);
    expect(await session.ask("Two")).toMatchObject({
      ends: ["done"],
      usage: [{ reused_tokens: 0, generated_tokens: 8 }],
    });
  },
);

test("an error in mid-reply leaves the earlier states, which give the answer that a fresh read does", async () => {
  using space = workspace();
  const gpu = await installMetalLike(space);
  const args = local(dense, "--no-speculate");
  await using session = startJson(space, args);
  await session.ask("One");
  // A command waits for nothing in the engine, so a second reply shows that the first one's files are finished.
  await session.ask("Two");
  const before = savedStates(space);
  gpu.failAfter(3, HANG);
  expect((await session.ask("Three")).ends).toEqual(["error"]);
  await session.finish();
  expect(savedStates(space)).toEqual(before);
  const again = () => runJson(space, [...args, "--continue"], ["/checkpoint", "Four", "/rollback"]);
  const cached = await again();
  rmSync(join(space.home, "kv"), { recursive: true });
  const fresh = await again();
  expect([cached.usage[0].reused_tokens > 0, fresh.usage[0].reused_tokens]).toEqual([true, 0]);
  expect(cached.usage[0]).toMatchObject({ prompt_tokens: fresh.usage[0].prompt_tokens, generated_tokens: 8 });
  expect(said(cached)).toBe(said(fresh));
});

test("when memory runs out the window is halved, unless the user chose it", async () => {
  using space = workspace();
  await installMetalLike(space);
  const env = { GGML_TEST_GPU_LIMIT: "20e6", PLANK_ENGINE_BATCH: "64" };
  const args = local(dense);
  const shrunk = await runJson(space, args, ["One", "Two"], { env });
  expect(shrunk.ends).toEqual(["error", "done"]);
  expect(shrunk.notices[1]).toMatch(/Insufficient Memory.*window is now 32,768 tokens.*--ctx 32768/);
  expect(windowOf(shrunk)).toBe(32_768);
  const chosen = await runJson(space, [...args, "-c", "64k"], ["One"], { env });
  expect(chosen.notices[1]).toMatch(/Insufficient Memory.*smaller --ctx/);
  expect(windowOf(chosen)).toBe(65_536);
});

test("the GPU maps the file only when it has the whole model", async () => {
  using space = workspace();
  const gpu = await installMetalLike(space);
  const load = async (flags, env = {}) => {
    const { notices, ends } = await runJson(space, local(dense, ...flags), ["Hi"], { env });
    return [ends[0], notices[0].includes("and CPU"), gpu.hasMapped()];
  };
  expect(await load(["--gpu-layers", "3"])).toEqual(["done", false, true]);
  expect(await load(["--gpu-layers", "2"])).toEqual(["done", true, false]);
  expect(await load([], { GGML_TEST_GPU_BYTES: String(768 * 2 ** 20 + 1e6) })).toEqual(["done", true, false]);
});
