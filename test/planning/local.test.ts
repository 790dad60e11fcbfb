import { expect, test } from "bun:test";
import { z } from "zod";
import { planningFeature } from "../../src/features/planning/feature.ts";
import { defineTool } from "../../src/core/tool.ts";
import { realModel } from "../models/real.ts";
import { orElse, reciter, sayer } from "../models/reciter.ts";
import { tinyModel } from "../models/tiny.ts";
import { runJson, workspace } from "../support/plank.ts";

const FLAGS = "-t 1 --temp 0 --max-steps 1 --nothink -c 8192 -sys Brief.".split(" ");

/** Just above the tokens of the two notes. The tiny model takes a token for each byte. */
const models = {
  real: { path: realModel, notes: [60, 20] },
  hybrid: { path: () => tinyModel({ kind: "hybrid" }), notes: [185, 60] },
};

test.each(Object.keys(models))("with the %s model, a toggle prefills only its note", async (name) => {
  using space = workspace();
  const { path, notes } = models[name];
  const args = ["-m", await path(), ...FLAGS, "-n", "4", "--no-tools"];
  const { usage } = await runJson(space, args, ["Hi", "Hi", "/plan on", "Hi", "/plan off", "Hi"]);
  const [, plain, ...toggled] = usage.map((turn) => turn.prompt_tokens - turn.reused_tokens);
  for (const [index, most] of notes.entries()) {
    expect(toggled[index] - plain).toBeWithin(5, most);
    const before = usage[index + 1];
    expect(usage[index + 2].reused_tokens).toBe(before.prompt_tokens + before.generated_tokens);
  }
});

const READ = ["read", { path: "a.txt" }];
/** The grammar admits the start of this name, so it can refuse `bash` only where the two part. */
const STATUS = ["bash_status", { job: 1 }];

/** What the model wants to call at each prompt, and what it calls if the grammar refuses that. */
const CHOICES = [
  [["bash", { command: "true" }], STATUS],
  [["bash_stop", { job: 1 }], STATUS],
  [["write", { path: "new.txt", content: "x" }], READ],
  [["edit", { path: "a.txt", old: "one", new: "two" }], READ],
  [["delete", { path: "a.txt" }], READ],
];

async function namesCalled(args, length = CHOICES.length) {
  using space = workspace({ "a.txt": "one\n" });
  const say = sayer("devstral");
  const lines = CHOICES.map(([wanted, otherwise]) => orElse(say("", wanted), say("", otherwise)));
  const flags = "-t 1 --temp 0 -n 40 --max-steps 1 --approve preview".split(" ");
  const prompts = Array.from({ length }, (_, index) => `Go ${index}`);
  const { calls } = await runJson(
    space,
    ["-m", await reciter("devstral", lines), ...flags, ...args],
    prompts,
  );
  return calls.map(({ name }) => name);
}

test("the grammar leaves out the refused tools, unless the user forces one", async () => {
  const [wanted, otherwise] = [0, 1].map((side) => CHOICES.map((choice) => choice[side][0]));
  expect(await namesCalled(["--tool-choice", "required"])).toEqual(wanted);
  expect(await namesCalled(["--plan", "--tool-choice", "required"])).toEqual(otherwise);
  expect(await namesCalled(["--plan", "--tool-choice", "bash"], 1)).toEqual(["bash"]);
});

test("what is left out goes by effect, and an unknown effect counts as a write", async () => {
  const kinds = ["read", "write", "delete", "memory", "execute", "network", "unknown"];
  const tools = kinds.map((kind) =>
    defineTool({ name: kind, args: z.object({}), example: {}, effects: () => [{ kind }] }),
  );
  const host = { agent: { features: [{ tools }] } };
  const request = { toolChoice: "auto", callable: tools.map(({ spec }) => spec) };
  const callable = (on) =>
    planningFeature(host, { on })
      .find((feature) => "aroundGenerate" in feature)
      .aroundGenerate({ request }, (generation) => generation.request.callable.map(({ name }) => name));
  expect([await callable(false), await callable(true)]).toEqual([kinds, ["read", "memory", "network"]]);
});
