import { readFileSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "bun:test";
import { carried } from "../../src/agent/compaction/layout.ts";
import { recogniseProfile } from "../../src/core/profiles.ts";
import { openChat } from "../../src/engine/local/chat/chat.ts";
import {
  dictate,
  job,
  modelFiles,
  openRuntime,
  request,
  scratchHome,
  spell,
  user,
} from "../support/engine.ts";
import { editTool, families, familyModel, templateFolder } from "./families.ts";

const folder = await templateFolder();
const templateNamed = (name) => readFileSync(join(folder, `${name}.jinja`), "utf8");
const qwen = families["qwen3.5"];
const prefix = { system: "Be brief.", tools: [editTool], project: "" };

/** llama.cpp does not carry Qwen3.8's template. This is 3.5's with the two rules that 3.8 adds. */
const qwen38 =
  "{%- set effort = reasoning_effort|default('xhigh') %}" +
  "{%- if effort not in ('xhigh', 'medium', 'low') %}{{- raise_exception('Unexpected effort') }}{%- endif %}" +
  "{{- 'Effort ' ~ effort ~ '.' }}" +
  templateNamed(qwen.template).replace(
    "if loop.index0 > ns.last_query_index",
    "if preserve_thinking is undefined or preserve_thinking is true or loop.index0 > ns.last_query_index",
  );

test.each([
  ["Qwen3.5-9B-Q4_K_M.gguf", "Qwen3.5"],
  ["qwen3.6:35b-a3b", "Qwen3.6"],
  ["unsloth/Qwen3.8-27B-GGUF:UD-Q4_K_XL", "Qwen3.8"],
  ["accounts/fireworks/models/qwen3p6-27b", "Qwen3.6"],
  ["qwen3-5-397b", "Qwen3.5"],
  ["Qwen3.5-9B-DeepSeek-V4-Flash", "Qwen3.5"],
  ["gemma4:e4b", "Gemma 4"],
  ["google/gemma-4-26b-a4b-it:free", "Gemma 4"],
  ["Gpt Oss 20b", "gpt-oss"],
  ["mistralai/devstral-small-2-2512", "Devstral"],
  ["z-ai/glm-4.7-flash", "GLM-4.7"],
  ["GLM-4.5-Air", "GLM-4.5"],
  ["glm-5.2:cloud", "GLM-5"],
  ["deepseek-ai/DeepSeek-V4-Flash-0731", "DeepSeek V4"],
  ["deepseek-v4.1-flash", "DeepSeek V4.1"],
  ...["Qwen3-8B", "qwen3:8b", "Qwen3 8B", "qwen3-0.6b", "gemma-3-4b-it", "medgemma-4b", "glm-4-9b", "gpt-5"]
    .concat("Qwen3-8B-DeepSeek-V4-Distill", "DeepSeek-V3.2")
    .map((name) => [name, undefined]),
])("the name %p is of the family %p", (name, family) => {
  expect(recogniseProfile({ names: [name] })?.family).toBe(family);
});

test("a file with no telling name is known by its template, and no other template is mistaken", () => {
  const found = readdirSync(folder).flatMap((file) => {
    const template = file.endsWith(".jinja") ? readFileSync(join(folder, file), "utf8") : "";
    const family = recogniseProfile({ names: ["model"], template })?.family;
    return family ? [[file.replace(".jinja", ""), family]] : [];
  });
  expect(Object.fromEntries(found)).toEqual({
    "Qwen3.5-4B": "Qwen3.5",
    "google-gemma-4-31B-it": "Gemma 4",
    "google-gemma-4-31B-it-interleaved": "Gemma 4",
    "openai-gpt-oss-120b": "gpt-oss",
    "unsloth-mistral-Devstral-Small-2507": "Devstral",
    "GLM-4.7-Flash": "GLM-4.7",
    "deepseek-ai-DeepSeek-V4": "DeepSeek V4",
    "deepseek-ai-DeepSeek-V4-Flash-0731": "DeepSeek V4",
  });
});

test("the architecture outranks a name, and the template tells its versions apart", () => {
  const family = (name, template) =>
    recogniseProfile({ names: [name], architecture: "qwen35", template }).family;
  expect(family("gemma-4-teacher", "")).toBe("Qwen3.5");
  expect(family("mine", qwen38)).toBe("Qwen3.8");
  expect(family("Qwen3.6-27B", qwen38)).toBe("Qwen3.6");
});

test.each([
  [{}, "temperature 0.6, top-p 0.95, top-k 20, min-p 0; Qwen3.5 profile"],
  [
    { thinking: "off" },
    "temperature 0.7, top-p 0.8, top-k 20, min-p 0, presence penalty 1.5; Qwen3.5 profile",
  ],
  [
    { thinking: "off", sampling: { topK: 5, presencePenalty: 0 } },
    "top-p 0.8, top-k 5, min-p 0; Qwen3.5 profile",
  ],
  [{ template: qwen38 }, "temperature 1, top-p 0.95, top-k 20, min-p 0; Qwen3.8 profile"],
])("the summary gives the sampling that is used (%#)", async (options, ending) => {
  using home = scratchHome();
  using runtime = openRuntime(home, await familyModel(qwen), options);
  expect(runtime.loaded.summary).toEndWith(ending);
});

test("a request without thinking is sampled as the maker says for that", async () => {
  using home = scratchHome();
  using runtime = openRuntime(home, await familyModel(qwen));
  const sampled = (sampling) =>
    runtime.generate(
      request([user("Hi")], { thinking: "off", sampling: { ...sampling, seed: 1, maxTokens: 60 } }),
      job(),
    ).trace.sampled;
  expect(sampled({})).toEqual(
    sampled({ temperature: 0.7, topP: 0.8, topK: 20, minP: 0, presencePenalty: 1.5 }),
  );
  expect(sampled({})).not.toEqual(sampled({ temperature: 0.6, topP: 0.95, presencePenalty: 0 }));
});

describe("the prompt", () => {
  const reply = (thinking, text, calls = []) => ({ type: "assistant", text, thinking, calls, stop: "done" });
  const call = (thinking, id) => [
    reply(thinking, "", [{ id, name: "edit", arguments: "{}" }]),
    { type: "result", callId: id, name: "edit", ok: true, text: "Edited." },
  ];
  const history = [
    user("One"),
    ...call("First.", "a"),
    reply("Second.", "Done."),
    user("Two"),
    ...call("Third.", "b"),
  ];
  const thoughts = (text) =>
    [...text.matchAll(/«<think>»(.*?)«<\/think>»/gs)].map((match) => match[1].trim());

  test("holds no empty thoughts when a history has no tokens, whether its reasoning is kept or gone", async () => {
    using home = scratchHome();
    using runtime = openRuntime(home, await familyModel(qwen), { template: qwen38 });
    const shown = (messages, keep) =>
      thoughts(spell(runtime, runtime.chat.framer.frame(prefix, messages, 25, keep).tokens));
    expect(shown(history, true)).toEqual(["First.", "Second.", "Third."]);
    expect(shown(history, false)).toEqual(["Third."]);
    expect(shown(history.map(carried), true)).toEqual(["Third."]);
  });

  test("can be written by every template when the history has reasoning", async () => {
    using home = scratchHome();
    using runtime = openRuntime(home, await familyModel(qwen));
    const bare = history.map((message) => ({ ...message, thinking: "" }));
    const refusing = readdirSync(folder).filter((file) => {
      if (!file.endsWith(".jinja")) {
        return false;
      }
      const { framer } = openChat(runtime.placed.model, readFileSync(join(folder, file), "utf8"));
      const writes = (messages) => {
        try {
          return framer.wholeSegments(prefix, messages, 25).some(({ text }) => text.includes("Done."));
        } catch {
          return false;
        }
      };
      return !writes(history) && writes(bare);
    });
    expect(refusing).toEqual([]);
  });

  test.each([
    ["Qwen3.8", qwen38, [25, 75, 100], ["Effort low.", "Effort medium.", "Effort xhigh."]],
    [
      "DeepSeek-V4",
      templateNamed("deepseek-ai-DeepSeek-V4-Flash-0731"),
      [75, 100],
      ["Absolute max", "Beyond max"],
    ],
    [
      "DeepSeek-V4.1",
      `Effort {{ reasoning_effort + 0 }}.${templateNamed("Qwen-Qwen3-0.6B")}`,
      [0, 25, 42],
      ["Effort 1.", "Effort 25.", "Effort 42."],
    ],
  ])("names the effort as %s knows it", async (name, template, efforts, texts) => {
    using home = scratchHome();
    const path = await familyModel(qwen);
    using runtime = openRuntime(home, path, { template, model: { ...modelFiles(path), name } });
    for (const [index, effort] of efforts.entries()) {
      expect(spell(runtime, runtime.chat.framer.frame(prefix, [user("Hi")], effort).tokens)).toContain(
        texts[index],
      );
    }
  });

  test.each([
    ["gemma4", undefined, false],
    ["gemma4", true, true],
    ["qwen3.5", undefined, true],
  ])(
    "of %s, with keepReasoning %p, holds an earlier turn's thoughts: %p",
    async (name, keepReasoning, holds) => {
      using home = scratchHome();
      using runtime = openRuntime(home, await familyModel(families[name]), { speculate: false });
      const messages = [user("One")];
      const say = (text) => {
        const asked = request(messages, { prefix, callable: [editTool], keepReasoning });
        messages.push(dictate(runtime, asked, text).reply);
        return messages.at(-1);
      };
      const [{ id }] = say(families[name].call).calls;
      messages.push({ type: "result", callId: id, name: "edit", ok: true, text: "Edited." });
      say(families[name].answer);
      messages.push(user("Two"));
      say(families[name].answer);
      expect(spell(runtime, runtime.chat.framer.replay(messages).tokens).includes("Fix it.")).toBe(holds);
    },
  );
});
