import { afterAll, describe, expect, test } from "bun:test";
import { job, openRuntime, request, scratchHome, spell, user } from "../support/engine.ts";
import { editTool, families, familyModel, switchTool } from "./families.ts";

const home = scratchHome();
afterAll(() => home[Symbol.dispose]());

const prefix = { system: "Be brief.", tools: [editTool], project: "" };

describe.each(Object.entries(families))("with random weights, the grammar of %s", (name, family) => {
  test.each(["off", "low"])(
    "forces a valid call to a tool that was never declared, thinking %s",
    async (thinking) => {
      using runtime = openRuntime(home, await familyModel(family));
      const forced = { prefix, callable: [editTool, switchTool], toolChoice: { name: "switch" }, thinking };
      const reply = runtime.generate(
        request([user("Light")], { ...forced, sampling: { maxTokens: 1200, seed: 1 } }),
        job(),
      );
      const written = spell(runtime, reply.trace.sampled);
      // GLM's grammar admits more white space than its parser does; recovery reads such a call from the text.
      const read = reply.calls.find((call) => call.problem === undefined);
      expect(read?.name ?? reply.text, written).toMatch(/^(<tool_call>\s*)?switch/);
      // Gemma 4's grammar holds the form of a call and the tool's name, but not its arguments.
      expect(written).toMatch(name === "gemma4" ? /call:switch\{/ : /on.*(true|false)/s);
    },
  );

  test("forces an answer that fits a schema", async () => {
    using runtime = openRuntime(home, await familyModel(family));
    const forced = {
      prefix,
      schema: switchTool.parameters,
      thinking: "off",
      sampling: { maxTokens: 300, seed: 1 },
    };
    const reply = runtime.generate(request([user("Light")], forced), job());
    expect(reply.text.replaceAll(/\s|```(json)?/g, ""), spell(runtime, reply.trace.sampled)).toMatch(
      /^\{"on":(true|false)\}$/,
    );
  });
});

describe("thinking", () => {
  const think = (runtime, thinking, messages = [user("Why?")]) =>
    runtime.generate(
      request(messages, { prefix, thinking, sampling: { maxTokens: 700, temperature: 0 } }),
      job(),
    );

  test("a budget closes the block", async () => {
    using runtime = openRuntime(home, await familyModel(families["qwen3.5"]), { window: 2048 });
    const { layer } = runtime.chat;
    const begin = layer.begin.bind(layer);
    const budgets = [];
    layer.begin = (syntax, sampler) => {
      budgets.push(sampler.thinkingBudget);
      return begin(syntax, { ...sampler, thinkingBudget: 5, closingSentence: "" });
    };
    const closing = runtime.chat.tokenizer.tokenize([{ text: "</think>", from: "template" }])[0];
    expect(think(runtime, "low").trace.sampled.indexOf(closing)).toBeWithin(3, 10);
    for (const level of [0, "medium", "max", "off"]) {
      think(runtime, level);
    }
    expect(budgets).toEqual([512, 512, 512, undefined, 0]);
  });

  test("off uses the template's own switch", async () => {
    using runtime = openRuntime(home, await familyModel(families["qwen3.5"]));
    expect(spell(runtime, think(runtime, "off").trace.framed)).toEndWith("«<think>»\n\n«</think>»\n\n");
  });

  test.each([
    [undefined, "low"],
    ["medium", "medium"],
    ["max", "high"],
    [60, "medium"],
    ["off", "low"],
  ])("%s sets gpt-oss's dial to %s", async (level, dial) => {
    using runtime = openRuntime(home, await familyModel(families["gpt-oss"]));
    expect(spell(runtime, think(runtime, level).trace.framed)).toContain(`Reasoning: ${dial}\n`);
  });

  test.each(["gpt-oss", "gemma4", "qwen3"])("changing the level rereads nothing on %s", async (name) => {
    using runtime = openRuntime(home, await familyModel(families[name]));
    const first = think(runtime, "max");
    const { usage } = think(runtime, "off", [user("Why?"), first, user("Thanks")]);
    expect(usage.reusedTokens).toBe(first.usage.promptTokens + first.usage.generatedTokens);
  });
});
