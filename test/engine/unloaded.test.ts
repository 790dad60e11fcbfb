import { expect, test } from "bun:test";
import { copyFileSync, existsSync, readdirSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { compileNative } from "../../native/toolchain/compile.ts";
import { hostTarget } from "../../native/toolchain/target.ts";
import { IdleWork } from "../../src/app/idle.ts";
import { LocalEngine } from "../../src/engine/local/engine.ts";
import { modelsFeature } from "../../src/features/models/feature.ts";
import { unpackBundle } from "../../src/platform/assets.ts";
import { tinyModel } from "../models/tiny.ts";
import { request, user } from "../support/engine.ts";
import { executable, runJson, runPlank, workspace } from "../support/plank.ts";

const dense = await tinyModel({ kind: "dense" });
const local = (...more) => ["-m", dense, "-t", "1", "-n", "8", "--temp", "0", "--no-tools", ...more];

test("the CPU backend rescues a GPU backend that crashes as it loads", async () => {
  using space = workspace({
    "crash.cpp": "#include <stdlib.h>\n__attribute__((constructor)) static void start() { abort(); }\n",
  });
  const name = process.platform === "darwin" ? "libggml-metal.so" : "libggml-vulkan.so";
  const output = join(unpackBundle(space.home, "engine"), name);
  rmSync(output);
  const sources = [join(space.cwd, "crash.cpp")];
  await compileNative({ target: hostTarget(), kind: "library", sources, flags: [], libraries: [], output });
  const crashed = await runPlank(space, [...local(), "-p", "hi"]);
  expect([crashed.status, crashed.stderr]).toEqual([1, expect.stringContaining("--backend cpu")]);
  expect((await runJson(space, local("--backend", "cpu"), ["hi"])).ends).toEqual(["done"]);
  expect((await runJson(space, local("--gpu-layers", "0"), ["hi"])).ends).toEqual(["done"]);
});

test("idle work neither loads a model nor goes on without one", async () => {
  const prepared = [];
  const engine = new LocalEngine({ home: "", wait: false, emit() {}, prepare: () => prepared.push(1) });
  const idle = new AbortController();
  const generation = { request: request([user("Hello")]), emit() {}, signal: idle.signal };
  expect(await engine.weigh(generation, ["A"])).toBeUndefined();
  const host = {
    commandLine: { has: () => false },
    settings: {},
    engines: { engine },
    conversation() {},
    request: () => generation.request,
  };
  const worked = [];
  const work = (name) => ({ idle: async () => void worked.push(name) });
  new IdleWork(
    [work("earlier"), ...modelsFeature(host).engine, work("later")],
    () => async () => {},
    (error) => worked.push(error),
  ).start();
  await new Promise(setImmediate);
  expect([worked, prepared]).toEqual([["earlier"], []]);
});

test("/model is no GPU yield, and coming back to a model reads nothing twice", async () => {
  using space = workspace();
  const other = join(space.root, "other.gguf");
  copyFileSync(dense, other);
  const { usage } = await runJson(space, local(), ["One", `/model ${other}`, `/model ${dense}`, "Two"]);
  expect(usage[1].reused_tokens).toBe(usage[0].prompt_tokens + usage[0].generated_tokens);
  expect(existsSync(join(space.home, "gpu-yield.log"))).toBe(false);
});

test("with no room for the cache, plank says so once, answers, and leaves no part of a file", async () => {
  using space = workspace();
  unpackBundle(space.home, "engine");
  writeFileSync(join(space.root, "limited"), 'ulimit -f 100 && exec "$@"');
  const command = [
    "sh",
    join(space.root, "limited"),
    executable,
    ...local("--no-session", "--ui", "console"),
  ];
  const child = Bun.spawn(command, {
    cwd: space.cwd,
    env: space.env,
    stdin: Buffer.from("hi"),
    stderr: "pipe",
  });
  const [status, stderr] = await Promise.all([child.exited, child.stderr.text()]);
  expect(stderr.match(/The KV cache was not saved in .*: File too large/g), stderr).toHaveLength(1);
  expect(status).toBe(0);
  expect(readdirSync(join(space.home, "kv"))).toEqual([]);
});
