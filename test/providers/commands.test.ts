import { expect, test } from "bun:test";
import { parseTarget } from "../../src/features/models/target.ts";
import { usageTotals } from "../../src/features/models/usage.ts";
import { memoryConversation } from "../../src/session/memory.ts";
import { tinyModel } from "../models/tiny.ts";
import { runJson, startJson, workspace } from "../support/plank.ts";
import { blocks, deltas, mockServer, says, toolCall } from "./servers.ts";

const squeeze = (text) => text.replaceAll(/\s+/g, " ").trim();

test("/usage adds up input, output, cache reads and writes, and gives the hit rate", async () => {
  using space = workspace();
  const replies = [
    blocks(["a"], { usage: { input_tokens: 100, cache_creation_input_tokens: 1900 } }),
    blocks(["b"], {
      usage: { input_tokens: 50, cache_read_input_tokens: 1900, cache_creation_input_tokens: 50 },
    }),
  ];
  using server = mockServer(replies, { provider: "anthropic" });
  await using plank = startJson(space, server.args);
  expect((await plank.ask("/usage")).text).toBe("No tokens used yet.\n");
  await plank.ask("1");
  await plank.ask("2");
  expect(squeeze((await plank.ask("/usage")).text)).toBe(
    "m: tokens in 2 requests Input 4,000 Output 50 Cache reads 1,900 Cache writes 1,950 Hit rate 48%",
  );
  await plank.ask("/new");
  expect((await plank.ask("/usage")).text).toBe("No tokens used yet.\n");
});

test("/usage still counts the turns from before a resume or a rollback", async () => {
  using space = workspace();
  using server = mockServer(() => says("Hi.", { prompt_tokens: 700, completion_tokens: 3 }));
  await runJson(space, server.args, ["one", "/checkpoint", "two"]);
  const run = await runJson(space, [...server.args, "--continue"], ["/rollback", "three", "/usage"]);
  expect(squeeze(run.text)).toContain("m: tokens in 3 requests Input 2,100 Output 9 ");
});

test("/usage sets reused against prefilled tokens for a local model", async () => {
  const session = memoryConversation({ system: "", tools: [], project: "" });
  const feature = usageTotals({
    engines: { info: { model: "small" } },
    settings: {},
    conversation: () => session,
  });
  feature.observe({ type: "usage", lane: "main", promptTokens: 1000, reusedTokens: 900, generatedTokens: 7 });
  expect(squeeze(await feature.commands[0].run())).toEndWith("Reused 900 Prefilled 100 Hit rate 90%");
});

test("/model carries the conversation to another provider, without the first one's reasoning or ids", async () => {
  using space = workspace();
  const call = toolCall("functions.tool_search:0", '{"query":"more"}');
  using first = mockServer([
    deltas([{ reasoning: "Private." }, { tool_calls: [call] }]),
    says("Found."),
    says("Again."),
  ]);
  const thought = { type: "thinking", thinking: "Signed.", signature: "sig" };
  const routes = { "/v1/models": { data: [{ id: "other", max_input_tokens: 200000 }] } };
  using second = mockServer([blocks([thought, "Hello."])], { provider: "anthropic", routes });
  const prompts = [
    "go",
    `/model anthropic:other ${second.root}`,
    "hi",
    `/model openai:m ${first.root}`,
    "back",
    "/usage",
  ];
  const run = await runJson(space, first.args, prompts);
  expect(run.text).toContain("Switched to other (anthropic), with a window of 200,000 tokens.");
  expect(run.text).toMatch(/m: tokens in 3 requests.*other: tokens in 1 request/s);
  const [, { content: calls }, { content: results }] = second.requests[0].messages;
  expect(calls).toEqual([
    { type: "tool_use", id: expect.stringMatching(/^\w+$/), name: "tool_search", input: { query: "more" } },
  ]);
  expect(results[0].tool_use_id).toBe(calls[0].id);
  expect(first.requests[2].messages.slice(0, 4)).toEqual(first.requests[1].messages);
  expect(first.requests[2].messages[2].tool_calls[0].id).toBe(call.id);
  expect(first.requests[2].messages.at(-2)).toEqual({ role: "assistant", content: "Hello." });
});

test("a failed /model changes nothing, and a good one is asked for by name", async () => {
  using space = workspace();
  const entry = (id) => ({ id, owned_by: "vllm", max_model_len: 65536 });
  using server = mockServer(() => says("Hi."), {
    routes: { "/v1/models": { data: [entry("m"), entry("big")] } },
  });
  const run = await runJson(space, server.args, [
    "/model bug",
    "/model missing.gguf",
    "/model",
    "1",
    "/model big",
    "2",
  ]);
  expect(run.ends).toEqual(["error", "error", "done", "done", "done", "done"]);
  expect(run.notices[0]).toContain('no model named "bug". It lists big, m.');
  expect(run.text).toStartWith("Using m (openai), with a window of 65,536 tokens.");
  expect(server.requests.map((body) => body.model)).toEqual(["m", "big"]);
});

test.each([
  ["qwen3:8b", "openai", "qwen3:8b"],
  ["org/name", "openai", "org/name"],
  ['"My Models/a.GGUF"', undefined, "My Models/a.GGUF"],
  ["~/models/a", undefined, "~/models/a"],
  ["hf:owner/repo:Q4_K_M", undefined, "hf:owner/repo:Q4_K_M"],
  ["openai:a.gguf", "openai", "a.gguf"],
  ["anthropic:", "anthropic", undefined],
])("/model %s", (argument, provider, model) => {
  const present = { provider: "openai", baseUrl: "localhost:8080" };
  expect(parseTarget(argument, present, "openai")).toEqual({ provider, model, baseUrl: present.baseUrl });
});

test("/model never sends one provider's key to a host that was named for the other", () => {
  const present = { provider: "openai", baseUrl: "https://gateway.example/v1" };
  expect(() => parseTarget("anthropic:m", present, "openai")).toThrow("Give the address too");
  expect(() => parseTarget("anthropic:m", { ...present, provider: undefined }, "openai")).toThrow(
    "Give the address",
  );
});

test("/model moves a conversation to a local model and back", async () => {
  using space = workspace();
  using server = mockServer([says("From the server."), says("Back.")]);
  const model = await tinyModel({ kind: "dense", contextLength: 8192 });
  const flags = ["--no-tools", "-t", "1", "-n", "4", "--backend", "cpu"];
  const prompts = ["one", `/model ${model}`, "two", "/model openai:m", "three", "/usage"];
  const run = await runJson(space, [...server.args, ...flags], prompts);
  expect(run.ends).toEqual(prompts.map(() => "done"));
  expect(run.text).toMatch(/Switched to .* \(local\).*Switched to m \(openai\).*Cache reads.*Prefilled/s);
  expect(server.requests).toHaveLength(2);
  const spoken = server.requests[1].messages.filter(({ role }) => role === "user");
  expect(spoken.map(({ content }) => content).join()).toMatch(/one.*two.*three/s);
});
