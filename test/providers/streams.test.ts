import { expect, test } from "bun:test";
import { eventually, runJson, runPlank, startJson, workspace } from "../support/plank.ts";
import { chunk, eventStream } from "../support/scripted-server.ts";
import { data, deltas, failure, mockServer, rawStream, roles, says, stalled, toolCall } from "./servers.ts";

const query = (word) => JSON.stringify({ query: word });
const each = (...pieces) => pieces.map((piece) => ({ tool_calls: [piece] }));
const more = (args, fields = {}) => ({ index: 0, ...fields, function: { arguments: args } });

test.each([
  ["index 0, object arguments", each(toolCall("a", { query: "one" }), toolCall("b", { query: "two" }))],
  ["index 0 and no ids", each(toolCall(undefined, query("one")), toolCall(undefined, query("two")))],
  ["one id for both", each(toolCall("a", query("one"), 0), toolCall("a", query("two"), 1))],
  ["one id and one index", each(toolCall("a", query("one")), toolCall("a", query("two")))],
  ["no index", [{ tool_calls: [toolCall("a", query("one"), null), toolCall("b", query("two"), null)] }]],
  [
    "interleaved pieces",
    each(
      toolCall("a", '{"query":'),
      toolCall("b", '{"que', 1),
      more('"one"}'),
      more('ry":"two"}', { index: 1 }),
    ),
  ],
  [
    "the name or a new id on every piece",
    each(
      toolCall("a", '{"query"'),
      toolCall("a", ':"one"}'),
      toolCall("b", '{"query":'),
      more('"two"}', { id: "c" }),
    ),
  ],
])("two calls with %s both run, though the finish is stop", async (_shape, stream) => {
  using space = workspace();
  using server = mockServer([deltas(stream), says("Done.")]);
  const run = await runJson(space, server.args, ["go"]);
  expect(run.calls.map((call) => call.arguments.query)).toEqual(["one", "two"]);
  const [assistant, ...results] = server.requests[1].messages.slice(2);
  const ids = assistant.tool_calls.map((call) => call.id);
  expect(new Set(ids.filter(Boolean)).size).toBe(2);
  expect(results.map((result) => result.tool_call_id)).toEqual(ids);
});

test("an empty call list is no call, whatever the finish says", async () => {
  using space = workspace();
  using server = mockServer([
    deltas([{ content: "Hi.", tool_calls: [] }, { tool_calls: null }], "tool_calls"),
  ]);
  expect(await runJson(space, server.args, ["go"])).toMatchObject({ text: "Hi.", calls: [], status: 0 });
});

test("a server that does not stream, and gives no usage, still works", async () => {
  using space = workspace();
  const whole = (message) => Response.json({ choices: [{ message, finish_reason: "stop" }] });
  using server = mockServer([
    whole({ tool_calls: [toolCall("a", query("one"))] }),
    whole({ content: "Hi." }),
  ]);
  const run = await runJson(space, server.args, ["go"]);
  expect(run).toMatchObject({ text: "Hi.", results: [{ ok: true }], status: 0 });
  expect(run.usage[1].prompt_tokens).toBeGreaterThan(run.usage[0].prompt_tokens);
  expect(run.usage[1].generated_tokens).toBe(1);
});

const token = data(chunk({ content: "Hel" }));

test.each([
  ["an error: line", `${token}error: {"code":500,"message":"the GPU fell over"}\n\n`, "the GPU fell over"],
  ["a plain error: line", `${token}error: the GPU fell over\n\ndata: [DONE]\n\n`, "the GPU fell over"],
  ["an error object", token + data({ error: { message: "the GPU fell over" } }), "the GPU fell over"],
  ["an error event", `${token}event: error\ndata: the GPU fell over\n\n`, "the GPU fell over"],
  ["no finish", token, "stopped before its end"],
  ["no finish but [DONE]", `${token}data: [DONE]\n\n`, "stopped before its end"],
  ["half an event", `${token}data: {"choi`, "stopped before its end"],
  ["an abort", token + data(chunk({}, "abort")), "stopped before its end"],
  [
    "a call and no finish",
    data(chunk({ tool_calls: [toolCall("a", query("x"))] })),
    "stopped before its end",
  ],
])("a stream with %s fails in one line and runs nothing", async (_shape, stream, cause) => {
  using space = workspace();
  using server = mockServer([rawStream(stream)]);
  const run = await runJson(space, server.args, ["go"]);
  expect(run).toMatchObject({
    status: 1,
    ends: ["error"],
    calls: [],
    notices: [expect.stringContaining(cause)],
  });
  expect(server.requests).toHaveLength(1);
});

test("a server that dies in a reply is reported, and the conversation goes on elsewhere", async () => {
  using space = workspace();
  using dying = mockServer([stalled(token)]);
  using next = mockServer([says("Back.")]);
  await using plank = startJson(space, dying.args);
  await plank.send({ type: "prompt", text: "first words" });
  await plank.until((event) => event.type === "text");
  dying[Symbol.dispose]();
  expect(await plank.untilEnd()).toMatchObject({
    ends: ["error"],
    notices: [expect.stringContaining("stopped before")],
  });
  await plank.ask(`/model m ${next.root}`);
  expect((await plank.ask("again")).text).toBe("Back.");
  expect(roles(next.requests[0])).toEqual(["system", "user"]);
  expect(next.requests[0].messages[1].content).toMatch(/first words\s+again$/);
});

test("an interrupt closes the connection, keeps the text and drops the unfinished call", async () => {
  using space = workspace();
  const signals = [];
  using server = mockServer((_body, index, request) => {
    signals.push(request.signal);
    return index === 0 ? stalled(token + data(chunk({ tool_calls: [toolCall("a", '{"qu')] }))) : says("Hi.");
  });
  await using plank = startJson(space, server.args);
  await plank.send({ type: "prompt", text: "go" });
  await plank.until((event) => event.type === "text");
  await plank.send({ type: "interrupt" });
  expect(await plank.untilEnd()).toMatchObject({ ends: ["interrupted"], calls: [] });
  await eventually(() => signals[0].aborted);
  await plank.ask("again");
  expect(server.requests[1].messages[2]).toEqual({ role: "assistant", content: "Hel" });
});

test.each([
  ["reasoning", [{ reasoning: "Let me " }, { reasoning: "see." }], { reasoning: "Let me see.", content: "" }],
  [
    "reasoning_content",
    [{ reasoning_content: "Let me see." }],
    { reasoning_content: "Let me see.", content: "" },
  ],
  [
    "both fields at once",
    [{ reasoning: "Let me see.", reasoning_content: "Let me see." }],
    { reasoning: "Let me see.", reasoning_content: "Let me see.", content: "" },
  ],
  [
    "inline tags",
    [{ content: "<thi" }, { content: "nk>Let me see.</th" }, { content: "ink>\n\n" }],
    { content: "<think>Let me see.</think>\n\n" },
  ],
  [
    "signed details",
    [
      {
        reasoning: "Let me see.",
        reasoning_details: [{ type: "reasoning.text", text: "Let me see.", index: 0 }],
      },
      { reasoning_details: [{ type: "reasoning.text", signature: "s", index: 0 }] },
    ],
    {
      content: "",
      reasoning: "Let me see.",
      reasoning_details: [{ type: "reasoning.text", text: "Let me see.", signature: "s", index: 0 }],
    },
  ],
])("reasoning in %s is shown as thinking and goes back as it came", async (_form, stream, sent) => {
  using space = workspace();
  const call = { id: "a", type: "function", function: { name: "tool_search", arguments: query("x") } };
  using server = mockServer([deltas([...stream, { tool_calls: [call] }]), says("Use <think> tags.")]);
  const run = await runJson(space, server.args, ["go"]);
  expect(run).toMatchObject({ thinking: "Let me see.", text: "Use <think> tags." });
  expect(server.requests[1].messages[2]).toEqual({ role: "assistant", tool_calls: [call], ...sent });
});

test("broken arguments are never sent back", async () => {
  using space = workspace();
  using server = mockServer((body, index) => {
    if (JSON.stringify(body.messages.flatMap((message) => message.tool_calls ?? [])).includes("pa")) {
      return failure(500, "Failed to parse tool call arguments as JSON");
    }
    return index === 0 ? deltas(each(toolCall("a", '{"pa')), "tool_calls") : says("Sorry.");
  });
  const run = await runJson(space, server.args, ["go"]);
  expect(run).toMatchObject({ status: 0, text: "Sorry.", results: [{ ok: false }] });
  expect(server.requests[1].messages[2].tool_calls[0].function.arguments).toBe("{}");
});

test("the call that the length limit cut is not run, even if the server closed its JSON", async () => {
  using space = workspace();
  const calls = each(toolCall("a", query("one")), toolCall("b", query("tw"), 1));
  using server = mockServer([deltas(calls, "length"), says("Sorry.")]);
  const run = await runJson(space, server.args, ["go"]);
  expect(run.results).toMatchObject([{ ok: true }, { ok: false, text: expect.stringContaining("cut off") }]);
});

test("cached tokens are read from each server's own field", async () => {
  using space = workspace();
  const usage = { prompt_tokens: 3000, completion_tokens: 5 };
  using server = mockServer([
    says("a", { ...usage, prompt_tokens_details: { cached_tokens: 100 } }),
    says("b", { ...usage, prompt_cache_hit_tokens: 200 }),
    eventStream([{ ...chunk({ content: "c" }, "stop"), usage, timings: { cache_n: 300 } }]),
  ]);
  const run = await runJson(space, server.args, ["1", "2", "3"]);
  expect(run.usage.map((event) => event.reused_tokens)).toEqual([100, 200, 300]);
});

test("thinking whose opening tag is in the template stays out of the answer", async () => {
  using space = workspace();
  const content = "Let me see.\n</think>\n\nFour.";
  const quoted = "Like this:\n```\n</think>\n```";
  using server = mockServer([says(content), says(quoted)]);
  expect((await runPlank(space, [...server.args, "-p", "go"])).stdout).toBe("Four.\n");
  expect((await runPlank(space, [...server.args, "--continue", "-p", "how?"])).stdout).toBe(`${quoted}\n`);
  expect(server.requests[1].messages[2]).toEqual({ role: "assistant", content });
});

test("reasoning with no answer goes back in its field", async () => {
  using space = workspace();
  using server = mockServer((_body, index) => (index === 0 ? deltas([{ reasoning: "Hm." }]) : says("Four.")));
  await runJson(space, server.args, ["go", "well?"]);
  expect(server.requests[1].messages[2]).toMatchObject({
    role: "assistant",
    reasoning: "Hm.",
    content: "(no reply)",
  });
});

test("a call is not run when calls are banned and the server sends one anyway", async () => {
  using space = workspace();
  using server = mockServer([deltas([{ content: "Hi." }, ...each(toolCall("a", query("x")))])]);
  const run = await runJson(space, [...server.args, "--tool-choice", "none"], ["go"]);
  expect(run).toMatchObject({ text: "Hi.", calls: [], status: 0 });
});
