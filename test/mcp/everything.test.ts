import { expect, test } from "bun:test";
import { eventually, startJson, workspace } from "../support/plank.ts";
import { call, scriptedServer } from "../support/scripted-server.ts";
import { configure, everything, play } from "./support.ts";

const DOCUMENT = "demo://resource/static/document/architecture.md";

async function exercise(space, env) {
  const { said, output, requests } = await play(
    space,
    [
      call("tool_search", { query: "sum of two numbers", limit: 1 }),
      call("use_tool", { name: "mcp__all__get-sum", arguments: { a: 2, b: "40" } }),
      call("mcp__all__echo", { message: "héllo\n" }),
      call("mcp_list_resources"),
      call("mcp_read_resource", { server: "all", uri: DOCUMENT }),
      call("mcp_read_resource", { server: "all", uri: "demo://missing" }),
      call("mcp__all__get-tiny-image"),
    ],
    { env, commands: ["/mcp", "/mcp resources all"] },
  );
  expect(said[0]).toStartWith('{"name":"mcp__all__get-sum"');
  expect(said[1]).toContain("42");
  expect(said[2]).toBe("Echo: héllo\n");
  expect(said[3]).toContain(DOCUMENT);
  expect(said[3]).toContain("{resourceId}");
  expect(said[4]).toContain("# Everything Server");
  expect(said[5]).toStartWith("Tool error: MCP server all: ");
  expect(said[6]).toContain("[image 1]");
  expect(JSON.stringify(requests.at(-1))).toContain("data:image/png;base64,");
  expect(output[0]).toMatch(/^all \(\w+\) ready, \d+ tools/);
  expect(output[1]).toContain(DOCUMENT);
}

async function freePort() {
  const free = Bun.serve({ hostname: "127.0.0.1", port: 0, fetch: () => new Response() });
  const { port } = free;
  await free.stop();
  return port;
}

async function listening(transport, path, given) {
  const port = given ?? (await freePort());
  const child = Bun.spawn([process.execPath, everything, transport], {
    env: { PORT: String(port) },
    stdio: ["ignore", "ignore", "ignore"],
  });
  await eventually(() => fetch(`http://127.0.0.1:${port}`).catch(() => false));
  return {
    port,
    url: `http://127.0.0.1:${port}${path}`,
    async [Symbol.asyncDispose]() {
      child.kill("SIGKILL");
      await child.exited;
    },
  };
}

/** A loopback proxy that wants a token, and that can forget a session. */
function guarded(target) {
  const state = { session: undefined, forgotten: undefined };
  const proxy = Bun.serve({
    hostname: "127.0.0.1",
    port: 0,
    async fetch(request) {
      const { method, headers } = request;
      state.session = headers.get("mcp-session-id");
      if (headers.get("authorization") !== "Bearer secret-token" || state.session === state.forgotten) {
        return new Response("no", { status: state.session ? 404 : 401 });
      }
      return fetch(target, { method, headers, body: method === "POST" ? await request.text() : undefined });
    },
  });
  return {
    entry: { url: `${proxy.url}mcp`, headers: { Authorization: "Bearer ${TOKEN}" } },
    forget: () => (state.forgotten = state.session),
    [Symbol.dispose]: () => void proxy.stop(true),
  };
}

test("the reference server's tools and resources work over stdio", async () => {
  using space = workspace();
  configure(space, { all: { command: process.execPath, args: [everything, "stdio"] } });
  await exercise(space);
});

test("they work over SSE", async () => {
  using space = workspace();
  await using server = await listening("sse", "/sse");
  configure(space, { all: { type: "sse", url: server.url } });
  await exercise(space);
});

test("an SSE server that has restarted answers the next call", async () => {
  using space = workspace();
  await using first = await listening("sse", "/sse");
  configure(space, { all: { type: "sse", url: first.url } });
  const calls = [call("mcp_list_resources"), call("mcp__all__echo", { message: "a" }), "Done."];
  using model = scriptedServer([...calls, ...calls]);
  await using session = startJson(space, model.args);
  await session.ask("One");
  await first[Symbol.asyncDispose]();
  await using _second = await listening("sse", "/sse", first.port);
  const { results } = await session.ask("Two");
  expect(results[0].text).toContain(DOCUMENT);
  expect(results[1].text).toBe("Echo: a");
});

test("an SSE server that wants a token, or that lacks its type, is named with the remedy", async () => {
  using space = workspace();
  await using server = await listening("sse", "/sse");
  using remote = guarded(server.url);
  configure(space, { locked: { type: "sse", url: remote.entry.url }, untyped: { url: server.url } });
  const [state] = (await play(space, [], { commands: ["/mcp"] })).output;
  expect(state).toMatch(/locked .*HTTP 401; give it a token/);
  expect(state).toMatch(/untyped .*needs "type": "sse"/);
});

test("they work over Streamable HTTP, with headers, and after the server forgets the session", async () => {
  using space = workspace();
  await using server = await listening("streamableHttp", "/mcp");
  using remote = guarded(server.url);
  const env = { TOKEN: "secret-token" };
  configure(space, { all: remote.entry });
  await exercise(space, env);

  const echo = call("mcp__all__echo", { message: "a" });
  expect((await play(space, [echo], { env: { TOKEN: "wrong" } })).said[0]).toContain("HTTP 401");

  using model = scriptedServer([echo, "Done.", echo, "Done."]);
  await using session = startJson(space, model.args, { env });
  await session.ask("One");
  remote.forget();
  expect((await session.ask("Two")).results[0].text).toBe("Echo: a");
});
