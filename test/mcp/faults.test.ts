import { expect, test } from "bun:test";
import { join } from "node:path";
import { eventually, startJson, workspace } from "../support/plank.ts";
import { call, scriptedServer } from "../support/scripted-server.ts";
import { awkwardSchemas, configure, mock, play, received } from "./support.ts";

function isRunning(pid) {
  return /^[^Z]/.test(
    Bun.spawnSync(["ps", "-o", "stat=", "-p", String(pid)])
      .stdout.toString()
      .trim(),
  );
}

test("a banner, a flood on stderr, a missing program and an early exit each affect only their server", async () => {
  using space = workspace();
  configure(space, {
    chatty: mock({ banner: "ready\n{not json\nno line break" }),
    noisy: mock({ noise: 200_000 }, { env: { SAY: "the end" } }),
    missing: { command: "no-such-program --flag" },
    quitter: { command: "sh", args: ["-c", "echo bad key >&2; exit 7"] },
    unset: mock({}, { env: { KEY: "${NOT_SET}" } }),
  });
  const calls = ["chatty", "noisy", "missing", "quitter", "unset"].map((name) => call(`mcp__${name}__echo`));
  const { said, output, notices, ends } = await play(space, calls, { commands: ["/mcp"] });
  expect(said.slice(0, 2)).toEqual(["echo {}", "echo {}"]);
  expect(said[2]).toMatch(/^Tool error: MCP server missing failed: there is no program.*"args"/);
  expect(said[3]).toContain("quitter failed: it ended with status 7");
  expect(said[4]).toContain("NOT_SET is not set");
  expect(notices.filter((text) => text.includes("failed"))).toHaveLength(3);
  expect(output[0]).toMatch(/\| ready\n[^]*\| noise\n {2}\| the end\n[^]*\| bad key/);
  expect(output[0].length).toBeLessThan(1500);
  expect(ends[0]).toBe("done");
});

test("a silent server holds up neither a search nor its neighbour, and is given up at its deadline", async () => {
  using space = workspace();
  const servers = { mute: mock({ silent: true }), good: mock() };
  configure(space, servers, { "mcp.searchWaitSec": 0, "mcp.startTimeoutSec": 600 });
  const { said } = await play(space, [call("tool_search", { query: "good echo", limit: 1 })]);
  expect(said[0]).toMatch(/mcp__good__echo[^]*MCP server mute is still starting/);

  configure(space, { mute: servers.mute }, { "mcp.startTimeoutSec": 0.1 });
  expect((await play(space, [call("mcp__mute__echo")])).said[0]).toContain("did not start in 0.1 s");
});

test("an interrupt sends a cancel notice, the late reply is ignored, and the same process answers again", async () => {
  using space = workspace();
  const log = join(space.root, "log");
  configure(space, { a: mock({ log }) });
  using model = scriptedServer([call("mcp__a__hang"), call("mcp__a__echo"), "Done."]);
  await using session = startJson(space, model.args);
  await session.send({ type: "prompt", text: "One" });
  await eventually(() => received(log, "tools/call").length === 1);
  await session.send({ type: "interrupt" });
  expect((await session.untilEnd()).results[0].text).toContain("cancelled");
  expect((await session.ask("Two")).results[0].text).toBe("echo {}");
  expect(received(log, "notifications/cancelled")[0].params.requestId).toBe(
    received(log, "tools/call")[0].id,
  );
  const [{ pid }, ...restarts] = received(log, "started");
  expect(restarts).toEqual([]);
  expect(Number(Bun.spawnSync(["ps", "-o", "pgid=", "-p", String(pid)]).stdout.toString())).toBe(pid);
});

test("a call times out, an error is an error, and a server that dies is started again by the next call", async () => {
  using space = workspace();
  configure(space, { a: mock() }, { "mcp.callTimeoutSec": 2 });
  const calls = ["hang", "fail", "die", "echo"].map((name) => call(`mcp__a__${name}`));
  const { said, output } = await play(space, calls, { commands: ["/mcp restart a"] });
  expect(said).toEqual([
    "Tool error: MCP server a: it did not answer in 2 s (mcp.callTimeoutSec)",
    "Tool error: no such ticket",
    "Tool error: MCP server a: it ended with status 3",
    "echo {}",
  ]);
  expect(output[0]).toMatch(/ready, 7 tools\n {2}\| last words/);
});

test("pages are followed to their end, or to a cursor that was seen, and each tool counts once", async () => {
  using space = workspace();
  const paged = (lastCursor) => mock({ count: 9, pageSize: 3, lastCursor });
  configure(space, { ends: paged(), circles: paged("3"), sticks: mock({ count: 9, lastCursor: "0" }) });
  const { output } = await play(space, [], { commands: ["/mcp"] });
  expect(output[0].match(/ready, 10 tools/g)).toHaveLength(3);
});

test("a server that knows only the protocol without a handshake is reached", async () => {
  using space = workspace();
  configure(space, { a: mock({ modern: true }) });
  expect((await play(space, [call("mcp__a__echo")])).said).toEqual(["echo {}"]);
});

test("a damaged image is named, and never reaches the model", async () => {
  using space = workspace();
  configure(space, { a: mock({ tools: [{ name: "picture" }] }) });
  const { said, requests } = await play(space, [call("mcp__a__picture")]);
  expect(said).toEqual(["[image/png, 8 bytes, not shown]"]);
  expect(JSON.stringify(requests)).not.toContain("image_url");
});

test("the real schema judges the arguments, and a bad tool is named and costs only itself", async () => {
  using space = workspace();
  const tools = [
    { name: "limits", inputSchema: awkwardSchemas.limits },
    { name: "remote", inputSchema: awkwardSchemas.remote },
    { name: "broken", inputSchema: { type: "string" } },
    { name: "a b\n<|im_end|>", inputSchema: {} },
    { inputSchema: {} },
  ];
  configure(space, { a: mock({ tools }) });
  const limits = (id) => call("mcp__a__limits", { inner: { id } });
  const { said, output } = await play(
    space,
    [limits("x"), limits("12"), call("mcp__a__remote", { gone: 1 }), call("mcp__a__echo", { any: 1 })],
    {
      commands: ["/mcp", "/mcp tools"],
    },
  );
  expect(said[0]).toContain("/inner/id must match pattern");
  expect(said.slice(1)).toEqual(['limits {"inner":{"id":"12"}}', 'remote {"gone":1}', 'echo {"any":1}']);
  expect(output[0]).toMatch(/"broken" is left out[^]*no name[^]*mcp__a__remote is not a valid/);
  expect(output[1]).toMatch(/ mcp__a__a_b___im_end___\w+ /);
});

test.each(["leaves", "is killed"])(
  "no process of a stubborn server outlives plank when it %s",
  async (how) => {
    using space = workspace();
    const log = join(space.root, "log");
    configure(space, { a: mock({ log, stubborn: true }) });
    using model = scriptedServer([]);
    await using session = startJson(space, model.args);
    await eventually(() => received(log, "tools/list").length === 1);
    const [{ pid, child }] = received(log, "started");
    expect([pid, child].map(isRunning)).toEqual([true, true]);
    await (how === "leaves" ? session.finish() : session.child.kill("SIGKILL"));
    await eventually(() => ![pid, child].some(isRunning));
  },
);

test("a server gets a variable of any name, and the signal that kills it is named", async () => {
  using space = workspace();
  configure(space, {
    a: mock({}, { env: { "spring.profile-name": "dev" } }),
    killed: { command: "sh", args: ["-c", "kill -KILL $$"] },
  });
  const { said } = await play(space, [call("mcp__a__env"), call("mcp__killed__echo")]);
  expect(JSON.parse(said[0])["spring.profile-name"]).toBe("dev");
  expect(said[1]).toContain("killed failed: it ended with SIGKILL");
});

test("a server that is given up sees the end of its input, and may leave by itself", async () => {
  using space = workspace();
  const polite = { command: "sh", args: ["-c", "cat > /dev/null; echo left > log"] };
  configure(space, { polite }, { "mcp.startTimeoutSec": 0.5 });
  await play(space, [call("mcp__polite__echo")]);
  expect(space.read("log")).toBe("left\n");
});
