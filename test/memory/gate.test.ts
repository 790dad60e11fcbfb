import { expect, test } from "bun:test";
import { memoryFeature } from "../../src/features/memory/feature.ts";
import { defaultSettings } from "../../src/config/schema.ts";
import { ContextOverflow } from "../../src/core/failure.ts";
import { calibrate } from "../../src/features/memory/pass/gate.ts";
import { idOf } from "../../src/features/memory/entries.ts";
import { Log } from "../../src/session/log.ts";
import { Session } from "../../src/session/session.ts";
import { workspace } from "../support/plank.ts";
import { PROJECT_FILE, queued, verdicts } from "./support.ts";

const reply = (text) => ({ type: "assistant", text, thinking: "", calls: [], stop: "done" });
const weighing = (...probabilities) => ({ probabilities, usage: {} });
const signal = new AbortController().signal;

/** The wired pass over an engine whose probabilities the test chooses. */
function rig(space, settings, weigh, generate = () => reply(verdicts())) {
  const conversation = new Session("s", new Log(""), undefined, () => ({
    system: "",
    tools: [],
    project: "",
  }));
  const passes = [];
  const host = {
    ...space,
    projectRoot: space.cwd,
    unreadable: [],
    settings: { ...defaultSettings(), "memory.minTurnSeconds": 0, ...settings },
    commandLine: new Set(),
    engines: {
      engine: weigh ? { weigh, release() {} } : {},
      info: { model: "Qwen3.5-0.8B-Q8_0", contextWindow: 8192 },
    },
    conversation: () => conversation,
    request: (_conversation, lane) => ({ lane, sampling: {} }),
    generate: async ({ request }) => generate(passes.push(request)),
    emit() {},
  };
  const [, pass] = memoryFeature(host);
  const finish = async (text) => {
    await pass.beforeTurn({ lane: "main" });
    conversation.append({ type: "user", text });
    conversation.append(reply(`about ${text}`));
    pass.observe({ type: "end", reason: "done" });
  };
  const turn = (text) => finish(text).then(() => pass.idle(signal));
  return { passes, conversation, settings: host.settings, finish, turn };
}

test.each([
  ["yes", {}, async () => weighing(0.6, 0.3), 1],
  ["no", {}, async () => weighing(0.5, 0.4), 0],
  ["an abstention", {}, async () => weighing(0.01, 0.2), 1],
  ["an error", {}, () => Promise.reject(new Error("crash")), 1],
  ["no logits", {}, undefined, 1],
  ["yes under its family's bias", { "memory.gateBias": { Qwen3: 10 } }, async () => weighing(0.6, 0.3), 0],
  ["yes under another's", { "memory.gateBias": { gemma: 10 } }, async () => weighing(0.6, 0.3), 1],
])("the gate, given %s", async (_name, settings, weigh, count) => {
  using space = workspace();
  const { turn, passes } = rig(space, { "memory.gate": true, ...settings }, weigh);
  await turn("one");
  expect([passes.length, queued(space).length]).toEqual([count, 0]);
});

test("rejected spans are held up to the cap, and judged again with the next", async () => {
  using space = workspace();
  const answers = [0, 0, 1, 0, 0, 0];
  const weigh = async () => (answers.shift() ? weighing(1, 0) : weighing(0, 1));
  const { turn, passes } = rig(space, { "memory.gate": true, "memory.heldSpanCap": 2 }, weigh);
  const held = [];
  for (const text of ["a", "b", "c", "d", "e", "f"]) {
    await turn(text);
    held.push(queued(space)[0]?.parts ?? 0);
  }
  expect(held).toEqual([1, 2, 0, 1, 2, 0]);
  expect(passes.map(({ messages }) => [messages.length, messages.at(-1).text])).toEqual([
    [7, expect.stringContaining('starts "a"')],
  ]);
});

test("a remote provider runs no pass unless asked to, and never reads what a local model was told", async () => {
  using space = workspace();
  const { turn, finish, passes, settings } = rig(space, {}, undefined);
  await finish("private");
  settings["provider.name"] = "anthropic";
  await turn("billed");
  expect(passes).toEqual([]);
  settings["memory.autoExtract"] = true;
  await turn("wanted");
  expect(passes).toHaveLength(1);
  expect(queued(space).map(({ text }) => text)).toEqual(["User: private\n\nAssistant: about private"]);
});

test("a span goes as text when the window is full, or after a compaction", async () => {
  using space = workspace();
  const generate = (count) => (count === 1 ? Promise.reject(new ContextOverflow("full")) : reply(verdicts()));
  const { turn, finish, passes, conversation } = rig(space, {}, undefined, generate);
  await turn("one");
  await finish("two");
  conversation.rebuild("compaction", [
    { type: "note", text: "summary" },
    ...conversation.messages().slice(2),
  ]);
  await turn("three");
  expect(
    passes.map(({ messages }) => [messages.length, /User: \w+|starts "\w+"/.exec(messages.at(-1).text)[0]]),
  ).toEqual([
    [3, 'starts "one"'],
    [1, "User: one"],
    [1, "User: two"],
    [6, 'starts "three"'],
  ]);
});

test("the queue keeps its newest twenty spans", async () => {
  using space = workspace();
  const { finish } = rig(space, {}, undefined);
  for (let index = 0; index < 22; index++) {
    await finish(`turn ${index}`);
  }
  expect(queued(space).map(({ place }) => place.opening)).toEqual(
    Array.from({ length: 20 }, (_, index) => `turn ${index + 2}`),
  );
});

test("calibration finds a lean of 15 points towards A", async () => {
  const weigh = async ({ request }) =>
    request.messages[0].text.includes("A. yes") ? weighing(0.55, 0.45) : weighing(0.75, 0.25);
  const host = {
    settings: defaultSettings(),
    engines: { engine: { weigh }, open: async () => ({ model: "gemma-4-12B-it" }) },
    conversation: () => ({ id: "s", messages: () => [] }),
    request: () => ({}),
    emit() {},
  };
  const sessions = [[{ type: "user", text: "hi" }, reply("hello")]];
  const report = await calibrate(host, sessions, signal);
  expect(report).toMatch(/from 60 to 75[^]*"gemma-4": 15/);
});

test("a local grammar offers for removal only the unpinned entries that the span speaks of", async () => {
  using space = workspace({
    [PROJECT_FILE]:
      "- the build uses make\n- deploys on Friday\n- [pinned] deploy by hand\n- 数据库每晚重置\n",
  });
  const { turn, passes } = rig(space, {}, async () => undefined);
  await turn("The deploy moved to Monday. 数据库不再重置");
  const offered = passes[0].schema.properties.verdicts.items.anyOf.map(({ properties }) => properties);
  const idsFor = (name) => offered.find(({ action }) => action.enum[0] === name).id.enum;
  const spokenOf = ["deploys on Friday", "数据库每晚重置"].map((text) => idOf("project", text));
  expect([idsFor("delete"), idsFor("update"), idsFor("used").length]).toEqual([spokenOf, spokenOf, 4]);
});
