import { expect, test } from "bun:test";
import { workspace } from "../support/plank.ts";
import { configure, mock, play } from "./support.ts";

test.each([
  ["read-only calls start together", "peek", ["tool_call", "tool_call", "tool_result", "tool_result"]],
  ["a batch with any other runs in order", "echo", ["tool_call", "tool_result", "tool_call", "tool_result"]],
])("%s", async (_, second, order) => {
  using space = workspace();
  configure(space, { mock: mock() });
  const calls = ["peek", second].map((name, index) => ({ name: `mcp__mock__${name}`, arguments: { index } }));
  const { events, said } = await play(space, [{ calls }]);
  expect(events.map(({ type }) => type).filter((type) => type.startsWith("tool_"))).toEqual(order);
  expect(said).toEqual([
    expect.stringContaining('peek {"index":0}'),
    expect.stringContaining(`${second} {"index":1}`),
  ]);
});
