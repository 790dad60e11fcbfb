import { expect, test } from "bun:test";
import { z } from "zod";
import { planningFeature } from "../../src/features/planning/feature.ts";
import { defineTool } from "../../src/core/tool.ts";
import { realModel } from "../models/real.ts";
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

/** The tiny model picks at random among the calls that the grammar admits. */
async function namesCalled(args, length = 12) {
  using space = workspace();
  const flags = "-t 1 --temp 2 --seed 1 -n 64 --max-steps 1 --nothink -c 16k --approve preview".split(" ");
  const model = ["-m", await tinyModel({ kind: "dense" })];
  const prompts = Array.from({ length }, (_, index) => `Go ${index}`);
  const { calls } = await runJson(space, [...model, ...flags, ...args], prompts);
  return calls.map(({ name }) => name);
}

test("the grammar leaves out the refused tools, unless the user forces one", async () => {
  const changes = (name) => /^(write|edit|delete|bash|bash_stop|run_python)$/.test(name);
  const planning = await namesCalled(["--plan", "--tool-choice", "required"]);
  expect([planning.length > 8, planning.filter(changes)]).toEqual([true, []]);
  expect(await namesCalled(["--plan", "--tool-choice", "bash"], 1)).toContain("bash");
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
