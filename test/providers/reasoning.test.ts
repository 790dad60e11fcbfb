import { expect, test } from "bun:test";
import { pastLength } from "../../src/core/reasoning.ts";
import { filler } from "../bench/support/measure.ts";
import { runJson, workspace } from "../support/plank.ts";
import { call, scriptedServer } from "../support/scripted-server.ts";
import { blocks, failure, mockServer } from "./servers.ts";

const env = { PLANK_ENGINE_KEEP_REASONING: "false" };
const look = (thinking) => ({ ...call("list"), thinking });
const reasoningIn = ({ messages }) => messages.flatMap((message) => message.reasoning_content ?? []);

test.each([
  ["user done", 2],
  ["user done note calls result", 2],
  ["user calls result user", 0],
  ["user length note", 0],
  ["user length note done", 4],
  ["user interrupted note user calls result", 2],
  ["user length note calls result user", 0],
])("the finished turns of %p are %p messages", (kinds, length) => {
  const reply = (kind) => ({
    type: "assistant",
    text: "Yes.",
    stop: kind,
    calls: kind === "calls" ? [{}] : [],
  });
  const messages = kinds.split(" ").map((type) => (/user|note|result/.test(type) ? { type } : reply(type)));
  expect(pastLength(messages)).toBe(length);
});

test("only the reasoning of the turn under way is sent, in a field or in tags", async () => {
  using space = workspace();
  using server = scriptedServer([look("a"), "<think>b</think>One.", look("c"), "Two."]);
  expect(await runJson(space, server.args, ["1", "2"], { env })).toMatchObject({
    thinking: "abc",
    status: 0,
  });
  expect(server.requests.map(reasoningIn)).toEqual([[], ["a"], [], ["c"]]);
  expect(server.requests[2].messages.at(-2)).toEqual({ role: "assistant", content: "One." });
});

test("Anthropic's signed blocks go back whole within a turn, and not after it", async () => {
  using space = workspace();
  const signed = (signature) => ({ type: "thinking", thinking: "Hmm.", signature });
  const round = (id) => [
    signed(id),
    { type: "redacted_thinking", data: id },
    { type: "tool_use", id, name: "list", input: {} },
  ];
  const turn = (id) => [blocks(round(id), { stop: "tool_use" }), blocks([signed("end"), "Done."])];
  using server = mockServer([...turn("a"), ...turn("b")], { provider: "anthropic" });
  await runJson(space, server.args, ["1", "2"], { env });
  const replies = server.requests[3].messages.filter(({ role }) => role === "assistant");
  expect(replies.map(({ content }) => content)).toEqual([
    round("a").slice(2),
    [{ type: "text", text: "Done." }],
    round("b"),
  ]);
});

test("a server that needs past reasoning gets it, and the user is told", async () => {
  using space = workspace();
  const refusal = failure(
    400,
    "The `reasoning_content` in the thinking mode must be passed back to the API.",
  );
  using server = scriptedServer([look("a"), "One.", refusal, "Two.", "Three."]);
  const run = await runJson(space, server.args, ["1", "2", "3"], { env });
  expect(server.requests.map(reasoningIn)).toEqual([[], ["a"], [], ["a"], ["a"]]);
  expect(run.notices).toEqual([expect.stringContaining("needs past reasoning")]);
});

test("dropped reasoning neither shows in /context nor brings on a compaction", async () => {
  const play = async (keep) => {
    using space = workspace();
    const reply = { thinking: filler(2000), text: "Done." };
    using server = scriptedServer(() => reply, { contextWindow: 8192 });
    const prompts = ["1", "/context", "2", "3", "4"];
    const run = await runJson(space, server.args, prompts, { env: { PLANK_ENGINE_KEEP_REASONING: keep } });
    const used = Number(/Context: ([\d,]+)/.exec(run.text)[1].replace(",", ""));
    return { ...run, unexplained: Math.abs(used - run.usage[1].prompt_tokens) };
  };
  const [kept, dropped] = await Promise.all([play("true"), play("false")]);
  expect(kept.text).toContain("Thinking");
  expect(kept.notices.join()).toMatch(/Compacted|Cleared/);
  expect(dropped.text).not.toContain("Thinking");
  expect(dropped.notices).toEqual([]);
  expect(dropped.unexplained).toBeLessThan(50);
});
