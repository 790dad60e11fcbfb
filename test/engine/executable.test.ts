import { describe, expect, test } from "bun:test";
import {
  copyFileSync,
  existsSync,
  mkdirSync,
  readFileSync,
  readdirSync,
  rmSync,
  truncateSync,
} from "node:fs";
import { join } from "node:path";
import { encodeGguf } from "../models/gguf-writer.ts";
import { describeTinyModel, tinyModel } from "../models/tiny.ts";
import { eventually, runJson, runPlank, startJson, workspace } from "../support/plank.ts";
import {
  WARM_ENGINE,
  enginePids,
  engines,
  isRunning,
  promptSuspended,
  sessionLog,
} from "../support/shared-engine.ts";
import { families, familyModel } from "./families.ts";

const dense = await tinyModel({ kind: "dense" });
const hybrid = await tinyModel({ kind: "hybrid", contextLength: 65_536 });
const local = (model, ...more) => ["-m", model, "-t", "1", "-n", "8", "--temp", "0", "--no-tools", ...more];

const errorLines = (stderr) => stderr.trim().split("\n");

describe("a model that cannot be used gets one line", () => {
  const withMetadata = (changes) => {
    const { metadata, tensors } = describeTinyModel({ kind: "dense" });
    return encodeGguf({ ...metadata, ...changes }, tensors);
  };

  test.each([
    ["missing", undefined, /does not exist|no such/i],
    ["not GGUF", "just some text, long enough to be read as a header", /not a GGUF/],
    ["truncated", readFileSync(dense).subarray(0, -1000), /truncated/],
    [
      "of an unknown architecture",
      withMetadata({ "general.architecture": "nosuch" }),
      /Cannot load .*nosuch/,
    ],
    ["with metadata that aborts llama.cpp", withMetadata({ "llama.block_count": 100_000 }), /Cannot load /],
  ])("%s", async (_name, content, message) => {
    using space = workspace(content === undefined ? {} : { "m.gguf": content });
    const { status, stdout, stderr } = await runPlank(space, [...local("m.gguf"), "-p", "hi"]);
    expect([status, stdout]).toEqual([1, ""]);
    expect(errorLines(stderr)).toEqual([expect.stringMatching(message)]);
  });

  test.each([
    ["too large", [], { PLANK_ENGINE_MEMORY_GB: "0.001" }, /needs \d+ MB .* can spare/],
    [
      "on a backend that is not here",
      ["--backend", process.platform === "darwin" ? "vulkan" : "metal"],
      {},
      /no \w+ device/,
    ],
    ["with a missing template", ["--chat-template", "none.jinja"], {}, /chat template .*none\.jinja/],
    ["with a broken template", ["--chat-template", "bad.jinja"], {}, /chat template failed/],
  ])("%s", async (_name, flags, env, message) => {
    using space = workspace({ "bad.jinja": "{% for %}" });
    const { status, stderr } = await runPlank(space, [...local(dense, ...flags), "-p", "hi"], { env });
    expect(status).toBe(1);
    expect(errorLines(stderr)).toEqual([expect.stringMatching(message)]);
  });

  test("none set: headless, the command to run", async () => {
    using space = workspace();
    const { status, stderr } = await runPlank(space, ["-p", "hi"]);
    expect(status).toBe(1);
    expect(errorLines(stderr)).toEqual([expect.stringContaining("plank models pull")]);
  });
});

test.each(["SIGKILL", "SIGABRT"])(
  "the conversation survives an engine that ends by %s mid-reply",
  async (signal) => {
    using space = workspace();
    await using session = startJson(space, local(hybrid));
    const first = await session.ask("Remember this");
    const engine = await promptSuspended(space, [session], "And this");
    process.kill(engine.enginePid, signal);
    engine.resume();
    const crashed = await session.untilEnd();
    const next = await session.ask("Still there?");
    expect(crashed.ends).toEqual(["error"]);
    expect(crashed.notices).toEqual([
      expect.stringMatching(/^The engine (crashed|was killed)[^\n]*conversation is kept[^\n]*$/),
    ]);
    expect(next.ends).toEqual(["done"]);
    expect(next.usage[0].prompt_tokens).toBeGreaterThan(
      first.usage[0].prompt_tokens + "And thisStill there?".length,
    );
  },
);

test("a model that is cut short while mapped is named, and works again once it is back", async () => {
  using space = workspace();
  const path = join(space.root, "m.gguf");
  copyFileSync(dense, path);
  await using session = startJson(space, local(path));
  await session.ask("One");
  truncateSync(path, 20_000);
  expect((await session.ask("Two")).ends).toEqual(["error"]);
  expect((await session.ask("Three")).notices).toEqual([expect.stringContaining("truncated")]);
  rmSync(path);
  copyFileSync(dense, path);
  expect((await session.ask("Four")).ends).toEqual(["done"]);
});

test("an interrupt stops a 30k-token prefill, and the part that was read is kept", async () => {
  using space = workspace();
  await using session = startJson(space, local(hybrid));
  await session.ask("Hello");
  const [engine] = await enginePids(space);
  await session.send({ type: "prompt", text: "word ".repeat(6000) });
  await eventually(() => sessionLog(space).includes("word word"));
  await session.send({ type: "interrupt" });
  const stopped = await session.untilEnd();
  expect(stopped.ends).toEqual(["interrupted"]);
  expect(stopped.usage[0]).toMatchObject({ generated_tokens: 0, prompt_tokens: expect.any(Number) });
  await session.send({ type: "prompt", text: "hi" });
  await eventually(() => sessionLog(space).includes('"hi"'));
  await session.send({ type: "interrupt" });
  const [next] = (await session.untilEnd()).usage;
  expect(next.prompt_tokens).toBeGreaterThan(30_000);
  expect(next.reused_tokens).toBeWithin(stopped.usage[0].reused_tokens, 30_000);
  expect(await enginePids(space)).toEqual([engine]);
});

test("with no time to stay, the engine does not outlive a plank that is killed", async () => {
  using space = workspace();
  await using session = startJson(space, local(dense));
  await session.ask("Hello");
  const [engine] = await enginePids(space);
  expect(isRunning(engine)).toBe(true);
  session.child.kill("SIGKILL");
  await eventually(() => !isRunning(engine));
});

test("the cache is saved after a long idle, so that even a kill costs no prefill", async () => {
  using space = workspace();
  await using session = startJson(space, local(hybrid), { env: { PLANK_CACHE_IDLE_SAVE_SEC: "0.05" } });
  const [first] = (await session.ask("Hello")).usage;
  await eventually(
    () => readdirSync(join(space.home, "kv")).filter((name) => name.endsWith("kv")).length === 2,
  );
  process.kill((await enginePids(space))[0], "SIGKILL");
  session.child.kill("SIGKILL");
  await session.child.exited;
  await eventually(async () => (await engines(space)).length === 0);
  const [resumed] = (await runJson(space, local(hybrid, "--continue"), ["Again"])).usage;
  expect(resumed.reused_tokens).toBe(first.prompt_tokens + first.generated_tokens);
});

describe("a plank with another model", () => {
  /** Memory in which one of these models fits, and two do not. */
  async function roomForOne(space) {
    const env = { PLANK_ENGINE_MEMORY_GB: "0.001" };
    const { stderr } = await runPlank(space, [...local(dense, "-c", "16k"), "-p", "hi"], { env });
    return { PLANK_ENGINE_MEMORY_GB: String((Number(/needs (\d+) MB/.exec(stderr)[1]) * 1.5) / 0.8 / 1000) };
  }

  function otherModel(space) {
    copyFileSync(dense, join(space.root, "other.gguf"));
    return join(space.root, "other.gguf");
  }

  test("loads beside an engine that is in use or idle, and ends an idle one only for its memory", async () => {
    using space = workspace();
    const env = { ...(await roomForOne(space)), ...WARM_ENGINE };
    const roomy = { PLANK_ENGINE_MEMORY_GB: "16", ...WARM_ENGINE };
    const other = otherModel(space);
    const models = async () => (await engines(space)).map(({ model }) => model);
    const ask = async (model, env) =>
      (await runJson(space, local(model, "-c", "16k"), ["Hello"], { env })).ends;
    await using first = startJson(space, local(hybrid, "-c", "4k"), { env: roomy });
    await first.ask("Hello");
    expect(await ask(dense, roomy)).toEqual(["done"]);
    await first.finish();
    expect(await ask(other, roomy)).toEqual(["done"]);
    expect(await models()).toHaveLength(3);
    expect(await ask(other, env)).toEqual(["done"]);
    expect(await models()).toEqual(["other"]);
  });

  test("otherwise names the holder, writes the signal file and exits 75, or waits", async () => {
    using space = workspace();
    const env = await roomForOne(space);
    const signal = join(space.root, "signal");
    const args = local(otherModel(space), "-c", "16k");
    await using first = startJson(space, local(dense, "-c", "16k"), { env: { ...env, ...WARM_ENGINE } });
    await first.ask("Hello");
    const refused = await runPlank(space, [...args, "-p", "hi"], {
      env: { ...env, PLANK_GPU_YIELD_FILE: signal },
    });
    expect(refused.status).toBe(75);
    expect(refused.stderr).toMatch(
      new RegExp(`^plank: GPU not available: held by plank \\(PID ${first.child.pid}\\)`),
    );
    expect(readFileSync(signal, "utf8")).toStartWith("GPU not available: held by plank");
    await using waiting = startJson(space, [...args, "--wait"], { env });
    await waiting.until(({ text }) => text?.includes("Waiting for"));
    await first.finish();
    expect((await waiting.ask("Hello")).ends).toEqual(["done"]);
  });
});

test("the libraries are unpacked once, and nothing is left in the temp folder", async () => {
  using space = workspace();
  const temp = join(space.root, "temp");
  mkdirSync(temp);
  mkdirSync(join(space.home, "native"));
  for (let run = 0; run < 3; run++) {
    expect((await runJson(space, local(dense), ["hi"], { env: { TMPDIR: temp } })).status).toBe(0);
  }
  expect(readdirSync(temp)).toEqual([]);
  expect(readdirSync(join(space.home, "native")).filter((name) => name.startsWith("engine"))).toHaveLength(1);
});

test("a library in the project's folder is never loaded", async () => {
  using space = workspace({ "libstdc++.so.6": "not a library", "libggml-cpu-zen9.so": "nor this" });
  expect((await runJson(space, local(dense), ["Hello"])).ends).toEqual(["done"]);
});

test.each([
  [200, "EOF", (session) => session.child.stdin.end(), 0],
  [5, "Ctrl-C", (session) => session.child.kill("SIGINT"), 130],
  [
    5,
    "an error",
    (session) => session.send({ type: "prompt", text: "/nosuch" }) && session.child.stdin.end(),
    2,
  ],
])(
  "after %d generations, %s gives its exit status and a saved session",
  async (turns, _name, leave, status) => {
    using space = workspace();
    await using session = startJson(space, local(hybrid, "-n", "2", "-sys", "Hi"));
    const usage = [];
    while (usage.length < turns) {
      usage.push(...(await session.ask(`Turn ${usage.length}`)).usage);
    }
    const held = usage.map(({ prompt_tokens, generated_tokens }) => prompt_tokens + generated_tokens);
    const [engine] = await enginePids(space);
    await leave(session);
    expect(await session.child.exited).toBe(status);
    expect(isRunning(engine)).toBe(false);
    expect(usage.map(({ reused_tokens }) => reused_tokens)).toEqual([0, ...held.slice(0, -1)]);
    expect(sessionLog(space).match(/"trace"/g)).toHaveLength(usage.length);
  },
);

test.each(Object.keys(families))("plank's own tools render and make a grammar under %s", async (name) => {
  using space = workspace();
  const model = await familyModel(families[name]);
  const args = ["-m", model, "-t", "1", "-n", "4", "--temp", "0", "--max-steps", "1"];
  const { usage, notices } = await runJson(space, args, ["Hello"]);
  expect(usage[0]?.prompt_tokens, notices.join("\n")).toBeGreaterThan(1000);
});

const softwareVulkan = existsSync("/usr/share/vulkan/icd.d/lvp_icd.x86_64.json");

test.skipIf(!softwareVulkan)(
  "on Vulkan (needs mesa-vulkan-drivers), a hybrid model resumes from its cache",
  async () => {
    using space = workspace();
    // The shader cache outlives the test, since compiling the shaders takes most of its time.
    // Mesa 22's software driver often crashes in its own queue thread unless submissions are serialized.
    const env = {
      GGML_VK_VISIBLE_DEVICES: "0",
      GGML_VK_SERIALIZE_SUBMISSIONS: "1",
      MESA_SHADER_CACHE_DIR: join(hybrid, "../shaders"),
    };
    const args = local(hybrid, "--backend", "vulkan", "-c", "1024", "-sys", "Hi");
    const first = await runJson(space, args, ["One", "/checkpoint", "Two", "/rollback", "Three"], { env });
    const resumed = await runJson(space, [...args, "--continue"], ["Four"], { env });
    const held = ({ prompt_tokens, generated_tokens }) => prompt_tokens + generated_tokens;
    const [one, two, three] = first.usage;
    expect(first.notices[0]).toMatch(/on Vulkan \(llvmpipe[^)]*\)\), 1,024-token/);
    expect([two.reused_tokens, three.reused_tokens]).toEqual([held(one), held(one)]);
    expect(resumed.usage[0].reused_tokens).toBe(held(three));
  },
  400_000,
);
