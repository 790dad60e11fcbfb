import { appendFileSync, existsSync, mkdirSync, readdirSync, rmSync, statSync, symlinkSync } from "node:fs";
import { dirname, join } from "node:path";
import { expect, test } from "bun:test";
import { dispatch } from "../../src/agent/dispatch.ts";
import { defaultSettings } from "../../src/config/schema.ts";
import { Failure } from "../../src/core/failure.ts";
import { Pager } from "../../src/core/page.ts";
import { EngineSlot } from "../../src/engine/slot.ts";
import { shellFeature } from "../../src/features/shell/feature.ts";
import { memoryConversation } from "../../src/session/memory.ts";
import { workspace } from "../support/plank.ts";
import { bash, bodyOf, fileAppears, play } from "./support.ts";

const BY_FILE = 'echo "GPU not available: held" > "$PLANK_GPU_YIELD_FILE"';
const BY_STATUS = "echo 'GPU not available: held' >&2; exit 75";
const needingGpu = (refusal) =>
  `echo run >> log; if [ -e loaded ]; then echo refused; ${refusal}; else echo drawn; fi`;

/** The shell's features, with real commands, around an engine that is the file `loaded`. */
function rig({ inner = [], refuses = false } = {}) {
  const space = workspace({ loaded: "", log: "", model: "" });
  const log = (line) => appendFileSync(join(space.cwd, "log"), `${line}\n`);
  const engine = {
    async release() {
      log("release");
      rmSync(join(space.cwd, "loaded"));
    },
    async open(signal) {
      signal.throwIfAborted();
      if (!existsSync(join(space.cwd, "model"))) {
        throw new Failure("the model file is gone");
      }
      log("open");
      space.write("loaded", "");
      return { model: "m", contextWindow: 8192 };
    },
  };
  const events = [];
  const emit = (event) => events.push(event);
  const conversation = memoryConversation({ system: "", tools: [], project: "" });
  const sandbox = { confine: (argv) => argv, explainDenial: () => undefined };
  const host = {
    ...space,
    settings: defaultSettings(),
    engines: new EngineSlot(engine),
    sandbox,
    folder: () => space.cwd,
    emit,
    conversation: () => conversation,
  };
  const features = [shellFeature(host), ...inner];
  const tools = features.flatMap((feature) => feature.tools ?? []);
  const pass = async (_call, bound, context) =>
    refuses ? Promise.reject(new Failure("no")) : (await bound.stage(context)).run();
  const dispatcher = { tools, features, gate: { pass } };
  const agent = { conversation, lane: "main", pager: new Pager(), cwd: space.cwd, contextWindow: 16_000 };
  const interrupt = new AbortController();
  const { signal } = interrupt;
  const texts = (type) => events.filter((event) => event.type === type).map((event) => event.text);
  return {
    space,
    features,
    conversation,
    interrupt,
    texts,
    log: () => space.read("log").trim().split("\n").join(" "),
    async turn(...inputs) {
      const calls = inputs.map((input, id) => ({
        id: String(id),
        name: "bash",
        arguments: JSON.stringify(input),
      }));
      await dispatch(dispatcher, calls, { ...agent, signal, emit });
      return texts("tool_result").slice(-calls.length);
    },
    type: (text) => features[0].runTyped(text, signal),
    async [Symbol.asyncDispose]() {
      for (const feature of features) {
        await feature.close?.();
      }
      space[Symbol.dispose]();
    },
  };
}

test.each([`${BY_FILE} | tail -1`, BY_STATUS])(
  "a refused command runs again without the model: %s",
  async (refusal) => {
    await using plank = rig();
    const [result] = await plank.turn({ command: needingGpu(refusal) });
    expect(bodyOf(result)).toBe("drawn");
    expect(plank.log()).toBe("run release run open");
    expect(plank.texts("notice")).toEqual([
      'plank: unloading the model to run the command again, as it reported "GPU not available: held"',
      "plank: reloading the model, this takes a moment",
    ]);
  },
);

test.each([
  { command: "echo run >> log; exit 75" },
  { command: "echo run >> log; echo GPU not available; exit 1" },
  { command: `echo run >> log; (${BY_STATUS}) | cat` },
  { command: `echo run >> log; ${BY_FILE} &` },
  { command: `echo run >> log; ${BY_FILE}`, background: true },
  { command: `echo run >> log; ${BY_FILE}; sleep 600`, refresh_sec: 0.2 },
  { command: `echo run >> log; ${BY_FILE}; sleep 600`, timeout_sec: 0.2 },
  { command: 'echo run >> log; ln -s "$PWD/log" "$PLANK_GPU_YIELD_FILE"' },
  { command: "echo run >> log", suspend_model: "maybe" },
])("no cycle starts for %j", async (input) => {
  await using plank = rig();
  const [result] = await plank.turn(input);
  expect(result).toStartWith("job=1 ");
  expect(plank.log()).toMatch(/^(run)?$/);
});

test("a second refusal stands, and a turn has two cycles", async () => {
  await using plank = rig();
  const command = `echo run >> log; ${BY_STATUS}`;
  const results = await plank.turn(
    { command },
    { command, suspend_model: true },
    { command },
    { command, suspend_model: true },
  );
  expect(plank.log()).toBe("run release run open release run open run run");
  expect(results.map((result) => result.split("\n").at(-1))).toEqual([
    "GPU not available: held",
    "GPU not available: held",
    "GPU yield skipped: limit of 2 per turn reached",
    "suspend_model ignored: limit of 2 per turn reached",
  ]);
  expect(bodyOf((await plank.turn({ command: needingGpu(BY_FILE) }))[0])).toBe("drawn");
});

test.each([true, "true", "YES", "1", 1])(
  "suspend_model: %p runs the command once, to its end",
  async (value) => {
    await using plank = rig();
    const [result] = await plank.turn({
      command: `sleep 0.05; ${needingGpu(BY_FILE)}`,
      suspend_model: value,
      refresh_sec: 0,
    });
    expect(bodyOf(result)).toBe("drawn");
    expect(plank.log()).toBe("release run open");
    expect(plank.texts("notice")[0]).toBe("plank: suspending the model for this command");
  },
);

test("the model stays loaded for a background job, and for a call that the gate refuses", async () => {
  await using plank = rig();
  await using strict = rig({ refuses: true });
  expect((await plank.turn({ command: "true &", suspend_model: true }))[0]).toEndWith(
    "\nsuspend_model ignored for background jobs",
  );
  expect(await strict.turn({ command: "true", suspend_model: true })).toEqual(["Tool error: no"]);
  expect(plank.log() + strict.log()).toBe("");
});

test("an inner wrapper sees both runs, and what it added to the first stays", async () => {
  let runs = 0;
  const aroundCall = async (call, next) => ({ text: `${(await next(call)).text}\nwarning ${++runs}` });
  await using plank = rig({ inner: [{ stage: "hooks", aroundCall }] });
  expect(bodyOf((await plank.turn({ command: needingGpu(BY_FILE) }))[0])).toBe("drawn\nwarning 2\nwarning 1");
});

test("the model comes back after an interrupt", async () => {
  await using plank = rig();
  const running = plank.turn({ command: "touch ready; sleep 600", suspend_model: true });
  await fileAppears(plank.space, "ready");
  plank.interrupt.abort();
  expect((await running)[0]).toContain("exit_status=143");
  expect(plank.log()).toBe("release open");
});

test("a failed reload names its cause and keeps the result", async () => {
  await using plank = rig();
  expect(bodyOf((await plank.turn({ command: "rm model; echo drawn", suspend_model: true }))[0])).toBe(
    "drawn",
  );
  expect(plank.texts("notice").at(-1)).toMatch(/next prompt: the model file is gone$/);
});

test("each typed command gets one cycle, and only its second run is recorded", async () => {
  await using plank = rig();
  for (const text of [
    `!${needingGpu(BY_FILE)}`,
    `!!${needingGpu(BY_STATUS)}`,
    `!!echo run >> log; ${BY_FILE}`,
  ]) {
    await plank.type(text);
  }
  expect(plank.log()).toBe(Array(3).fill("run release run open").join(" "));
  expect(plank.texts("output").join("")).toStartWith("refused\ndrawn\nrefused\n");
  expect(plank.conversation.messages().map(({ text }) => text.split("\n").slice(3))).toEqual([["drawn"]]);
});

test("a local model is told of suspend_model", async () => {
  await using plank = rig();
  expect(plank.features.map((feature) => feature.systemText).join("")).toContain("suspend_model");
  expect(plank.features[0].tools[0].spec.parameters).toMatchObject({
    properties: { suspend_model: { type: "boolean" } },
    required: ["command"],
  });
});

test("with a provider nothing is run again, and each run has a new private signal path that is cleared", async () => {
  using space = workspace();
  const command = `echo $PLANK_GPU_YIELD; echo "$PLANK_GPU_YIELD_FILE"; test ! -e "$PLANK_GPU_YIELD_FILE" && ${BY_FILE}`;
  const replies = [bash(command), bash(command, { suspend_model: true })];
  const { texts, requests } = await play(space, replies, { env: { TMPDIR: space.root } });
  const [first, second] = texts.map((text) => text.split("\n"));
  const folder = join(space.root, `plank-gpu-yield-${process.getuid()}`);
  expect(first).toEqual([
    expect.stringContaining("job=1 status=done exit_status=0"),
    "1",
    expect.stringContaining(`${folder}/`),
  ]);
  expect(second[2]).not.toBe(first[2]);
  expect(second[3]).toBe("suspend_model ignored: no local model to release");
  expect([statSync(folder).mode & 0o777, readdirSync(folder)]).toEqual([0o700, []]);
  expect(JSON.stringify(requests[0])).not.toContain("suspend_model");
});

test("a signal folder that is a link is not used", async () => {
  using space = workspace();
  const usual = join(space.root, `plank-gpu-yield-${process.getuid()}`);
  mkdirSync(join(space.root, "planted"), { mode: 0o700 });
  symlinkSync("planted", usual);
  const { texts } = await play(space, [bash('echo "$PLANK_GPU_YIELD_FILE"')], {
    env: { TMPDIR: space.root },
  });
  expect(dirname(bodyOf(texts[0]))).toStartWith(`${usual}-`);
});
