import { expect, test } from "bun:test";
import { mkdirSync, readFileSync, realpathSync, rmSync, truncateSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { executable, eventually, workspace } from "../support/plank.ts";
import { mockHub, sendHalf } from "./mock-hub.ts";
import { smallGguf, splitGguf } from "./samples.ts";
import { fillHubCache, models, sizeAt, storeContents, stored } from "./store-files.ts";

const files = { "t-Q4_K_M.gguf": smallGguf(), "t-Q8_0.gguf": smallGguf({}, 64) };
const [first, second] = splitGguf(2);
const parts = { "Q4/m-00001-of-00002.gguf": first, "Q4/m-00002-of-00002.gguf": second };

test("list and rm touch only what plank wrote", async () => {
  using space = workspace();
  using hub = await mockHub(files);
  await models(space, hub, ["pull", "acme/tiny"]);
  await models(space, hub, ["pull", "acme/tiny:Q8_0"]);
  writeFileSync(stored(space, "mine.gguf"), smallGguf());
  const listed = (await models(space, hub, ["list"])).stdout;
  expect(listed.match(/^hf:\S+/gm)).toEqual(["hf:acme/tiny:Q8_0", "hf:acme/tiny:Q4_K_M"]);
  expect((await models(space, hub, ["rm", "acme/tiny"])).stderr).toContain("Say which to remove");
  expect((await models(space, hub, ["rm", "acme/tiny:mine.gguf"])).stderr).toContain("is not downloaded");
  expect((await models(space, hub, ["rm", "hf:acme/tiny:Q8_0"])).stdout).toBe("Removed hf:acme/tiny:Q8_0.\n");
  await models(space, hub, ["rm", "acme/tiny"]);
  expect(storeContents(space)).toEqual(["acme", "acme/tiny", "acme/tiny/mine.gguf"]);
  expect((await models(space, hub, [])).stdout).toStartWith("No models are downloaded.");
});

test("someone else's file is never replaced", async () => {
  using space = workspace();
  using hub = await mockHub(files);
  mkdirSync(stored(space, ""), { recursive: true });
  writeFileSync(stored(space, "t-Q4_K_M.gguf"), "mine");
  expect((await models(space, hub, ["pull", "acme/tiny"])).stderr).toContain("is in the way");
  expect(readFileSync(stored(space, "t-Q4_K_M.gguf"), "utf8")).toBe("mine");
});

test("a record that points outside its folder deletes nothing", async () => {
  using space = workspace();
  using hub = await mockHub(files);
  await models(space, hub, ["pull", "acme/tiny"]);
  space.settings({});
  const path = stored(space, "t-Q4_K_M.gguf.plank.json");
  const record = JSON.parse(readFileSync(path, "utf8"));
  record.files.push({ name: "../../../settings.json", size: 2 });
  writeFileSync(path, JSON.stringify(record));
  expect((await models(space, hub, ["rm", "acme/tiny"])).status).toBe(1);
  expect(sizeAt(join(space.home, "settings.json"))).toBe(2);
});

test("only the part that was cut short is fetched again", async () => {
  using space = workspace();
  using hub = await mockHub(parts);
  await models(space, hub, ["pull", "acme/tiny"]);
  truncateSync(stored(space, "Q4/m-00002-of-00002.gguf"), 10);
  expect((await models(space, hub, ["pull", "acme/tiny"])).status).toBe(0);
  expect(hub.downloads.slice(2).map(({ name }) => name)).toEqual(["Q4/m-00002-of-00002.gguf"]);
});

test.each([
  ["HF_HUB_CACHE", "cache", "cache"],
  ["HF_HOME", "hf", "hf/hub"],
  ["HOME", "user", "user/.cache/huggingface/hub"],
])(
  "the Hugging Face cache under %s is used in place, offline, and outlives rm",
  async (variable, value, cache) => {
    using space = workspace();
    using hub = await mockHub({});
    const env = { [variable]: join(space.root, value) };
    const snapshot = fillHubCache(join(space.root, cache), parts);
    const run = await models(space, hub, ["pull", "acme/tiny"], env);
    expect(realpathSync(run.stdout.trim())).toBe(realpathSync(join(snapshot, "Q4/m-00001-of-00002.gguf")));
    expect(hub.requests).toEqual([]);
    expect((await models(space, hub, [], env)).stdout).toContain("in the Hugging Face cache");
    await models(space, hub, ["rm", "acme/tiny"], env);
    expect(storeContents(space)).toEqual([]);
    expect(readFileSync(join(snapshot, "Q4/m-00002-of-00002.gguf"))).toEqual(second);
  },
);

test("a part in the Hugging Face cache is not fetched until the cache loses it", async () => {
  using space = workspace();
  using hub = await mockHub(parts);
  const env = { HF_HUB_CACHE: join(space.root, "cache") };
  fillHubCache(env.HF_HUB_CACHE, { "Q4/m-00001-of-00002.gguf": first });
  expect((await models(space, hub, ["pull", "acme/tiny"], env)).status).toBe(0);
  rmSync(env.HF_HUB_CACHE, { recursive: true });
  expect((await models(space, hub, ["pull", "acme/tiny"], env)).status).toBe(0);
  expect(hub.downloads.map(({ name }) => name)).toEqual(Object.keys(parts).toReversed());
});

test("pull with no name takes the model for this machine", async () => {
  using space = workspace();
  using hub = await mockHub({ "m-Q4_K_M.gguf": smallGguf() });
  space.settings({ engine: { memoryGb: 16, backend: "cpu" } });
  expect((await models(space, hub, ["pull"])).stderr).toEndWith(
    "plank -m hf:unsloth/Qwen3.5-9B-GGUF:Q4_K_M\n",
  );
});

test.each(["frob", "rm", "list x", "pull a/b c/d", "pull ../x", "rm a/b:../c"])(
  "models %s is bad usage",
  async (words) => {
    using space = workspace();
    using hub = await mockHub({});
    expect((await models(space, hub, words.split(" "))).status).toBe(2);
  },
);

test("on a terminal there is a bar, and Ctrl-C keeps the partial file", async () => {
  using space = workspace();
  const model = smallGguf({}, 200_000);
  using hub = await mockHub({ "t-Q4_K_M.gguf": model }, { script: [sendHalf] });
  let screen = "";
  const child = Bun.spawn([executable, "models", "pull", "acme/tiny"], {
    env: { ...space.env, ...hub.env, TERM: "xterm-256color" },
    terminal: { cols: 80, rows: 24, data: (_, bytes) => (screen += Buffer.from(bytes).toString()) },
  });
  const partial = stored(space, "t-Q4_K_M.gguf.partial");
  await eventually(() => /━.* of 800 kB/.test(screen) && sizeAt(partial) === model.length / 2);
  child.terminal.write("\x03");
  expect(await child.exited).toBe(130);
  await eventually(() => screen.includes("Run the same command to resume."));
  child.terminal.close();
  expect(screen.lastIndexOf("\x1b[?25h")).toBeGreaterThan(screen.lastIndexOf("\x1b[?25l"));
  expect(sizeAt(partial)).toBe(model.length / 2);
});
