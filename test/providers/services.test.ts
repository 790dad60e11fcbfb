import { afterEach, expect, mock, spyOn, test } from "bun:test";
import { connectProvider } from "../../src/engine/hosted/engine.ts";
import { blocks, failure, says } from "./servers.ts";

const { signal } = new AbortController();
const emit = () => {};
const request = {
  prefix: { system: "System.", tools: [], project: "" },
  messages: [{ type: "user", text: "Go." }],
  toolChoice: "auto",
  thinking: "low",
  sampling: { maxTokens: 500 },
};

afterEach(() => mock.restore());

/** An engine for a provider's own service. `fetch` is replaced, so nothing leaves this process. */
async function service(provider, model, answers, key = "a-key") {
  const sent = [];
  spyOn(globalThis, "fetch").mockImplementation(async (url, { headers, body }) => {
    sent.push({ url: url.href, headers: Object.fromEntries(headers), body: body && JSON.parse(body) });
    return answers[url.pathname] ?? failure(404, "Not found");
  });
  const environment = { OPENAI_API_KEY: key, ANTHROPIC_API_KEY: key };
  const engine = await connectProvider({
    provider,
    model,
    environment,
    retries: 0,
    timeoutSeconds: 60,
    emit,
  });
  return { engine, sent };
}

const listing = (id) => Response.json({ data: [{ id }] });

test("OpenAI's own service gets its own field names, and no probe or extension", async () => {
  const { engine, sent } = await service("openai", "m", {
    "/v1/models": listing("m"),
    "/v1/chat/completions": says("Hi."),
  });
  expect(await engine.open(signal)).toEqual({ model: "m", contextWindow: 128000 });
  await engine.generate({ request, emit, signal });
  expect(sent.map(({ url }) => url)).toEqual([
    "https://api.openai.com/v1/models",
    "https://api.openai.com/v1/chat/completions",
  ]);
  const {
    model: _model,
    messages: _messages,
    stream: _stream,
    stream_options: _options,
    ...rest
  } = sent[1].body;
  expect(rest).toEqual({ max_completion_tokens: 500, reasoning_effort: "low" });
});

test("Anthropic's own service resolves an alias, and gets the key in one header", async () => {
  const { engine, sent } = await service("anthropic", "alias", {
    "/v1/models": listing("dated"),
    "/v1/models/alias": Response.json({ id: "dated", max_input_tokens: 200000 }),
    "/v1/messages": blocks(["Hi."]),
  });
  expect((await engine.open(signal)).contextWindow).toBe(200000);
  expect((await engine.generate({ request, emit, signal })).text).toBe("Hi.");
  expect(sent.at(-1)).toMatchObject({
    url: "https://api.anthropic.com/v1/messages",
    headers: { "x-api-key": "a-key" },
  });
  expect(sent.at(-1).headers).not.toHaveProperty("authorization");
});

test.each([
  ["", listing("m"), "Set OPENAI_API_KEY"],
  ["a-key", failure(401, "Incorrect API key provided"), "Check the key in OPENAI_API_KEY"],
  ["a-key", listing("other"), 'no model named "m"'],
])("a missing key, a wrong key or a wrong name is refused on opening (%#)", async (key, answer, cause) => {
  const { engine } = await service("openai", "m", { "/v1/models": answer }, key);
  await expect(engine.open(signal)).rejects.toThrow(cause);
});

test("a key that may not list models can still use one", async () => {
  const { engine } = await service("openai", "m", {
    "/v1/models": failure(401, "Missing scopes: api.model.read"),
  });
  expect((await engine.open(signal)).model).toBe("m");
});
