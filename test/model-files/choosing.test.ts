import { expect, test } from "bun:test";
import { existsSync, mkdirSync, readFileSync, truncateSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { reciter, sayer } from "../models/reciter.ts";
import { eventually, runJson, runPlank, workspace } from "../support/plank.ts";
import { scriptedServer } from "../support/scripted-server.ts";
import { startTerminal } from "../support/terminal.ts";
import { mockHub, sha256 } from "./mock-hub.ts";
import { smallGguf, splitGguf } from "./samples.ts";
import { fillHubCache } from "./store-files.ts";

const MACHINE = { PLANK_ENGINE_MEMORY_GB: "17", PLANK_ENGINE_BACKEND: "cpu", PLANK_ENGINE_THREADS: "1" };
const NINE = "hf:unsloth/Qwen3.5-9B-GGUF:Q4_K_M";
const speaker = readFileSync(await reciter("qwen3.5", [sayer("qwen3.5")("Hello there.")]));
const chat = (architecture) =>
  smallGguf({ "general.architecture": architecture, "tokenizer.chat_template": "{{ messages }}" });

/** Writes a file under the user's home, and returns its path. */
function put(space, name, content) {
  const path = join(space.env.HOME, name);
  mkdirSync(dirname(path), { recursive: true });
  writeFileSync(path, content);
  return path;
}

function putOllama(space, name, bytes, wrap = (manifest) => manifest) {
  const layers = [{ mediaType: "application/vnd.ollama.image.model", digest: `sha256:${sha256(bytes)}` }];
  put(space, `.ollama/models/${name}`, JSON.stringify(wrap({ schemaVersion: 2, layers })));
  return put(space, `.ollama/models/blobs/sha256-${sha256(bytes)}`, bytes);
}

const list = async (space, env = {}) =>
  (await runPlank(space, ["models"], { env: { ...MACHINE, ...env } })).stdout;

test("the list has each program's chat models, and /model shows the same", async () => {
  using space = workspace();
  const [first, second] = splitGguf(2);
  fillHubCache(join(space.env.HOME, ".cache/huggingface/hub"), { "t-Q8_0.gguf": smallGguf() });
  const caches = process.platform === "darwin" ? "Library/Caches" : ".cache";
  const library = "manifests/registry.ollama.ai/library";
  const listed = [
    "hf:Acme/Tiny:Q8_0",
    put(space, `${caches}/llama.cpp/o_r_a-Q4_0.gguf`, smallGguf()),
    put(space, ".lmstudio/models/o/r/b-00001-of-00002.gguf", first),
    putOllama(space, `${library}/qwen3/8b`, chat("qwen3")),
    putOllama(space, "manifests/hf.co/o/r/Q4_0", chat("qwen35")),
    putOllama(space, "manifests-v2/ollama.com/library/gemma4/latest", chat("gemma4"), (manifest) => ({
      manifests: [{ runner: "mlx" }, { ...manifest, runner: "llamacpp" }],
    })),
  ];
  put(space, ".lmstudio/models/o/r/b-00002-of-00002.gguf", second);
  put(space, ".lmstudio/models/o/r/mmproj-F16.gguf", smallGguf({ "general.architecture": "clip" }));
  put(space, ".lmstudio/models/o/r/cut.gguf", smallGguf().subarray(0, -1));
  put(space, ".lmstudio/models/o/r/embed.gguf", smallGguf({ "llama.pooling_type": 1 }));
  put(space, ".lmstudio/models/o/r/\x1b[2J.gguf", smallGguf());
  put(space, `.ollama/models/${library}/broken/latest`, "{");
  putOllama(space, `${library}/gpt-oss/20b`, chat("gptoss"));
  putOllama(space, `${library}/untemplated/latest`, smallGguf());
  const env = { ...MACHINE, OLLAMA_MODELS: join(space.env.HOME, ".ollama/models") };
  const text = await list(space, env);
  expect(text.match(/(?<=^ {4})\S.*/gm).sort()).toEqual(listed.sort());
  expect(text).toMatch(/^ {2}qwen3:8b .* in Ollama$/m);
  expect(text).toContain(`Strongest: ${NINE}  6.6 GB download, about 6 tokens/s`);
  expect(text).toMatch(/Fastest: +hf:unsloth\/Qwen3.5-4B.*\nSpeeds are estimates[^]*--provider openai/);
  using server = scriptedServer([]);
  expect((await runJson(space, server.args, ["/model"], { env })).text).toEndWith(text);
});

test("folders that were moved are followed", async () => {
  using space = workspace();
  const moved = put(space, "disk/o/r/a.gguf", smallGguf());
  put(space, ".lmstudio-home-pointer", `${join(space.env.HOME, "studio")}\n`);
  put(space, "studio/settings.json", JSON.stringify({ downloadsFolder: join(space.env.HOME, "disk") }));
  fillHubCache(join(space.root, "llama"), { "t-Q8_0.gguf": smallGguf() });
  const text = await list(space, { LLAMA_CACHE: join(space.root, "llama") });
  expect(text).toContain(moved);
  expect(text).toContain("hf:Acme/Tiny:Q8_0");
});

test("the first start asks about the model first, and keeps a file once it has loaded", async () => {
  using space = workspace({ Makefile: "" });
  const path = putOllama(space, "manifests/hf.co/o/speaker/Q8_0", speaker);
  await using terminal = startTerminal(space, [], { env: MACHINE });
  expect(await terminal.see("None of these")).not.toContain("AGENTS.md");
  await terminal.answer("hf.co/o/speaker");
  await terminal.see("no AGENTS.md");
  await eventually(() => existsSync(join(space.home, "settings.json")));
  await terminal.answer("no");
  await terminal.send("Hi");
  expect(await terminal.see("Hello there.")).not.toContain("sha256");
  expect(JSON.parse(readFileSync(join(space.home, "settings.json"), "utf8"))).toEqual({
    engine: { model: path },
  });
});

test("a first choice that does not load is not saved after a switch to a server", async () => {
  using space = workspace();
  using server = scriptedServer(() => "From the server.");
  put(space, ".lmstudio/models/o/r/hollow.gguf", smallGguf());
  await using terminal = startTerminal(space, [], { env: MACHINE, columns: 200 });
  await terminal.answer("hollow");
  await terminal.see("Cannot load");
  await terminal.send(`/model openai:m ${server.url}`);
  await terminal.see("Switched to m");
  await terminal.send("Hi");
  await terminal.see("From the server.");
  expect(existsSync(join(space.home, "settings.json"))).toBe(false);
});

test("a file that fits the memory but not the plan is marked, and comes after the downloads", async () => {
  using space = workspace();
  truncateSync(put(space, ".lmstudio/models/o/r/large.gguf", smallGguf()), 14e9);
  truncateSync(put(space, ".lmstudio/models/o/r/small.gguf", smallGguf()), 12e9);
  await using terminal = startTerminal(space, [], { env: MACHINE, columns: 200 });
  const shown = await terminal.see("None of these");
  expect(shown).toMatch(/small.*12.0 GB[^]*Strongest[^]*large.*14.0 GB.*more than this machine can spare/);
  expect(shown).not.toMatch(/small.*can spare/);
});

test("a declined or failed download is asked about again, and a finished one is the default", async () => {
  using space = workspace();
  let refusals = 1;
  const intercept = (_, response) => refusals-- > 0 && response.writeHead(401).end();
  using hub = await mockHub({ "m-Q4_K_M.gguf": speaker }, { intercept });
  const env = { ...MACHINE, ...hub.env };
  await using terminal = startTerminal(space, [], { env, columns: 200 });
  await terminal.answer("none");
  await terminal.see("/model openai:NAME URL");
  expect(hub.requests).toEqual([]);
  await terminal.send("Hi");
  await terminal.answer("strongest");
  await terminal.see(/answered 401.*\n.*asks again/);
  await terminal.send("Hi");
  await terminal.answer("fastest");
  await terminal.see("Hello there.");
  expect(hub.requests.at(-1).path).toStartWith("/unsloth/Qwen3.5-4B-GGUF/");
  expect(existsSync(join(space.home, "settings.json"))).toBe(false);
  hub.requests.length = 0;
  expect((await runPlank(space, ["-p", "Hi"], { env })).stdout).toContain("Hello there.");
  expect(hub.requests).toEqual([]);
});

test("a headless run with no model prints the command, and downloads nothing", async () => {
  using space = workspace();
  using hub = await mockHub({});
  const run = await runPlank(space, ["-p", "Hi"], { env: { ...MACHINE, ...hub.env } });
  expect(run).toMatchObject({ status: 1, stderr: expect.stringContaining(`plank models pull ${NINE}`) });
  expect(hub.requests).toEqual([]);
});

test("a damaged projector beside the model costs only the vision", async () => {
  using space = workspace({ "m.gguf": speaker, "mmproj-F16.gguf": "<html>" });
  const run = await runJson(space, ["-m", "m.gguf"], ["Hi"], { env: MACHINE });
  expect(run.text).toBe("Hello there.");
  expect(run.notices.join("\n")).toMatch(/mmproj-F16.gguf is not a GGUF file.*runs without vision/);
});
