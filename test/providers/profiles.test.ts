import { expect, test } from "bun:test";
import { findToolSpec } from "../../src/agent/arguments/tool-names.ts";
import { profiles } from "../../src/core/profiles.ts";
import { runJson, workspace } from "../support/plank.ts";
import { blocks, deltas, failure, mockServer, says, toolCall } from "./servers.ts";

const PLAIN = ["model", "messages", "tools", "stream", "stream_options"];
const extras = (body) => Object.fromEntries(Object.entries(body).filter(([name]) => !PLAIN.includes(name)));
const listing = (entry) => ({ "/v1/models": { data: [{ max_model_len: 131072, ...entry }] } });
const qwenCode = { temperature: 0.6, top_p: 0.95, presence_penalty: 0 };
const filters = { top_k: 20, min_p: 0 };

async function ask(
  entry,
  args = [],
  { replies = () => says("Yes."), routes = {}, prompts = ["Hi"], settings = {}, provider } = {},
) {
  using space = workspace();
  space.settings(settings);
  using server = mockServer(replies, { provider, routes: { ...listing(entry), ...routes } });
  return { ...(await runJson(space, [...server.unnamed, ...args], prompts)), requests: server.requests };
}

test.each([
  [
    "Qwen3.6 keeps its past reasoning, and an unknown server gets no field of another's",
    { id: "Qwen3.6-35B-A3B" },
    [],
    { ...qwenCode, chat_template_kwargs: { preserve_thinking: true } },
  ],
  [
    "Qwen3.8 under an alias on vLLM gets its own word for the most effort",
    { id: "coder", root: "Qwen/Qwen3.8-27B", owned_by: "vllm" },
    ["--think-max"],
    {
      ...qwenCode,
      ...filters,
      temperature: 1,
      reasoning_effort: "xhigh",
      chat_template_kwargs: { enable_thinking: true, preserve_thinking: true },
    },
  ],
  [
    "Ollama gets an effort that it knows",
    { id: "qwen3.8:27b", owned_by: "library" },
    ["--think-max"],
    {
      ...qwenCode,
      temperature: 1,
      reasoning_effort: "high",
      chat_template_kwargs: { enable_thinking: true, preserve_thinking: true },
    },
  ],
  [
    "the user's sampling wins over that for no thinking",
    { id: "qwen/qwen3.5-9b", owned_by: "organization_owner" },
    ["--nothink", "--temp", "0"],
    {
      ...filters,
      temperature: 0,
      top_p: 0.8,
      presence_penalty: 1.5,
      reasoning_effort: "none",
      chat_template_kwargs: { enable_thinking: false },
    },
  ],
  [
    "a server that lists its parameters gets only those",
    { id: "qwen/qwen3.5-9b", supported_parameters: ["temperature", "top_k"] },
    [],
    { temperature: 0.6, top_k: 20 },
  ],
  [
    "gpt-oss, which cannot stop thinking, gets its lowest effort",
    { id: "openai/gpt-oss-20b", owned_by: "vllm" },
    ["--nothink"],
    {
      temperature: 1,
      top_p: 1,
      min_p: 0,
      reasoning_effort: "low",
      chat_template_kwargs: { enable_thinking: false },
    },
  ],
  [
    "DeepSeek V4.1 gets the effort as a number",
    { id: "DeepSeek-V4.1-Flash", owned_by: "vllm" },
    ["--think"],
    { chat_template_kwargs: { enable_thinking: true, reasoning_effort: 75 } },
  ],
  ["a model of no family gets nothing", { id: "Qwen3-8B", owned_by: "vllm" }, [], {}],
])("%s", async (_title, entry, args, sent) => {
  const { requests, status } = await ask(entry, args);
  expect(status).toBe(0);
  expect(requests.map(extras)).toEqual([sent]);
});

test("llama-server is given the closing sentence with the budget, and tells the family behind an alias", async () => {
  const routes = { "/props": { model_path: "/models/Qwen3.5-9B-Q4_K_M.gguf" } };
  const { requests } = await ask({ id: "local", owned_by: "llamacpp" }, ["--think-low"], { routes });
  expect(requests[0]).toMatchObject({ ...qwenCode, ...filters, thinking_budget_tokens: 2048 });
  expect(requests[0].reasoning_budget_message).toContain("Considering the limited time");
});

test("the profile's sampling goes by Anthropic's route too", async () => {
  const replies = () => blocks(["Yes."]);
  const { requests } = await ask({ id: "devstral-small-2" }, [], { provider: "anthropic", replies });
  expect(requests[0].temperature).toBe(0.15);
});

test.each([
  ["gemma-4-31b-it", undefined, [], undefined],
  ["gemma-4-31b-it", true, ["Hm."], undefined],
  ["GLM-4.7", undefined, ["Hm."], { clear_thinking: false }],
  ["Qwen3.8-27B", false, [], { preserve_thinking: false }],
])("%s with keepReasoning %p is sent the past thoughts %p", async (id, keepReasoning, thoughts, options) => {
  const replies = () => deltas([{ reasoning_content: "Hm." }, { content: "Yes." }]);
  const { requests } = await ask({ id }, [], {
    replies,
    prompts: ["1", "2"],
    settings: { engine: { keepReasoning } },
  });
  expect(requests[1].messages.flatMap((message) => message.reasoning_content ?? [])).toEqual(thoughts);
  expect(requests[1].chat_template_kwargs).toEqual(options);
});

test("a server that refuses the profile in any words is asked without it from then on", async () => {
  const replies = (body) => ("top_p" in body ? failure(400, "Bad request.") : says("Yes."));
  const { requests, status, events } = await ask({ id: "gemma-4-31b-it" }, ["--temp", "0.2"], {
    replies,
    prompts: ["1", "2"],
  });
  expect(status).toBe(0);
  expect(requests.map(extras)).toEqual([
    { temperature: 0.2, top_p: 0.95 },
    { temperature: 0.2 },
    { temperature: 0.2 },
  ]);
  expect(JSON.stringify(events)).toContain("refused the settings");
});

test.each([
  ["Qwen3.8-27B", "xhigh", ["xhigh", "high"]],
  ["alias", "high", ["high", undefined]],
])("%s, refused the effort %p, is asked with the next best", async (id, refused, sent) => {
  const replies = (body) =>
    body.reasoning_effort === refused
      ? failure(400, `Unexpected reasoning effort ${refused}.`)
      : says("Yes.");
  const { requests, status } = await ask({ id }, ["--think-max"], { replies });
  expect(status).toBe(0);
  expect(requests.map((body) => body.reasoning_effort)).toEqual(sent);
});

test.each([
  ["gpt-oss:20b", {}, true],
  ["gpt-oss:20b", { applyPatch: false }, false],
  ["gpt-oss:20b", { exposure: [{ model: "gpt", hidden: ["apply_patch"] }] }, false],
  ["qwen3.5:9b", {}, false],
])("%s with the tool settings %j may apply a patch: %p", async (id, tools, may) => {
  const patch = "*** Begin Patch\n*** Add File: a.txt\n+one\n*** End Patch";
  const patching = { tool_calls: [toolCall("a", JSON.stringify({ patch }), 0, "repo_browser.apply_patch")] };
  using space = workspace();
  space.settings({ tools });
  using server = mockServer([deltas([patching], "tool_calls"), says("Done.")], { routes: listing({ id }) });
  await runJson(space, server.unnamed, ["Add it"]);
  expect(server.requests).toHaveLength(2);
  expect(await Bun.file(`${space.cwd}/a.txt`).exists()).toBe(may);
});

test("every tool that a family was trained on is one of plank's", async () => {
  const { requests } = await ask({ id: "gpt-oss-20b" }, [], { settings: { tools: { toolSearch: false } } });
  const specs = requests[0].tools.map((tool) => tool.function);
  const trained = profiles.flatMap((profile) => profile.trainedTools ?? []);
  expect(trained).toContain("apply_patch");
  expect(trained.filter((name) => findToolSpec(name, specs) === undefined)).toEqual([]);
});
