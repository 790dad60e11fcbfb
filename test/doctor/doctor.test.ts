import { expect, test } from "bun:test";
import { mkdirSync, readdirSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { compileNative } from "../../native/toolchain/compile.ts";
import { hostTarget } from "../../native/toolchain/target.ts";
import { sampleModel } from "../../src/engine/local/self-test/sample-model.ts";
import { unpackBundle } from "../../src/platform/assets.ts";
import { tinyModel } from "../models/tiny.ts";
import { installMetalLike } from "../support/metal-like.ts";
import { runJson, runPlank, workspace } from "../support/plank.ts";
import { scriptedServer } from "../support/scripted-server.ts";

const onMac = process.platform === "darwin";
const GPU = onMac ? "Metal" : "Vulkan";
const SHIM = onMac ? "libplank.dylib" : "libplank.so";

/** Whatever GPU this machine has is not what these tests are about. */
async function doctor(space, args = [], env = {}) {
  const run = await runPlank(space, ["doctor", "--backend", "cpu", ...args], { env });
  return { ...run, verdicts: verdictsIn(run.stdout) };
}

function verdictsIn(report) {
  const rows = report.matchAll(/^ {2}(ok|skip|FAIL) +(.{16})/gm);
  return Object.fromEntries([...rows].map(([, verdict, name]) => [name.trim(), verdict]));
}

function failed({ verdicts }) {
  return Object.keys(verdicts).filter((name) => verdicts[name] === "FAIL");
}

function damage(space, bundle, file, content) {
  writeFileSync(join(unpackBundle(space.home, bundle), file), content);
}

/** Replaces a library with one that runs `statement` as it loads. */
async function plantLibrary(space, name, statement) {
  const start = `__attribute__((constructor)) static void start() { ${statement} }`;
  space.write("planted.cpp", `#include <stdlib.h>\n#include <unistd.h>\n${start}\n`);
  const output = join(unpackBundle(space.home, "engine"), name);
  rmSync(output);
  const sources = [join(space.cwd, "planted.cpp")];
  await compileNative({ target: hostTarget(), kind: "library", sources, flags: [], libraries: [], output });
}

test("a new install passes with no model, shows its settings and rules, and leaves no scratch files", async () => {
  using space = workspace();
  space.settings({ engine: { ctx: 4096 }, permissions: { deny: ["bash(rm *)"] } });
  const temp = join(space.root, "temp");
  mkdirSync(temp);
  const run = await doctor(space, [], { TMPDIR: temp });
  expect(run).toMatchObject({ status: 0, stderr: "" });
  expect(run.verdicts).toMatchObject({
    Libraries: "ok",
    "CPU decoding": "ok",
    "CPU state": "ok",
    Search: "ok",
    Jobs: "ok",
    "Allowed write": "ok",
    "Denied write": "ok",
    Model: "skip",
    "Model run": "skip",
  });
  expect(run.stdout).toContain(`engine.ctx = 4096  (${space.home}/settings.json)`);
  expect(run.stdout).toMatch(/Deny +bash\(rm \*\)/);
  expect(readdirSync(temp).filter((name) => name.includes("doctor"))).toEqual([]);
  expect(readdirSync(join(space.home, "native")).filter((name) => name.includes("self-test"))).toEqual([]);
});

test("damaged libraries, programs and model files each fail their own check, with advice", async () => {
  using space = workspace({ "cut.gguf": sampleModel().subarray(0, 100_000) });
  damage(space, "engine", SHIM, "not a library");
  damage(space, "ripgrep", "rg", "#!/bin/sh\nexit 0\n");
  damage(space, "jobs", "job-keeper", "#!/bin/sh\nexit 0\n");
  const run = await doctor(space, ["-m", "cut.gguf"]);
  expect(run.status).toBe(1);
  expect(failed(run)).toEqual(["Libraries", "Search", "Jobs", "Model"]);
  expect(run.verdicts).toMatchObject({ "CPU decoding": "skip", "Denied write": "ok" });
  expect(run.stdout.match(/What to do: \w/g)).toHaveLength(4);
  expect(run.stderr).toMatch(/4 checks failed.*report.*engine\.log/);
});

test("a native crash in the GPU's backend is told apart from the CPU", async () => {
  using space = workspace({ "whole.gguf": sampleModel() });
  await plantLibrary(space, `libggml-${GPU.toLowerCase()}.so`, "abort();");
  const run = await doctor(space, ["-m", "whole.gguf"]);
  expect(failed(run)).toEqual([`${GPU} devices`]);
  expect(run.stdout).toContain("The engine crashed");
  expect(run.verdicts).toMatchObject({
    "CPU decoding": "ok",
    "CPU state": "ok",
    Model: "ok",
    "Model run": "ok",
  });
});

test("/doctor loads the model in place of the session's, and gives its memory and speeds", async () => {
  using space = workspace();
  await installMetalLike(space);
  // One of these models fits, and two do not.
  const env = { PLANK_ENGINE_MEMORY_GB: "0.2" };
  const model = await tinyModel({ kind: "dense" });
  const args = ["-m", model, "-c", "16k", "-t", "1", "-n", "2", "--no-tools", "--no-sandbox"];
  const run = await runJson(space, args, ["Hello", "/doctor", "Again"], { env });
  expect(run.ends).toEqual(["done", "done", "done"]);
  expect(run.text).toMatch(/ok +Model run +on Metal \(Test GPU\), 16,384-token window\n/);
  const [, planned, used] = /GPU memory: ([\d.]+) MB planned, ([\d.]+) MB used, 8.0 GB free before/.exec(
    run.text,
  );
  expect(Math.abs(planned / used - 1)).toBeLessThan(0.1);
  expect(run.text).toMatch(/Main memory: \d+ MB planned, \d+ MB used, 200 MB free before/);
  expect(run.text).toMatch(/Prefill: [\d.]+ tokens\/s, over \d+ tokens\n +Decode: [\d.]+ tokens\/s/);
});

test("a model whose weights are damaged is whole, and fails its run", async () => {
  const damaged = sampleModel();
  using space = workspace({ "damaged.gguf": damaged.fill(0xff, damaged.length - 1000) });
  const run = await doctor(space, ["-m", "damaged.gguf", "--no-sandbox"]);
  expect(failed(run)).toEqual(["Model run"]);
  expect(run.stdout).toContain("The logits are not numbers");
});

test("a native hang is stopped, and the later checks still run", async () => {
  using space = workspace();
  await plantLibrary(space, SHIM, "for (;;) pause();");
  const run = await doctor(space, ["--no-sandbox"], { PLANK_DOCTOR_TIMEOUT_SEC: "1" });
  expect(run.status).toBe(1);
  expect(run.stdout).toMatch(/FAIL +Libraries +It did not finish in 1 s/);
  expect(run.stdout).toMatch(/skip +Denied write +the sandbox is off/);
});

test("a model that is not here is not downloaded, and a backend that is not here fails", async () => {
  using space = workspace();
  const absent = onMac ? "vulkan" : "metal";
  const run = await doctor(space, ["-m", "hf:owner/repo:Q4_K_M", "--backend", absent]);
  expect(run.stdout).toContain("get it with: plank models pull hf:owner/repo:Q4_K_M");
  expect(failed(run)).toEqual([`${GPU} devices`]);
});

test("/doctor gives the same report, contacts no server and hides what an address carries", async () => {
  using space = workspace();
  using server = scriptedServer([]);
  const args = [...server.args, "--backend", "cpu", "--base-url", `${server.url}?key=hunter2`];
  const run = await runJson(space, args, ["/doctor"]);
  expect(run.ends).toEqual(["done"]);
  expect(verdictsIn(run.text)).toMatchObject({ "CPU state": "ok", Model: "skip" });
  expect(run.text).toContain(`provider.baseUrl = "${server.url}?…"`);
  expect(server.requests).toEqual([]);
});

test("bad usage exits with 2", async () => {
  using space = workspace();
  expect((await doctor(space, ["now"])).status).toBe(2);
  const run = await doctor(space, [], { PLANK_DOCTOR_TIMEOUT_SEC: "soon" });
  expect(run).toMatchObject({ status: 2, stderr: expect.stringContaining("PLANK_DOCTOR_TIMEOUT_SEC") });
});
