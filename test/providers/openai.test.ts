import { expect, test } from "bun:test";
import { runJson, workspace } from "../support/plank.ts";
import { call, scriptedServer } from "../support/scripted-server.ts";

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
