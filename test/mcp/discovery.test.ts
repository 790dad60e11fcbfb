import { expect, test } from "bun:test";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { estimateTokens } from "../../src/core/text.ts";
import { Toolbox } from "../../src/agent/tools/toolbox.ts";
import { startJson, workspace } from "../support/plank.ts";
import { call, scriptedServer } from "../support/scripted-server.ts";
import { configure, mock, play, received } from "./support.ts";

const declared = (request) => request.tools.map((tool) => tool.function.name);

test("200 tools that arrive late cost a short note, and the prompt only grows", async () => {
  using space = workspace();
  const [bare] = (await play(space, [])).requests;
  const gate = join(space.root, "gate");
  configure(space, { archive: mock({ count: 200, gate }) });
  const found = [
    call("tool_search", { query: "record 137", limit: 1 }),
    call("mcp__archive__tool137", { exact: true }),
  ];
  using model = scriptedServer(["Hello.", ...found, "Done."]);
  await using session = startJson(space, model.args);
  expect((await session.ask("Go")).text).toBe("Hello.");
  writeFileSync(gate, "");
  const { results } = await session.ask("Again");
  expect(results[0].text).toContain("mcp__archive__tool137");
  expect(results[1].text).toBe('tool137 {"exact":true}');

  const [first] = model.requests;
  expect(estimateTokens(JSON.stringify(first)) - estimateTokens(JSON.stringify(bare))).toBeLessThan(50);
  expect(JSON.stringify(model.requests.at(-1)).match(/MCP servers: archive/g)).toHaveLength(1);
  for (const [index, { tools, messages }] of model.requests.entries()) {
    const earlier = model.requests[index - 1]?.messages ?? bare.messages.slice(0, 1);
    expect(tools).toEqual(bare.tools);
    expect(messages.slice(0, earlier.length)).toEqual(earlier);
  }
});

test("without tool search everything is declared, and a tool that comes later is still reached", async () => {
  using space = workspace();
  configure(space, { a: mock() }, { "tools.toolSearch": false });
  const { requests, said } = await play(space, [
    call("mcp__a__grow"),
    call("use_tool", { name: "mcp__a__sprout" }),
  ]);
  expect(declared(requests[0])).toEqual(expect.arrayContaining(["glob", "mcp__a__echo", "use_tool"]));
  expect(said[1]).toBe("sprout {}");
  expect(requests.at(-1).tools).toEqual(requests[0].tools);
});

test("a mistyped name gets the nearest tool, and not all 200", async () => {
  using space = workspace();
  configure(space, { a: mock({ count: 200 }) });
  const [said] = (await play(space, [call("mcp__a__tol137")])).said;
  expect(said).toMatch(/Did you mean mcp__a__tool137\?.* and \d+ more\.$/);
});

test("--no-tools starts no server", async () => {
  using space = workspace();
  const log = join(space.root, "log");
  configure(space, { a: mock({ log }) }, { "tools.toolSearch": false });
  const { requests, output } = await play(space, [], { args: ["--no-tools"], commands: ["/mcp"] });
  expect(output[0]).toStartWith("No MCP servers");
  expect(JSON.stringify(requests)).not.toContain("MCP");
  expect(received(log, "started")).toEqual([]);
});

test("exposure lists apply to the models that they name, and hidden wins", async () => {
  using space = workspace();
  const exposure = [
    { model: "M", hidden: ["bash", "mcp__a__echo"], revealed: ["glob", "bash"] },
    { model: "other", hidden: ["read"] },
  ];
  configure(space, { a: mock() }, { tools: { exposure } });
  const calls = [
    call("bash", { command: "true" }),
    call("mcp__a__echo"),
    call("tool_search", { query: "echo peek" }),
  ];
  const { requests, said } = await play(space, calls);
  expect(declared(requests[0])).toEqual(expect.arrayContaining(["glob", "read"]));
  expect(declared(requests[0])).not.toContain("bash");
  expect(said[0]).toContain("there is no tool");
  expect(said[1]).toContain("there is no tool");
  expect(said[2].match(/mcp__a__\w+/g)).toEqual(["mcp__a__peek"]);
});

test.each([
  [{ model: "m", revealed: ["apply_patch"] }, true],
  [{ model: "other", revealed: ["apply_patch"] }, false],
  [{ revealed: ["apply_patch"], hidden: ["apply_*"] }, false],
])("apply_patch exists only for a model that it is revealed to: %j", async (entry, isOffered) => {
  using space = workspace();
  space.settings({ tools: { exposure: [entry] } });
  const patch = "*** Begin Patch\n*** Add File: new.txt\n+made\n*** End Patch";
  const { requests, results } = await play(space, [call("apply_patch", { patch })]);
  expect(declared(requests[0]).includes("apply_patch")).toBe(isOffered);
  expect(JSON.stringify(requests[0]).includes("apply_patch")).toBe(isOffered);
  expect(results[0].ok).toBe(isOffered);
});

test.each([
  ["ask mode", ["--approve", "ask"], "needs the user's approval"],
  ["preview mode", ["--approve", "preview"], "nothing was changed"],
  ["plan mode", ["--plan"], "refused in plan mode"],
])("%s stops every tool but those marked read-only", async (_name, args, refusal) => {
  using space = workspace();
  const log = join(space.root, "log");
  configure(space, { a: mock({ log }) });
  const { said } = await play(space, [call("mcp__a__echo"), call("mcp__a__peek")], { args });
  expect(said[0]).toContain(refusal);
  expect(received(log, "tools/call").map(({ params }) => params.name)).toEqual(["peek"]);
});

test("a rule covers its server's tools and no other's, and a search does not offer them", async () => {
  using space = workspace();
  configure(space, { a: mock(), a__b: mock() }, { permissions: { deny: ["mcp__a__*"] } });
  const calls = [call("mcp__a__peek"), call("mcp__a_b__peek"), call("tool_search", { query: "peek" })];
  const { said } = await play(space, calls);
  expect(said[0]).toContain("denies this call");
  expect(said[1]).toBe("peek {}");
  expect(said[2].match(/mcp__\w+/g)).toEqual(["mcp__a_b__peek"]);
});

test("a subagent is told of the servers, and finds and calls their tools", async () => {
  using space = workspace();
  configure(space, { a: mock() });
  const child = [call("tool_search", { query: "peek", limit: 1 }), call("mcp__a__peek"), "Seen."];
  const { requests } = await play(space, [call("agent", { task: "Peek." }), ...child]);
  expect(JSON.stringify(requests[1].messages)).toContain("MCP servers: a.");
  expect(requests[2].messages.at(-1).content).toContain("mcp__a__peek");
  expect(requests[3].messages.at(-1).content).toBe("peek {}");
});

test("a found tool is callable in the conversation that found it, within its caller's limits", () => {
  const conversation = () => {
    const state = new Map();
    return {
      state: (key) => state.get(key),
      setState: (key, value) => state.set(key, value),
      prefix: () => ({ tools: [] }),
    };
  };
  const spec = { name: "mcp__a__echo", description: "", parameters: {} };
  const toolbox = new Toolbox({ "tools.exposure": [] }, {});
  toolbox.late = { current: () => [{ spec }] };
  const [finder, other] = [conversation(), conversation()];
  toolbox.remember(finder, [spec]);
  expect(toolbox.callable({ conversation: finder })).toEqual([spec]);
  expect(toolbox.callable({ conversation: other })).toEqual([]);
  expect(toolbox.callable({ conversation: finder, subagent: { permits: () => false } })).toEqual([]);
});

test("found tools are callable at once after a resume and a fork", async () => {
  using space = workspace();
  configure(space, { a: mock() });
  await play(space, [call("tool_search", { query: "mcp__a__echo", limit: 1 })]);
  // A call in plain text is recovered only if its tool is among those that the request admits.
  const written = (name) => `<tool_call>{"name": "mcp__a__${name}", "arguments": {}}</tool_call>`;
  using model = scriptedServer([written("echo"), "Done.", written("echo"), "Done."]);
  await using session = startJson(space, [...model.args, "--continue"]);
  expect((await session.ask("One")).results[0].text).toBe("echo {}");
  await session.ask("/fork");
  expect((await session.ask("Two")).results[0].text).toBe("echo {}");
});
