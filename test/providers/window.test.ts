import { expect, test } from "bun:test";
import { asOverflow } from "../../src/engine/hosted/diagnose.ts";
import { refusal } from "../../src/engine/hosted/server-error.ts";
import { runJson, workspace } from "../support/plank.ts";
import { blocks, data, failure, mockServer, rawStream, says, windows } from "./servers.ts";

const bare = { "/v1/models": { data: [{ id: "m" }] } };

test.each([
  ["llama-server", { "/v1/models": { data: [{ id: "m", meta: { n_ctx: 8192, n_ctx_train: 131072 } }] } }],
  [
    "an older llama-server",
    {
      "/v1/models": { data: [{ id: "m", meta: { n_ctx_train: 131072 } }] },
      "/props": { total_slots: 2, default_generation_settings: { n_ctx: 8192 } },
    },
  ],
  ["vLLM and SGLang", { "/v1/models": { data: [{ id: "m", max_model_len: 8192 }] } }],
  [
    "Ollama",
    {
      "/v1/models": { data: [{ id: "m:latest", owned_by: "library", context_length: 131072 }] },
      "/api/ps": {
        models: [
          { name: "big:7b", context_length: 65536 },
          { name: "m:latest", context_length: 8192 },
        ],
      },
    },
  ],
  [
    "LM Studio",
    {
      "/v1/models": { data: [{ id: "m" }, { id: "text-embedding-nomic" }] },
      "/api/v1/models": {
        models: [
          { key: "m", max_context_length: 131072, loaded_instances: [{ config: { context_length: 8192 } }] },
        ],
      },
    },
  ],
  [
    "an older LM Studio",
    {
      ...bare,
      "/api/v0/models": { data: [{ id: "m", max_context_length: 131072, loaded_context_length: 8192 }] },
    },
  ],
  ["OpenRouter", { "/v1/models": { data: [{ id: "m", context_length: 8192 }] } }],
])("with no settings, the model and served window of %s are found", async (_name, routes) => {
  using space = workspace();
  using server = mockServer([says("Hi.")], { routes });
  const run = await runJson(space, server.unnamed, ["go"]);
  expect(run).toMatchObject({ text: "Hi.", notices: [] });
  expect(windows(run)).toEqual([8192]);
  expect(server.requests[0].model).toMatch(/^m(:latest)?$/);
});

test("one request finds the model, for the whole run", async () => {
  using space = workspace();
  using server = mockServer([says("a"), says("b")]);
  await runJson(space, server.args, ["1", "2"]);
  expect(server.seen.map(({ pathname }) => pathname)).toEqual([
    "/v1/models",
    ...Array(2).fill("/v1/chat/completions"),
  ]);
});

test("several models and no name is a usage error that lists them", async () => {
  using space = workspace();
  using server = mockServer([], { routes: { "/v1/models": { data: [{ id: "a" }, { id: "b" }] } } });
  const run = await runJson(space, server.unnamed, ["go"]);
  expect(run.status).toBe(2);
  expect(run.notices.join() + run.stderr).toContain("with --model. It lists a, b.");
});

test("the reply's limit is clamped to the room left, and --ctx beats the server", async () => {
  using space = workspace();
  using server = mockServer([says("a", { prompt_tokens: 1500, completion_tokens: 1 }), says("b")]);
  const run = await runJson(
    space,
    [...server.args, "-c", "8k", "-n", "32000"],
    ["word ".repeat(800), "more"],
  );
  expect(windows(run)).toEqual([8192]);
  expect(server.requests[1].max_tokens).toBeWithin(8192 - 1600, 8192 - 1501);
});

test("a limit on the reply that overflows the window is lowered, not compacted for", async () => {
  using space = workspace();
  const message =
    "This model's maximum context length is 6048 tokens. However, you requested 9000 tokens (1000 in the messages, 8000 in the completion).";
  using server = mockServer((body) => (body.max_tokens > 5048 ? failure(400, message) : says("Hi.")));
  expect(await runJson(space, [...server.args, "-n", "8000"], ["word ".repeat(500)])).toMatchObject({
    text: "Hi.",
    status: 0,
  });
});

test.each([
  ["openai", "max_tokens is too large: 9000. This model supports at most 4096 completion tokens."],
  ["openai", "Invalid max_tokens value, the valid range of max_tokens is [1, 4096]"],
  ["anthropic", "max_tokens: 9000 > 4096, which is the maximum allowed number of output tokens for m"],
])("a model's own limit on a reply is learnt once, from %s's %p", async (provider, message) => {
  using space = workspace();
  const answer = () => (provider === "openai" ? says("Hi.") : blocks(["Hi."]));
  using server = mockServer((body) => (body.max_tokens > 4096 ? failure(400, message) : answer()), {
    provider,
  });
  const run = await runJson(space, [...server.args, "-n", "9000"], ["one", "two"]);
  expect(run.ends).toEqual(["done", "done"]);
  expect(server.requests.map((body) => body.max_tokens)).toEqual([9000, 4096, 4096]);
  expect(windows(run)).toEqual([131072]);
});

test.each([
  [3000, "done"],
  [8000, "error"],
])("a prompt that takes %d tokens, more than was reckoned, ends as %p", async (tokens, end) => {
  using space = workspace();
  const message =
    "This model's maximum context length is 8192 tokens. However, you requested more output tokens.";
  const routes = { "/v1/models": { data: [{ id: "m", max_model_len: 8192 }] } };
  const reply = (body) => (tokens + body.max_tokens > 8192 ? failure(400, message) : blocks(["Hi."]));
  using server = mockServer(reply, { provider: "anthropic", routes });
  expect((await runJson(space, server.args, ["go"])).ends).toEqual([end]);
  expect(server.requests.length).toBeWithin(2, 4);
});

test("a model that loads at its first request has its window asked for again", async () => {
  using space = workspace();
  const loaded = () => ({ models: server.requests.length > 0 ? [{ name: "m", context_length: 4096 }] : [] });
  using server = mockServer([says("a"), says("b")], { routes: { ...bare, "/api/ps": loaded } });
  const run = await runJson(space, server.args, ["1", "2"]);
  expect(windows(run)).toEqual([32768, 4096]);
  expect(run.notices).toEqual([]);
});

test("a window that nothing tells is assumed aloud, once", async () => {
  using space = workspace();
  using server = mockServer([says("a"), says("b")], { routes: bare });
  const run = await runJson(space, server.args, ["1", "2"]);
  expect(run.notices).toEqual([expect.stringContaining("assumes 32,768 tokens. Set it with --ctx")]);
});

test("a prompt that the server cut silently gets a warning with the fix, and shrinks the window", async () => {
  using space = workspace();
  using server = mockServer(() => says("Hi.", { prompt_tokens: 4096, completion_tokens: 2 }));
  const run = await runJson(space, server.args, ["lorem ipsum dolor ".repeat(3000), "/model"]);
  expect(run.notices).toEqual([expect.stringMatching(/read only 4,096 tokens.*OLLAMA_CONTEXT_LENGTH/)]);
  expect(windows(run)).toEqual([131072, 4096]);
});

test("text that packs into few tokens is no sign of a cut", async () => {
  using space = workspace();
  using server = mockServer(() => says("Hi.", { prompt_tokens: 4096, completion_tokens: 2 }));
  const run = await runJson(space, server.args, [`${" ".repeat(48)}value\n${"-".repeat(80)}\n`.repeat(700)]);
  expect(run).toMatchObject({ text: "Hi.", notices: [] });
});

const overflows = [
  [
    "llama-server",
    { message: "request (9000 tokens) exceeds the available context size (8192 tokens), try increasing it" },
  ],
  [
    "an older llama-server",
    { message: "the request exceeds the available context size", n_prompt_tokens: 9000, n_ctx: 8192 },
  ],
  [
    "vLLM and OpenAI",
    {
      message:
        "This model's maximum context length is 8192 tokens. However, your messages resulted in 9000 tokens.",
    },
  ],
  [
    "a newer vLLM",
    { message: "You passed 9000 input tokens. However, the model's context length is only 8192 tokens." },
  ],
  [
    "vLLM's engine",
    { message: "The decoder prompt (length 9000) is longer than the maximum model length of 8192." },
  ],
  [
    "a newer OpenAI",
    { message: "Input tokens exceed the configured limit of 8192 tokens.", code: "context_length_exceeded" },
  ],
  ["SGLang", { message: "The input (9000 tokens) is longer than the model's context length (8192 tokens)." }],
  [
    "LM Studio",
    "Trying to keep the first 9000 tokens when context the overflows. However, the model is loaded with context length of only 8192 tokens, which is not enough.",
  ],
  ["a newer LM Studio", "Cannot truncate prompt with n_keep (9000) >= n_ctx (8192)"],
  ["Anthropic", { type: "invalid_request_error", message: "prompt is too long: 9000 tokens > 8192 maximum" }],
  [
    "Mistral",
    { message: "Prompt contains 9000 tokens, too large for model with 8192 maximum context length" },
  ],
  ["vLLM's entry point", "Input length (9000) exceeds model's maximum context length (8192)."],
  ["SGLang's scheduler", "Input length (9000 tokens) exceeds the maximum allowed length (8192 tokens)."],
  [
    "vLLM, for the reply alone",
    "max_tokens=9000 cannot be greater than max_model_len=max_total_tokens=8192.",
  ],
  ["Anthropic, with the reply", "input length and `max_tokens` exceed context limit: 8000 + 1000 > 8192"],
  ["xAI", "This model's maximum prompt length is 8192 but the request contains 9000 tokens"],
  ["ds4", "Prompt has 9000 tokens, but the configured context size is 8192 tokens"],
  ["DashScope", "Range of input length should be [1, 8192]"],
  ["Kimi", "Your request exceeded model token limit: 8192 (requested: 9000)"],
  ["Copilot", "prompt token count of 9000 exceeds the limit of 8192"],
];

test.each(overflows)("the overflow error of %s gives the real limit", (_name, error) => {
  expect(asOverflow(refusal(JSON.stringify({ error }), { url: "u", status: 400 }))?.contextWindow).toBe(8192);
});

test("Ollama's overflow error gives the excess, which is no limit", () => {
  const error = "prompt too long; exceeded max context length by 100 tokens";
  const overflow = asOverflow(refusal(JSON.stringify({ error }), { url: "u", status: 400 }));
  expect(overflow.message).toContain(error);
  expect(overflow.contextWindow).toBeUndefined();
});

test("a rate limit counted in tokens is no overflow", () => {
  const error = {
    message: "Request too large for gpt-4o on tokens per min (TPM): Limit 30000, Requested 40000.",
  };
  expect(asOverflow(refusal(JSON.stringify({ error }), { url: "u", status: 429 }))).toBeUndefined();
  expect(asOverflow(refusal(JSON.stringify({ error }), { url: "u", status: 413 }))).toBeUndefined();
});

const [[, error]] = overflows;

test.each([
  ["a 400", () => Response.json({ error }, { status: 400 })],
  ["a 500", () => Response.json({ error }, { status: 500 })],
  ["an event", () => rawStream(data({ error }))],
])(
  "an overflow sent as %s is named, teaches the window, and is not sent again as it was",
  async (_form, reply) => {
    using space = workspace();
    using server = mockServer(reply);
    const run = await runJson(space, server.args, ["go", "/model"]);
    expect(run.notices.at(-1)).toContain("does not fit");
    expect(windows(run)).toEqual([131072, 8192]);
    expect(new Set(server.requests.map((body) => JSON.stringify(body))).size).toBe(server.requests.length);
  },
);
