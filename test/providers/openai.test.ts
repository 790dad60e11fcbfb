import { expect, test } from "bun:test";
import { runJson, workspace } from "../support/plank.ts";
import { call, scriptedServer } from "../support/scripted-server.ts";
import { deltas, failure, mockServer, roles, says, toolCall } from "./servers.ts";

test("a tool round sends the call and its result back, and each request extends the last", async () => {
  using space = workspace();
  using server = scriptedServer([
    { thinking: "Hm.", ...call("tool_search", { query: "more" }) },
    "Done.",
    "Bye.",
  ]);
  const run = await runJson(space, server.args, ["go", "thanks"]);
  expect(run).toMatchObject({ status: 0, text: "Done.Bye.", thinking: "Hm.", ends: ["done", "done"] });
  expect(run.events.find((event) => event.type === "session")).toMatchObject({
    model: "m",
    context_window: 131072,
  });
  const [first, second, third] = server.requests;
  expect(second.messages.map((message) => message.role)).toEqual(["system", "user", "assistant", "tool"]);
  expect(second.messages[2]).toMatchObject({ reasoning_content: "Hm.", tool_calls: [{ id: "call_0_0" }] });
  expect(second.messages[3]).toEqual({
    role: "tool",
    tool_call_id: "call_0_0",
    content: run.results[0].text,
  });
  expect(third.messages.slice(0, 4)).toEqual(second.messages);
  expect(second.messages.slice(0, 2)).toEqual(first.messages);
  expect(third.tools).toEqual(first.tools);
});

async function firstRequest(flags, options = {}) {
  using space = workspace();
  using server = mockServer(() => says("Hi."), options);
  await runJson(space, [...server.args, ...flags], ["go"]);
  return server.requests[0];
}

test("only what the user set is sent, zero included", async () => {
  const always = ["model", "messages", "tools", "stream", "stream_options"];
  expect(Object.keys(await firstRequest([]))).toEqual(always);
  const cold = await firstRequest(["--temp", "0", "--seed", "0", "--top-k", "0"]);
  expect(Object.keys(cold)).toEqual([...always, "temperature", "top_k", "seed"]);
  expect(cold).toMatchObject({ temperature: 0, seed: 0, top_k: 0 });
  expect(await firstRequest(["--no-tools"])).not.toHaveProperty("tools");
});

test.each([
  ["--nothink", "none", false],
  ["--think-low", "low", true],
  ["--think-max", "high", true],
])("%s sets both the dial and the template's switch", async (flag, effort, enabled) => {
  expect(await firstRequest([flag])).toMatchObject({
    reasoning_effort: effort,
    chat_template_kwargs: { enable_thinking: enabled },
  });
});

test("a forced tool is named if it is declared, and otherwise reached through use_tool", async () => {
  expect((await firstRequest(["--tool-choice", "read"])).tool_choice.function).toEqual({ name: "read" });
  expect((await firstRequest(["--tool-choice", "delete"])).tool_choice.function).toEqual({
    name: "use_tool",
  });
  const routes = { "/v1/models": { data: [{ id: "m", owned_by: "llamacpp", meta: { n_ctx: 8192 } }] } };
  expect(await firstRequest(["--tool-choice", "read"], { routes })).toMatchObject({
    tool_choice: "required",
    tools: [{ function: { name: "read" } }],
  });
});

test.each([
  ["stream_options", [], "Unknown parameter: 'stream_options'", { stream: true }],
  ["max_tokens", ["-n", "50"], "Use 'max_completion_tokens' instead.", { max_completion_tokens: 50 }],
  [
    "chat_template_kwargs",
    ["--think"],
    "Unknown parameter: 'chat_template_kwargs'",
    { reasoning_effort: "medium" },
  ],
  ["reasoning_effort", ["--think"], '"m" does not support thinking', { stream: true }],
])(
  "a server that refuses %s is asked once with it, and from then on without",
  async (field, flags, message, kept) => {
    using space = workspace();
    using server = mockServer((body) => (field in body ? failure(400, message) : says("Hi.")));
    const run = await runJson(space, [...server.args, ...flags], ["1", "2"]);
    expect(run).toMatchObject({ text: "Hi.Hi.", status: 0 });
    expect(run.notices).toHaveLength(field === "reasoning_effort" ? 1 : 0);
    expect(server.requests).toHaveLength(3);
    expect(server.requests[2]).toMatchObject(kept);
  },
);

test("a model that takes tools only with thinking off has it turned off, and the user is told", async () => {
  using space = workspace();
  const message =
    "Function tools with reasoning_effort are not supported. Use /v1/responses or set reasoning_effort to 'none'.";
  using server = mockServer((body) =>
    body.reasoning_effort === "none" ? says("Hi.") : failure(400, message),
  );
  const run = await runJson(space, server.args, ["go"]);
  expect(run).toMatchObject({ text: "Hi.", notices: [expect.stringContaining("does not think")] });
});

/** What Devstral's template insists on. */
function strictly(body, reply) {
  const spoken = body.messages.slice(1).filter((message) => message.role !== "tool" && !message.tool_calls);
  if (
    spoken.some(({ role, content }, index) => role !== (index % 2 ? "assistant" : "user") || content === "")
  ) {
    return failure(500, "Jinja Exception: conversation roles must alternate user and assistant");
  }
  const ids = body.messages.flatMap((message) => message.tool_call_id ?? []);
  return ids.every((id) => /^[a-zA-Z\d]{9}$/.test(id))
    ? reply
    : failure(400, "Tool call IDs should be alphanumeric strings with length 9!");
}

test("a strict template gets one system message, alternating turns and ids that it accepts", async () => {
  using space = workspace();
  const denied = () =>
    deltas([{ tool_calls: [toolCall("call_1", '{"path":"a","content":"b"}', 0, "write")] }]);
  using server = mockServer((body, index) => strictly(body, index === 0 ? denied() : says("Hi.")));
  const run = await runJson(
    space,
    [...server.args, "--approve", "ask", "--max-steps", "1"],
    ["write", "never mind"],
  );
  expect(run).toMatchObject({ results: [{ ok: false }], ends: ["max_steps", "done"], text: "Hi." });
  const last = server.requests.at(-1);
  expect(roles(last)).toEqual(["system", "user", "assistant", "tool", "assistant", "user"]);
  expect(last.messages[3].tool_call_id).toBe(last.messages[2].tool_calls[0].id);
});
