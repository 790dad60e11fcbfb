import { expect, test } from "bun:test";
import { runJson, workspace } from "../support/plank.ts";
import { blocks, failure, mockServer, namedEvents, rawStream, roles, windows } from "./servers.ts";

const provider = "anthropic";
const cached = { type: "ephemeral" };
const use = (id, input = { query: "more" }) => ({ type: "tool_use", id, name: "tool_search", input });
const thought = (signature) => ({ type: "thinking", thinking: "Let me see.", signature });
const listing = (entry) => ({ "/v1/models": { data: [{ id: "m", ...entry }] } });

test("a tool round sends every block back as it came, and moves the cache breakpoints on", async () => {
  using space = workspace();
  const content = [
    thought("sig1"),
    { type: "redacted_thinking", data: "opaque" },
    { type: "text", text: "First this." },
    use("toolu_1"),
    { ...thought("sig2"), thinking: "" },
    { type: "text", text: "Then that." },
    use("toolu_2", {}),
  ];
  const usage = { input_tokens: 10, cache_read_input_tokens: 3000, cache_creation_input_tokens: 200 };
  using server = mockServer(
    [blocks(content, { stop: "tool_use" }), blocks(["Done."], { usage }), blocks(["Bye."])],
    { provider },
  );
  const run = await runJson(space, server.args, ["go", "thanks"]);
  expect(run).toMatchObject({ status: 0, thinking: "Let me see.", results: [{ ok: true }, { ok: false }] });
  expect(run.usage[1]).toMatchObject({ prompt_tokens: 3210, reused_tokens: 3000, generated_tokens: 25 });
  expect(server.seen.at(-1).headers["anthropic-version"]).toBe("2023-06-01");
  const [first, second, third] = server.requests;
  expect(Object.keys(first)).toEqual(["model", "max_tokens", "system", "messages", "tools", "stream"]);
  expect(second.messages[1]).toEqual({ role: "assistant", content });
  expect(second.messages[2].content).toMatchObject([
    { type: "tool_result", tool_use_id: "toolu_1", content: run.results[0].text },
    { type: "tool_result", tool_use_id: "toolu_2", is_error: true, cache_control: cached },
  ]);
  expect(roles(third)).toEqual(["user", "assistant", "user", "assistant", "user"]);
  expect(third.system[0].cache_control).toEqual(cached);
  const marked = third.messages.map((message) => message.content.some((block) => block.cache_control));
  expect(marked).toEqual([false, false, true, false, true]);
});

test("the window, the reply's limit and the way to think come from the model's entry", async () => {
  using space = workspace();
  const capabilities = { thinking: { types: { adaptive: { supported: true } } } };
  const routes = listing({ max_input_tokens: 200000, max_tokens: 64000, capabilities });
  using server = mockServer([blocks(["Hi."])], { provider, routes });
  const run = await runJson(space, ["--provider", provider, "--base-url", server.root, "--think"], ["go"]);
  expect(windows(run)).toEqual([200000]);
  expect(server.requests[0]).toMatchObject({
    max_tokens: 64000,
    thinking: { type: "adaptive" },
    output_config: { effort: "medium" },
  });
});

test.each([
  [["--think"], { type: "enabled", budget_tokens: 8192 }],
  [["--think", "-n", "4000"], { type: "enabled", budget_tokens: 3000 }],
  [["--think", "-n", "1000"], undefined],
  [["--think", "--tool-choice", "required"], undefined],
  [["--nothink"], { type: "disabled" }],
])("thinking with %p stays within the API's rules", async (flags, thinking) => {
  using space = workspace();
  using server = mockServer(() => blocks(["Hi."]), { provider });
  await runJson(space, [...server.args, ...flags], ["go"]);
  expect(server.requests[0].thinking).toEqual(thinking);
});

test("thinking whose signature no longer holds is dropped, and later thinking is kept", async () => {
  using space = workspace();
  const stale = failure(400, "messages.1.content.0: Invalid `signature` in `thinking` block.");
  const replies = [blocks([thought("old"), "a"]), stale, blocks([thought("new"), "b"]), blocks(["c"])];
  using server = mockServer(replies, { provider });
  expect(await runJson(space, server.args, ["1", "2", "3"])).toMatchObject({ text: "abc", status: 0 });
  const sent = server.requests[3].messages.flatMap(({ content }) =>
    content.flatMap((block) => block.signature ?? []),
  );
  expect(sent).toEqual(["new"]);
});

test("a reply cut at its limit runs no call, and replays no unsigned thinking or broken input", async () => {
  using space = workspace();
  const cut = blocks([thought(""), use("toolu_1", '{"query":"mo')], { stop: "max_tokens" });
  using server = mockServer([cut, blocks(["Sorry."])], { provider });
  const run = await runJson(space, server.args, ["go"]);
  expect(run.results).toMatchObject([{ ok: false, text: expect.stringContaining("cut off") }]);
  expect(server.requests[1].messages[1].content).toEqual([use("toolu_1", {})]);
});

const overloaded = { type: "error", error: { type: "overloaded_error", message: "Overloaded" } };
const begun = [{ type: "content_block_start", index: 0, content_block: { type: "text", text: "Hel" } }];

test.each([
  ["an error event", [...begun, overloaded], "Overloaded"],
  ["no stop reason", begun, "stopped before its end"],
])("a reply that ends in %s fails", async (_kind, events, cause) => {
  using space = workspace();
  using server = mockServer([rawStream(namedEvents(events))], { provider });
  expect(await runJson(space, server.args, ["go"])).toMatchObject({
    status: 1,
    notices: [expect.stringContaining(cause)],
  });
});

test("an overload before the first token is tried again, and a refusal is reported", async () => {
  using space = workspace();
  using server = mockServer([rawStream(namedEvents([overloaded])), blocks(["No."], { stop: "refusal" })], {
    provider,
  });
  const run = await runJson(space, server.args, ["go"]);
  expect(run.text).toBe("No.");
  expect(run.notices).toEqual([
    expect.stringContaining("Trying again"),
    expect.stringContaining("refused or filtered"),
  ]);
});
