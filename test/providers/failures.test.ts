import { expect, test } from "bun:test";
import { connectProvider } from "../../src/engine/hosted/engine.ts";
import { Server } from "../../src/engine/hosted/server.ts";
import { eventually, runJson, runPlank, startJson, workspace } from "../support/plank.ts";
import { chunk } from "../support/scripted-server.ts";
import { blocks, data, failure, mockServer, rawStream, says, stalled } from "./servers.ts";

const KEY = "sk-test-0123456789abcdef";
const routes = [
  ["openai", "OPENAI_API_KEY", says],
  ["anthropic", "ANTHROPIC_API_KEY", (text) => blocks([text])],
];

async function failedLine(space, args, env = {}) {
  const run = await runPlank(space, [...args, "-p", "go"], { env });
  expect(run).toMatchObject({ status: 1, stdout: "" });
  expect(run.stderr.trim().split("\n")).toHaveLength(1);
  return run.stderr;
}

test.each(routes)(
  "%s: a wrong key is named, never shown, and the session resumes",
  async (provider, variable, reply) => {
    using space = workspace();
    using server = mockServer([failure(401, `Incorrect API key provided: ${KEY}`), reply("Back.")], {
      provider,
    });
    const line = await failedLine(space, server.args, { [variable]: KEY });
    expect(line).toContain("401: Incorrect API key provided: [key]. Check the key in");
    expect(line).toContain(variable);
    const resumed = await runJson(space, [...server.args, "--continue"], ["again"]);
    expect(resumed).toMatchObject({ status: 0, text: "Back." });
    expect(server.requests[1].messages.at(-1).content).toEqual(
      provider === "openai"
        ? expect.stringMatching(/go\s.*again$/s)
        : [expect.objectContaining({ text: expect.stringMatching(/go\s.*again$/s) })],
    );
  },
);

test.each(routes)(
  "%s: nothing in the environment but the key changes a request",
  async (provider, variable, reply) => {
    using space = workspace();
    using decoy = mockServer([], { provider });
    using server = mockServer([reply("a"), reply("b")], { provider });
    const prefix = provider.toUpperCase();
    const env = {
      [`${prefix}_BASE_URL`]: decoy.root,
      [`${prefix}_CUSTOM_HEADERS`]: "x-extra: 1\nauthorization: Bearer other",
      [`${prefix}_LOG`]: "debug",
      HTTP_PROXY: decoy.root,
      OPENAI_ORG_ID: "org",
      ANTHROPIC_AUTH_TOKEN: "token",
    };
    const keyless = await runPlank(space, [...server.args, "-p", "go"], { env });
    expect(keyless.stdout).toBe("a\n");
    const sent = Object.keys(server.seen.at(-1).headers);
    expect(sent.filter((name) => /^(x-|openai|authorization)/.test(name))).toEqual([]);
    const keyed = await runPlank(space, [...server.args, "-p", "go"], {
      env: { ...env, [variable]: `${KEY}\n` },
    });
    expect(keyed.stdout + keyed.stderr).not.toContain(KEY);
    expect(server.seen.at(-1).headers.authorization).toBe(`Bearer ${KEY}`);
    expect(server.seen.at(-1).headers["x-api-key"]).toBe(provider === "anthropic" ? KEY : undefined);
    expect(decoy.seen).toEqual([]);
  },
);

test("a redirect is reported and not followed", async () => {
  using space = workspace();
  using other = mockServer([says("no")]);
  using server = mockServer([Response.redirect(`${other.root}/v1/chat/completions`, 307)]);
  expect(await failedLine(space, server.args)).toContain(`it redirects to ${other.root}`);
  expect(other.seen).toEqual([]);
});

test("a dead server is named with its final URL", async () => {
  using space = workspace();
  using server = mockServer([]);
  server[Symbol.dispose]();
  const line = await failedLine(space, ["--provider", "openai", "--base-url", `127.0.0.1:${server.port}`]);
  expect(line).toContain(`Cannot reach ${server.root}/v1/models: nothing is listening there.`);
});

test("a wrong model name is answered with the right ones", async () => {
  using space = workspace();
  const listing = (owner) => ({ routes: { "/v1/models": { data: [{ id: "qwen", owned_by: owner }] } } });
  using vllm = mockServer([], listing("vllm"));
  expect(await failedLine(space, vllm.args)).toContain('has no model named "m". It lists qwen.');
  using unknown = mockServer([failure(404, "The model `m` does not exist.")], listing("someone"));
  expect(await failedLine(space, unknown.args)).toContain("The model `m` does not exist. It lists qwen.");
});

test.each([
  [
    "an error body with status 200",
    () => Response.json({ error: "Unexpected endpoint" }),
    "Unexpected endpoint",
  ],
  ["a web page", () => new Response("<html><title>My blog</title>\n<p>Hi</p></html>"), "My blog"],
  ["a missing route", () => new Response("404 page not found", { status: 404 }), "Check --base-url"],
])("a wrong path that gives %s fails with the final URL", async (_kind, answer, cause) => {
  using space = workspace();
  using server = mockServer([], { routes: { "*": answer } });
  const line = await failedLine(space, [
    "--provider",
    "openai",
    "--base-url",
    `${server.root}/api`,
    "--model",
    "m",
  ]);
  expect(line).toContain(`${server.root}/api/chat/completions`);
  expect(line).toContain(cause);
});

test.each([
  ["/v1", "http://127.0.0.1:PORT"],
  ["/v1", " 127.0.0.1:PORT/v1/ "],
  ["/v1", "http://localhost:PORT/v1/chat/completions"],
  ["/proxy/v1", "http://127.0.0.1:PORT/proxy"],
  ["/api/v4", "http://127.0.0.1:PORT/api/v4"],
  ["", "http://127.0.0.1:PORT"],
])("a server at %p is found from %p", async (base, typed) => {
  using space = workspace();
  using server = mockServer([says("Hi.")], { base, routes: { "*": { error: "Unexpected endpoint" } } });
  const run = await runJson(
    space,
    ["--provider", "openai", "--base-url", typed.replace("PORT", server.port)],
    ["go"],
  );
  expect(run).toMatchObject({ text: "Hi.", notices: [] });
});

test.skipIf(!hasIpv6())("localhost finds a server that listens only on IPv6", async () => {
  using space = workspace();
  using server = mockServer([says("Hi.")], { hostname: "::1" });
  const run = await runJson(
    space,
    ["--provider", "openai", "--base-url", `localhost:${server.port}`],
    ["go"],
  );
  expect(run.text).toBe("Hi.");
});

function hasIpv6() {
  try {
    using _server = mockServer([], { hostname: "::1" });
    return true;
  } catch {
    return false;
  }
}

test("a busy server is tried again with the same request, as often as the setting allows", async () => {
  using space = workspace();
  space.settings({ provider: { retries: 2 } });
  const busy = (status) =>
    failure(status, status === 504 ? "Gateway timed out" : "Busy", { "retry-after": "0" });
  using server = mockServer([
    busy(429),
    busy(504),
    says("Hi."),
    busy(503),
    busy(503),
    busy(503),
    says("Never."),
  ]);
  const run = await runJson(space, server.args, ["one", "two"]);
  expect(run).toMatchObject({ text: "Hi.", ends: ["done", "error"] });
  expect(run.notices[0]).toContain("429: Busy. Trying again");
  expect(server.requests).toHaveLength(6);
  expect(server.requests[2]).toEqual(server.requests[0]);
});

test.each([
  [502, "<template>Bad gateway</template>", {}, 2],
  [400, "Not ready", { "x-should-retry": "true" }, 2],
  [503, "Busy", { "x-should-retry": "false" }, 1],
  [429, "credit_balance_exhausted", {}, 1],
])("a %d of %p with %j is sent %d times", async (status, message, headers, times) => {
  using space = workspace();
  using server = mockServer([failure(status, message, { "retry-after": "0", ...headers }), says("Hi.")]);
  await runJson(space, server.args, ["go"]);
  expect(server.requests).toHaveLength(times);
});

test("a call that Ollama could not read is asked of the model again, until the loop guard ends it", async () => {
  using space = workspace();
  const unreadable = () =>
    failure(500, `error parsing tool call: raw='{"pa', err=unexpected end of JSON input`);
  using server = mockServer((_body, index) => (index === 1 ? says("Hi.") : unreadable()));
  const run = await runJson(space, server.args, ["one", "two"]);
  expect(server.requests[1].messages.at(-1).content).toContain("Send it again");
  expect(run).toMatchObject({ text: "Hi.", ends: ["done", "loop"] });
});

test("Retry-After sets the wait, and an interrupt ends it", async () => {
  using space = workspace();
  using server = mockServer([failure(429, "Busy", { "retry-after": "100" }), says("Hi.")]);
  await using plank = startJson(space, server.args);
  await plank.send({ type: "prompt", text: "go" });
  expect((await plank.until((event) => event.type === "notice")).notices[0]).toContain("again in 100 s");
  await plank.send({ type: "interrupt" });
  expect((await plank.untilEnd()).ends).toEqual(["interrupted"]);
  expect(server.requests).toHaveLength(1);
  expect((await plank.ask("again")).text).toBe("Hi.");
  expect(server.requests[1].messages.every((message) => message.content !== "")).toBe(true);
});

test.each([
  ["a history that it cannot parse", failure(500, "Failed to parse tool call arguments as JSON")],
  [
    "a spent quota",
    Response.json({ error: { message: "Pay up", code: "insufficient_quota" } }, { status: 429 }),
  ],
  ["a wait of an hour", failure(429, "Come back later", { "retry-after": "3600" })],
  ["a bad request", failure(400, "Unsupported value: 'temperature'")],
])("%s is not tried again", async (_kind, refusal) => {
  using space = workspace();
  using server = mockServer([refusal, says("Never.")]);
  await failedLine(space, server.args);
  expect(server.requests).toHaveLength(1);
});

test.each([
  ["before its headers", () => new Promise(() => {})],
  ["in a reply", () => stalled(data(chunk({ content: "Hel" })))],
])("a server that goes silent %s meets plank's own deadline", async (_when, reply) => {
  using space = workspace();
  space.settings({ provider: { timeoutSec: 0.2 } });
  using server = mockServer(reply);
  const run = await runJson(space, server.args, ["go"]);
  expect(run).toMatchObject({ status: 1, ends: ["error"] });
  expect(run.notices.at(-1)).toContain("sent nothing for 0.2 s");
});

const SILENCE_MS = 4500;

test.concurrent.each(routes)("%s outwaits the runtime's own timeout", async (provider, _variable, reply) => {
  using space = workspace();
  using server = mockServer(() => Bun.sleep(SILENCE_MS).then(() => reply("Late.")), { provider });
  // This scales the runtime's five minutes down to its least.
  const run = await runJson(space, server.args, ["go"], { env: { BUN_CONFIG_HTTP_IDLE_TIMEOUT: "1" } });
  expect(run).toMatchObject({ status: 0, text: "Late." });
  expect(server.requests).toHaveLength(1);
});

test("a stream that ends before any token is asked for again", async () => {
  using space = workspace();
  using server = mockServer([rawStream(data(chunk({ role: "assistant" }))), says("Hi.")]);
  expect(await runJson(space, server.args, ["go"])).toMatchObject({ status: 0, text: "Hi." });
});

test("a long wait gets a notice, and the late answer is taken", async () => {
  using space = workspace();
  space.settings({ provider: { timeoutSec: 14 } });
  const answer = Promise.withResolvers();
  using server = mockServer([answer.promise]);
  await using plank = startJson(space, server.args);
  await plank.send({ type: "prompt", text: "go" });
  expect((await plank.until((event) => event.type === "notice")).notices[0]).toContain("Still waiting");
  answer.resolve(says("Late."));
  expect((await plank.untilEnd()).text).toBe("Late.");
});

test("the wait for a silent server is shown as progress", async () => {
  const events = [];
  const emit = (event) => events.push(event);
  using server = mockServer(() => eventually(() => events.length > 0).then(() => says("Late.")));
  const options = {
    provider: "openai",
    baseUrl: server.root,
    retries: 0,
    timeoutSeconds: 60,
    environment: {},
    emit,
  };
  const request = {
    prefix: { system: "", tools: [], project: "" },
    messages: [],
    toolChoice: "auto",
    sampling: {},
  };
  const engine = await connectProvider(options);
  const reply = await engine.generate({ request, emit, signal: new AbortController().signal });
  expect(events[0]).toMatchObject({
    type: "progress",
    activity: expect.stringContaining("Waiting for the server"),
  });
  expect(reply.text).toBe("Late.");
});

test.each([
  [["--base-url", "ftp://127.0.0.1"], {}, "not an http or https address"],
  [["--base-url", "http://me:secret@127.0.0.1:1"], {}, "holds a user name or password"],
  [
    ["--base-url", "http://127.0.0.1:1"],
    { OPENAI_API_KEY: "secret\nsecret" },
    "OPENAI_API_KEY holds a space",
  ],
])("%j with %j is refused before any request", async (flags, env, cause) => {
  using space = workspace();
  const run = await runPlank(space, ["--provider", "openai", ...flags, "-p", "go"], { env });
  expect(run.status).toBeGreaterThan(0);
  expect(run.stderr).toContain(cause);
  expect(run.stderr).not.toContain("secret");
});

test("an address in the environment does not let the conversation go to the provider's own service", () => {
  const environment = { OPENAI_BASE_URL: "http://127.0.0.1:1" };
  expect(() => new Server({ provider: "openai", environment })).toThrow("does not read OPENAI_BASE_URL");
});
