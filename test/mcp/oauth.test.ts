import { expect, test } from "bun:test";
import { readFileSync, statSync, writeFileSync } from "node:fs";
import { dirname } from "node:path";
import { startEditor } from "../acp/editor.ts";
import { workspace } from "../support/plank.ts";
import { call, scriptedServer } from "../support/scripted-server.ts";
import { KEY, startTerminal } from "../support/terminal.ts";
import { installBrowser } from "./browser.ts";
import { configure, play } from "./support.ts";

/** An MCP server and its authorisation server. Refresh tokens work once, and `erase` needs a scope of its own. */
function protectedServer({ registers = true, page } = {}) {
  const state = { seen: [], issued: 0, access: "", refresh: "", asked: undefined, denies: false };
  const refuse = (status, detail) =>
    new Response("no", {
      status,
      headers: { "www-authenticate": `Bearer ${detail}, resource_metadata="${root}/about"` },
    });
  const routes = {
    "/about": () => Response.json({ resource: `${root}/mcp`, authorization_servers: [root] }),
    "/.well-known/oauth-authorization-server": () =>
      Response.json({
        issuer: root,
        authorization_endpoint: page ?? `${root}/authorize`,
        token_endpoint: `${root}/token`,
        registration_endpoint: registers ? `${root}/register` : undefined,
        response_types_supported: ["code"],
        code_challenge_methods_supported: ["S256"],
      }),
    "/register": async (request) => Response.json({ ...(await request.json()), client_id: "registered" }),
    "/authorize"(request) {
      state.asked = Object.fromEntries(new URL(request.url).searchParams);
      const answer = state.denies ? "error=access_denied" : "code=the-code";
      return Response.redirect(`${state.asked.redirect_uri}?${answer}&state=${state.asked.state}`);
    },
    async "/token"(request) {
      const form = Object.fromEntries(new URLSearchParams(await request.text()));
      const proof = Bun.SHA256.hash(form.code_verifier ?? "", "base64url");
      const isValid = form.code ? proof === state.asked.code_challenge : form.refresh_token === state.refresh;
      if (!isValid || form.resource !== `${root}/mcp`) {
        return Response.json({ error: "invalid_grant" }, { status: 400 });
      }
      state.issued += 1;
      state.client = request.headers.get("authorization") ?? form.client_id;
      Object.assign(state, {
        access: `access-token-${state.issued}`,
        refresh: `refresh-token-${state.issued}`,
      });
      return Response.json({
        token_type: "Bearer",
        access_token: state.access,
        refresh_token: state.refresh,
      });
    },
    async "/mcp"(request) {
      if (request.method !== "POST") {
        return new Response(null, { status: 405 });
      }
      if (request.headers.get("authorization") !== `Bearer ${state.access}`) {
        return refuse(401, 'scope="read"');
      }
      const { id, method, params } = await request.json();
      if (params?.name === "erase" && !state.asked.scope.includes("write")) {
        return refuse(403, 'error="insufficient_scope", scope="write"');
      }
      const result = {
        initialize: {
          protocolVersion: params?.protocolVersion,
          capabilities: { tools: {} },
          serverInfo: { name: "w", version: "1" },
        },
        "tools/list": { tools: ["look", "erase"].map((name) => ({ name, inputSchema: { type: "object" } })) },
        "tools/call": { content: [{ type: "text", text: `did ${params?.name}` }] },
      }[method];
      return id === undefined
        ? new Response(null, { status: 202 })
        : Response.json({ jsonrpc: "2.0", id, result });
    },
  };
  const server = Bun.serve({
    hostname: "127.0.0.1",
    port: 0,
    fetch(request) {
      const { pathname } = new URL(request.url);
      state.seen.push({ pathname, team: request.headers.get("x-team") });
      return routes[pathname]?.(request) ?? new Response("not found", { status: 404 });
    },
  });
  const root = `http://127.0.0.1:${server.port}`;
  return { state, entry: { url: `${root}/mcp` }, [Symbol.dispose]: () => void server.stop(true) };
}

const [look, erase] = ["look", "erase"].map((name) => call(`mcp__wiki__${name}`));
const storedFile = (space) =>
  [...new Bun.Glob("mcp-logins/*/*.json").scanSync({ cwd: space.home, absolute: true })][0];

/** What an editor shows after these commands. */
async function commands(space, ...lines) {
  using model = scriptedServer([]);
  await using editor = await startEditor(space, model.args);
  const thread = await editor.open();
  const problems = [];
  for (const line of lines) {
    await thread.prompt(line).catch((error) => problems.push(error.message));
  }
  return [thread.said(), ...problems].join("\n");
}

test("a headless run names the remedy, and neither registers nor opens a browser", async () => {
  using space = workspace();
  using wiki = protectedServer();
  installBrowser(space);
  configure(space, { wiki: wiki.entry });
  const run = await play(space, [look], { commands: ["/mcp login wiki"] });
  expect(run.said[0]).toContain("it needs you to sign in: run /mcp login wiki");
  expect(JSON.stringify(run.events)).toContain("A headless run does not wait for a browser");
  expect(new Set(wiki.state.seen.map(({ pathname }) => pathname))).toEqual(new Set(["/mcp"]));
});

test("in a terminal, a sign-in can be cancelled, takes only its own answer, and is kept from the model", async () => {
  using space = workspace();
  using wiki = protectedServer();
  configure(space, { wiki: { ...wiki.entry, headers: { "X-Team": "tools" } } });
  using model = scriptedServer([]);
  await using terminal = startTerminal(space, model.args);
  // The address is longer than a line, and only the terminal may break it, or it could not be copied.
  const pages = () => [...new Set(terminal.output().match(/http:\S+\/authorize\?[!-~]+%2Fmcp/g))];
  await terminal.send("/mcp login wiki");
  await terminal.see(() => pages().length === 1);
  terminal.type(KEY.interrupt);
  await terminal.send("/mcp login wiki");
  await terminal.see(() => pages().length === 2);
  const page = new URL(pages()[1]);
  expect((await fetch(`${page.searchParams.get("redirect_uri")}?code=other&state=other`)).status).toBe(400);
  expect(await (await fetch(page)).text()).toContain("go back to plank");
  await terminal.see("Signed in. wiki (http) ready, 2 tools");
  expect(
    wiki.state.seen.filter(({ pathname, team }) => (pathname === "/mcp") !== (team === "tools")),
  ).toEqual([]);

  const file = storedFile(space);
  expect([file, dirname(file)].map((path) => statSync(path).mode & 0o777)).toEqual([0o600, 0o700]);
  const calls = [
    look,
    call("read", { path: file }),
    call("bash", { command: `cat ${space.home}/mcp-logins/*/*.json` }),
  ];
  const run = await play(space, calls);
  expect(run.results.map(({ ok }) => ok).slice(0, 2)).toEqual([true, false]);
  expect(run.said[2]).toMatch(/"access_token": "\[secret\]"|not permitted/);
  expect(JSON.stringify(run.requests)).not.toMatch(/(access|refresh)-token-/);
});

test("tokens are renewed once for all runs, widened when a tool needs more, and forgotten on request", async () => {
  using space = workspace();
  using wiki = protectedServer();
  installBrowser(space);
  configure(space, { wiki: wiki.entry });
  expect(await commands(space, "/mcp login")).toContain("Signed in.");
  wiki.state.access = "expired";
  const runs = await Promise.all([play(space, [look, erase]), play(space, [look])]);
  expect(runs.map(({ said }) => said[0])).toEqual(["did look", "did look"]);
  expect(wiki.state.issued).toBe(2);
  expect(runs[0].said[1]).toContain("it wants more access (write): run /mcp login wiki");

  expect(await commands(space, "/mcp login wiki")).toContain("Signed in.");
  expect(wiki.state.asked.scope).toBe("read write");
  Object.assign(wiki.state, { access: "revoked", refresh: "revoked", denies: true });
  const shown = await commands(space, "/mcp", "/mcp login wiki", "/mcp logout wiki");
  expect(shown).toContain("its sign-in has expired");
  expect(shown).toContain("Not signed in to wiki: it was refused: access_denied.");
  expect(shown).toContain("Signed out of wiki.");
  expect(storedFile(space)).toBeUndefined();
});

test("a client that was registered by hand signs in, and each server that cannot says why", async () => {
  using space = workspace();
  using wiki = protectedServer({ registers: false });
  using closed = protectedServer({ registers: false });
  using odd = protectedServer({ page: "file:///sign-in" });
  installBrowser(space);
  space.env.SECRET = "the-client-secret";
  configure(space, {
    wiki: { ...wiki.entry, oauth: { clientId: "mine", client_secret: "${SECRET}", scopes: ["write"] } },
    closed: closed.entry,
    odd: odd.entry,
    keyed: { ...closed.entry, headers: { authorization: "Bearer x" } },
  });
  const shown = await commands(
    space,
    ...["", "wiki", "closed", "odd", "keyed"].map((name) => `/mcp login ${name}`),
  );
  for (const text of [
    "one of: wiki, closed",
    "Signed in. wiki",
    '"clientId"',
    "not an https address",
    "hold a token",
  ]) {
    expect(shown).toContain(text);
  }
  expect(readFileSync(storedFile(space), "utf8")).not.toContain(space.env.SECRET);
  Object.assign(wiki.state, { access: "expired", client: undefined });
  expect((await play(space, [erase])).said).toEqual(["did erase"]);
  expect(wiki.state.client).toBe(`Basic ${btoa("mine:the-client-secret")}`);
  writeFileSync(storedFile(space), '{"tokens": 1');
  expect((await play(space, [look])).said[0]).toContain("it needs you to sign in");
});
