// Each mock has the defaults and refusals of the server that it is named for.
import { expect, test } from "bun:test";
import { join } from "node:path";
import { refusal } from "../../src/engine/hosted/server-error.ts";
import { Server } from "../../src/engine/hosted/server.ts";
import { runJson, runPlank, workspace } from "../support/plank.ts";
import { blocks, deltas, failure, mockServer, says, toolCall } from "./servers.ts";

const listing = (...data) => ({ "/v1/models": { object: "list", data } });

/** The whole answer takes 3,000 tokens. */
const cutsAt = (usual) => (body) =>
  (body.max_tokens ?? usual) < 3000
    ? deltas([{ content: "Wh" }], "length", { prompt_tokens: 2000, completion_tokens: usual })
    : says("Whole.");

test("mlx_lm.server, which stops at 512 tokens unless told, gets a limit and the profile's filters", async () => {
  using space = workspace();
  const routes = listing({ id: "mlx-community/Qwen3.5-9B-4bit", object: "model", created: 1 });
  using server = mockServer(cutsAt(512), { routes });
  expect(await runPlank(space, [...server.unnamed, "-p", "go"])).toMatchObject({
    status: 0,
    stdout: "Whole.\n",
  });
  expect(server.requests).toMatchObject([{ max_tokens: 16384, top_k: 20 }]);
});

test("any other server gets a limit once its own has cut a reply, and none if it refuses that", async () => {
  using space = workspace();
  using short = mockServer(cutsAt(2048), { routes: listing({ id: "m", owned_by: "someone" }) });
  expect((await runJson(space, short.args, ["1", "2"])).text).toEndWith("Whole.");
  expect(short.requests[0]).not.toHaveProperty("max_tokens");
  const overflow = "This model's maximum context length is exceeded by max_tokens.";
  using strict = mockServer((body) => (body.max_tokens ? failure(400, overflow) : says("Hi.")), {
    routes: listing({ id: "m" }),
  });
  expect((await runJson(space, strict.args, ["1", "2"])).text).toBe("Hi.Hi.");
  expect(strict.requests).toHaveLength(3);
});

test("Ollama is sent the Modelfile's sampling, and a cloud model is tried though it is not listed", async () => {
  using space = workspace();
  const modelfile = (...lines) => ({
    details: {},
    modelfile: "FROM x",
    parameters: lines.map(([key, value]) => `${key.padEnd(30)} ${value}`).join("\n"),
  });
  const shown = {
    "qwen3.5:9b": modelfile(["stop", '"top_p 0"'], ["temperature", 0]),
    "hf.co/someone/m:Q4_K_M": modelfile(["top_p", 0.5]),
    "big:120b-cloud": { details: {}, model_info: { "big.context_length": 262144 } },
  };
  const routes = {
    ...listing(
      { id: "qwen3.5:9b", owned_by: "library" },
      { id: "hf.co/someone/m:Q4_K_M", owned_by: "someone" },
    ),
    "/api/show": async (request) => shown[(await request.json()).model] ?? failure(404, "not found"),
    "/api/ps": {
      models: Object.keys(shown)
        .slice(0, 2)
        .map((name) => ({ name, context_length: 65536 })),
    },
  };
  using server = mockServer(() => says("Hi."), { routes });
  const prompts = [
    "1",
    "/model hf.co/someone/m:Q4_K_M",
    "2",
    "/model big:120b-cloud",
    "3",
    "/model gone:1b",
    "/config sampling.topP 0.3",
    "4",
  ];
  const run = await runJson(space, [...server.unnamed, "--model", "qwen3.5:9b"], prompts);
  expect(server.requests.map(({ model, temperature, top_p }) => [model, temperature, top_p])).toEqual([
    ["qwen3.5:9b", 0, 0.95],
    ["hf.co/someone/m:Q4_K_M", 0.8, 0.5],
    ["big:120b-cloud", undefined, undefined],
    ["big:120b-cloud", undefined, 0.3],
  ]);
  expect(run.text).toContain("262,144 tokens");
  expect(JSON.stringify(run.events)).toContain("has no model named");
  expect(run.notices.join()).not.toContain("does not list");
});

test("Claude behind OpenRouter gets cache breakpoints, and an upstream error is shown", async () => {
  using space = workspace({ "a.txt": "apple\n" });
  const raw = JSON.stringify({ type: "error", error: { message: "Your credit is too low." } });
  const error = {
    message: "Provider returned error",
    code: 402,
    metadata: { raw, provider_name: "Anthropic" },
  };
  const replies = [
    deltas([{ tool_calls: [toolCall("c1", '{"path":"a.txt"}', 0, "read")] }], "tool_calls"),
    Response.json({ error }, { status: 402 }),
    says("Hi."),
  ];
  const entry = (id) => ({ id, context_length: 200000, supported_parameters: ["tools"] });
  using server = mockServer(replies, { routes: listing(entry("anthropic/claude-sonnet-5"), entry("a/b")) });
  const run = await runJson(
    space,
    [...server.unnamed, "--model", "anthropic/claude-sonnet-5"],
    ["go", "/model a/b", "on"],
  );
  const marked = ({ messages }) =>
    messages.filter(({ content }) => content?.at(-1)?.cache_control).map(({ role }) => role);
  expect(server.requests.map(marked)).toEqual([["system", "user"], ["system", "user", "tool"], []]);
  expect(JSON.stringify(run.events)).toContain("Provider returned error: Anthropic: Your credit is too low.");
});

test.each([
  ["It is busy."],
  [{ error: { message: "It is busy." } }],
  ['[{"error":{"message":"It is busy."}}]'],
])("an upstream error is read in any form (%#)", (raw) => {
  const body = JSON.stringify({ error: { message: "Provider returned error", metadata: { raw } } });
  expect(refusal(body, { url: "" }).message).toBe("Provider returned error: It is busy.");
});

test.each([true, false])(
  "Claude is sent only the thinking and tool choice that it takes (listed: %p)",
  async (listed) => {
    using space = workspace();
    const takes = { between: ["adaptive", "between_tools"], always: ["adaptive"] };
    const entries = Object.entries(takes).map(([id, taken]) => {
      const types = ["adaptive", "between_tools", "disabled", "enabled"].map((type) => [
        type,
        { supported: taken.includes(type) },
      ]);
      return {
        id,
        max_input_tokens: 200000,
        capabilities: listed ? { thinking: { types: Object.fromEntries(types) } } : null,
      };
    });
    const accepted = [];
    function reply({ model, thinking, tool_choice: choice, output_config: config }) {
      if (!takes[model].includes(thinking.type)) {
        return failure(
          400,
          `"thinking.type.${thinking.type}" is not supported for this model. Use "thinking.type.${takes[model].at(-1)}".`,
        );
      }
      if (choice !== undefined) {
        return failure(400, 'tool_choice: type "tool" and "any" are not supported for this model.');
      }
      accepted.push([thinking.type, config?.effort]);
      return blocks(["Hi."]);
    }
    using server = mockServer(reply, { provider: "anthropic", routes: listing(...entries) });
    const flags = ["--model", "between", "--nothink", "--tool-choice", "read"];
    const run = await runJson(space, [...server.unnamed, ...flags], ["1", "2", "/model always", "3"]);
    expect(run.status).toBe(0);
    expect(accepted).toEqual([
      ["between_tools", undefined],
      ["between_tools", undefined],
      ["adaptive", "low"],
    ]);
    expect(server.requests).toHaveLength(listed ? 5 : 7);
    expect(run.notices.join()).toMatch(/cannot be made to call a tool.*cannot turn thinking off/);
  },
);

test("the user's headers open a server behind basic auth, and go nowhere else", async () => {
  using space = workspace({ ".plank/settings.json": '{"provider": {"headers": {"X-Project": "1"}}}' });
  const secret = btoa("me:correct horse");
  const challenge = { status: 401, headers: { "www-authenticate": 'Basic realm="models"' } };
  using server = mockServer((_body, _index, { headers }) =>
    headers.get("authorization") === `Basic ${secret}` ? says("Hi.") : new Response("no", challenge),
  );
  using other = mockServer(() => says("Bye."));
  expect((await runPlank(space, [...server.args, "--trust-project", "-p", "go"])).stderr).toContain(
    "set provider.headers",
  );
  space.settings({ provider: { headers: { Authorization: "Basic ${LOGIN}", "X-Team": "tools" } } });
  const wrong = await runPlank(space, [...server.args, "-p", "go"], { env: { LOGIN: btoa("me:old") } });
  expect(wrong.stderr).toContain("Check Authorization in provider.headers");
  const env = { LOGIN: secret, OPENAI_API_KEY: "a-key" };
  const run = await runJson(
    space,
    server.args,
    ["1", "/config provider", `/model openai:m ${other.root}`, "2"],
    { env },
  );
  expect(run.text).toMatch(/^Hi\..*provider.headers = \(set, not shown\).*Bye\.$/s);
  expect(server.seen.at(-1).headers["x-team"]).toBe("tools");
  expect(JSON.stringify(server.seen)).not.toContain("x-project");
  expect(JSON.stringify(other.seen)).not.toMatch(/x-team|Basic/);
  // Only the session's log names this address now.
  expect((await runJson(space, ["--continue"], ["3"], { env })).text).toBe("Bye.");
  expect(JSON.stringify(other.seen)).not.toMatch(/x-team|Basic/);
});

test("a bad header is named, and a credential is kept out of errors", () => {
  const open = (values) =>
    new Server({ provider: "openai", baseUrl: "localhost:1", environment: {}, headers: { values } });
  expect(() => open({ A: "${GONE}" })).toThrow("A in provider.headers needs the variable GONE");
  expect(() => open({ A: "1\r\nB: 2" })).toThrow("A in provider.headers holds a line break");
  expect(open({ Authorization: "Basic bWU6c2VjcmV0" }).withoutKey("bad bWU6c2VjcmV0")).toBe("bad [key]");
});

test("a self-signed certificate is refused with a remedy that works", async () => {
  using space = workspace();
  const [key, cert] = ["key.pem", "cert.pem"].map((name) => join(space.root, name));
  await Bun.$`openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=test -addext subjectAltName=IP:127.0.0.1 -keyout ${key} -out ${cert}`.quiet();
  using server = mockServer(() => says("Hi."), { tls: { key: Bun.file(key), cert: Bun.file(cert) } });
  const refused = await runPlank(space, [...server.args, "-p", "go"]);
  expect(refused).toMatchObject({ status: 1, stderr: expect.stringContaining("set NODE_EXTRA_CA_CERTS") });
  expect(refused.stderr).not.toContain("is running");
  const trusted = await runPlank(space, [...server.args, "-p", "go"], { env: { NODE_EXTRA_CA_CERTS: cert } });
  expect(trusted.stdout).toBe("Hi.\n");
});
