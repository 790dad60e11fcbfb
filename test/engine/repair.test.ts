import { expect, spyOn, test } from "bun:test";
import { orElse, reciter, sayer } from "../models/reciter.ts";
import { tinyModel } from "../models/tiny.ts";
import { job, largestDifference, openRuntime, request, scratchHome, user } from "../support/engine.ts";
import { runJson, workspace } from "../support/plank.ts";

const ENV = { env: { PLANK_CONTEXT_PROMPT: "full" } };

async function recite(family, script, settings = {}) {
  using space = workspace({ "app.txt": "limit: three\n" });
  space.settings(settings);
  const run = await runJson(space, ["-m", await reciter(family, script), "-t", "1"], ["Raise it"], ENV);
  const outcomes = run.results.map(({ name, ok }) => `${name} ${ok}`);
  return { ...run, outcomes, file: space.read("app.txt") };
}

const change = (old) => ["edit", { path: "app.txt", old, new: "limit: twenty" }];
const MISS = change("maximum: three");
const HIT = change("limit: three");

function missTwice(family) {
  const say = sayer(family);
  return [say("", MISS), orElse(say("Once more.", MISS), say("Once more.", HIT)), say("That is all.")];
}

test.each(["qwen3.5", "qwen3", "gpt-oss"])(
  "%s: a call that repeats a failure is sampled again, and never enters the context",
  async (family) => {
    const { outcomes, file, notices, usage, events } = await recite(family, missTwice(family));
    expect([outcomes, file]).toEqual([["edit false", "edit true"], "limit: twenty\n"]);
    expect(notices.filter((text) => text.includes("sampled again"))).toHaveLength(1);
    expect(usage[2].reused_tokens).toBe(usage[1].prompt_tokens + usage[1].generated_tokens);
    const thought = events.flatMap(({ type, text }) => (type === "thinking" ? text : [])).join("");
    expect(thought.match(/Next step/g)).toHaveLength(3);
  },
);

test("with agent.repair off, the repeat is run", async () => {
  const { outcomes } = await recite("qwen3.5", missTwice("qwen3.5"), { agent: { repair: false } });
  expect(outcomes).toEqual(["edit false", "edit false"]);
});

test("a call that failed may be made again after a command, and so may a command", async () => {
  const say = sayer("qwen3.5");
  const read = (path) => ["read", { path }];
  const bash = (command) => ["bash", { command }];
  const make = "echo made > later.txt; exit 1";
  const { calls } = await recite("qwen3.5", [
    say("", read("later.txt")),
    say("It is missing.", bash(make)),
    orElse(say("Again.", bash(make)), say("Again.", bash("true"))),
    orElse(say("Now.", read("later.txt")), say("Now.", read("app.txt"))),
    say("That is all."),
  ]);
  expect(calls.map((call) => call.arguments.path ?? call.arguments.command)).toEqual([
    "later.txt",
    make,
    make,
    "later.txt",
  ]);
});

const PICK = {
  name: "pick",
  description: "Pick.",
  parameters: { type: "object", properties: { side: { enum: ["left", "right"] } }, required: ["side"] },
};

test.each(["dense", "sliding", "hybrid"])(
  "a %s model goes back without reading its prompt again, to the state of a reply that never slipped",
  async (kind) => {
    using home = scratchHome();
    using runtime = openRuntime(home, await tinyModel({ kind }), { flashAttention: "off" });
    const { model } = runtime.placed;
    const sampling = { maxTokens: 400, temperature: 0 };
    const asked = request([user("Pick a side. ".repeat(40))], {
      callable: [PICK],
      toolChoice: "required",
      sampling,
    });
    const first = runtime.generate(asked, job());
    const decodeBatch = spyOn(model, "decodeBatch");
    const second = runtime.generate({ ...asked, avoid: first.calls }, job());
    expect([first.stop, second.stop]).toEqual(["done", "done"]);
    expect(second.trace.sampled).not.toEqual(first.trace.sampled);
    const starts = decodeBatch.mock.calls.map(([[{ position }]]) => position);
    const returns = starts.filter((position, index) => position < starts[index - 1]);
    expect(Math.min(...returns)).toBeWithin(second.usage.promptTokens - 1, Infinity);

    const { sequence } = runtime.cache;
    const tokens = [...second.trace.framed, ...second.trace.sampled];
    expect([...sequence.tokens]).toEqual(tokens);
    sequence.append([33], 1);
    const logits = model.lastLogits();
    sequence.clear();
    [...tokens, 33].forEach((token) => sequence.append([token], 1));
    expect(largestDifference(logits, model.lastLogits())).toBeLessThan(0.05);
  },
);

test.each([
  ["its layout", '{\n  "limit": 3\n}\n', "limit: 3", "limit: 20"],
  ["its context", "def f():\n  # A note\n  return 3\n", "def f():\n  return 3", "def f():\n  return 20"],
])(
  "an edit that has %s wrong is met halfway, and the model is shown the result",
  async (_, text, old, to) => {
    using space = workspace({ "app.txt": text });
    const say = sayer("qwen3.5");
    const model = await reciter("qwen3.5", [
      say("", ["edit", { path: "app.txt", old, new: to }]),
      say("Done."),
    ]);
    const { results } = await runJson(space, ["-m", model, "-t", "1"], ["Raise it"], ENV);
    expect(space.read("app.txt")).toBe(text.replace("3", "20"));
    expect(results[0].text).toMatch(/did not match as a whole[^]*\t.* 20/);
  },
);

test("an edit that is not whole counts as a tried change, so a false report of success meets the check", async () => {
  using space = workspace({ "app.txt": "limit: three\n" });
  const say = sayer("qwen3.5");
  const broken = ["edit", { path: "app.txt", old: "limit: three" }];
  const model = await reciter("qwen3.5", [say("", broken), say("Done."), say("", HIT), say("Now it is.")]);
  const flags = ["-m", model, "-t", "1", "--check", "grep -q twenty app.txt"];
  const { events, status } = await runJson(space, flags, ["Raise it"], ENV);
  const checks = events.filter(({ type }) => type === "check").map(({ outcome }) => outcome);
  expect([checks, status]).toEqual([["failed", "failed", "passed"], 0]);
});
