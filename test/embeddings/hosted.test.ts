import { expect, test } from "bun:test";
import { HostedEmbedder, embeddingServer } from "../../src/engine/hosted/embedder.ts";
import { embeddingModel } from "../models/minilm.ts";
import { startLlamaServer } from "../support/llama-server.ts";
import { llamaServer } from "../support/llama-tools.ts";
import { workspace } from "../support/plank.ts";
import { dot, never, openEmbedder } from "./support.ts";

const COLD_COMPILE_MS = 1_200_000;
const KEY = "key-0123456789";

/** Each vector holds its text's length. They come last first, which `index` allows. */
function lengths({ input }) {
  const data = input.map((text, index) => ({ index, embedding: [text.length, 1] }));
  return Response.json({ data: data.toReversed() });
}

function serve(answer, options = {}) {
  const requests = [];
  const server = Bun.serve({
    hostname: "127.0.0.1",
    port: 0,
    async fetch(request) {
      const { pathname } = new URL(request.url);
      requests.push({ pathname, key: request.headers.get("authorization"), ...(await request.json()) });
      return answer(requests.at(-1), requests.length);
    },
  });
  const defaults = { model: "mini", retries: 0, timeoutSeconds: 60, environment: {}, emit: () => {} };
  const embedder = new HostedEmbedder({ ...defaults, url: `${server.url}v1/embeddings`, ...options });
  const embed = async (texts, signal = never) =>
    (await embedder.embed(texts, "document", signal)).map(([length, one]) => Math.round(length / one));
  return { requests, embed, [Symbol.dispose]: () => void server.stop(true) };
}

test("texts go in groups, made acceptable, and come back in order", async () => {
  using server = serve(lengths);
  const many = Array.from({ length: 40 }, (_, index) => "x".repeat(index + 1));
  const found = await server.embed(["", "\ud800", "y".repeat(9000), ...many]);
  expect(found).toEqual([1, 1, 8000, ...many.map((text) => text.length)]);
  expect(server.requests.map(({ input }) => input.length)).toEqual([32, 11]);
  expect(server.requests[0]).toMatchObject({ pathname: "/v1/embeddings", model: "mini", key: null });
  expect(server.requests[0].input.slice(0, 2)).toEqual([" ", "\ufffd"]);
});

test("only the text that a server finds too long is cut", async () => {
  const error = { message: "This model's maximum context length is 256 tokens" };
  using server = serve((request) =>
    request.input.some((text) => text.length > 800)
      ? Response.json({ error }, { status: 400 })
      : lengths(request),
  );
  expect(await server.embed([800, 1000, 5].map((length) => "x".repeat(length)))).toEqual([800, 700, 5]);
});

test("a busy server is asked again", async () => {
  const busy = () => new Response("busy", { status: 429, headers: { "retry-after": "0" } });
  using server = serve((request, count) => (count === 1 ? busy() : lengths(request)), { retries: 1 });
  expect(await server.embed(["abc"])).toEqual([3]);
});

const vectors = (...embeddings) => Response.json({ data: embeddings.map((embedding) => ({ embedding })) });

test.each([
  [
    "a refused key",
    () => new Response(`bad ${KEY}`, { status: 401 }),
    "bad [key]. Check the key in EMBEDDING_API_KEY.",
  ],
  ["a wrong route", () => new Response("", { status: 404 }), "answered 404. Check index.embeddingUrl."],
  ["a redirect", () => Response.redirect("/elsewhere", 307), "it redirects to"],
  ["a web page", () => new Response("<title>Log in</title>"), "not an answer from a model server: Log in"],
  ["too few vectors", () => vectors([1]), "one vector for each text"],
  ["uneven vectors", () => vectors([1], [1, 2]), "one vector for each text"],
  ["a vector of zeros", () => vectors([1], [0]), "one vector for each text"],
  ["a vector of nulls", () => vectors([1, 1], [1, null]), "one vector for each text"],
])("%s is reported", async (_, answer, cause) => {
  using server = serve(answer, { environment: { EMBEDDING_API_KEY: KEY } });
  await expect(server.embed(["a", "b"])).rejects.toThrow(cause);
  expect(server.requests.map(({ key }) => key)).toEqual([`Bearer ${KEY}`]);
});

test.each([
  [{ timeoutSeconds: 0.1 }, "sent nothing for 0.1 s"],
  [{ model: undefined }, "needs index.embeddingServerModel"],
  [{ url: "ftp://127.0.0.1" }, "index.embeddingUrl: The base URL is not an http"],
])("%j fails with its cause", async (options, cause) => {
  using server = serve(() => new Promise(() => {}), options);
  await expect(server.embed(["a"])).rejects.toThrow(cause);
});

test("a cancel ends the wait", async () => {
  const controller = new AbortController();
  using server = serve(() => new Promise(() => controller.abort(new Error("enough"))));
  await expect(server.embed(["a"], controller.signal)).rejects.toThrow("enough");
});

// Nothing is sent: the choice of key is all that is looked at.
test.each([
  ["https://api.openai.com/v1", undefined, true],
  ["localhost:8080", "http://localhost:8080/v1", true],
  ["localhost:8081", "http://localhost:8080/v1", false],
  ["localhost:8080", undefined, false],
  ["https://api.openai.com/v1", "http://localhost:8080/v1", false],
])("embedding at %s with chat at %s shares the chat key: %p", (url, chatUrl, shared) => {
  const open = (environment) => embeddingServer({ url, chatUrl, timeoutSeconds: 1, environment });
  expect(open({ OPENAI_API_KEY: KEY }).hasKey).toBe(shared);
  expect(open({ OPENAI_API_KEY: KEY, EMBEDDING_API_KEY: "own" }).keyVariable).toBe("EMBEDDING_API_KEY");
});

test(
  "llama-server gives the vectors that plank's own engine does, and one for a text past its batch",
  async () => {
    const [program, model] = [await llamaServer(), await embeddingModel()];
    const flags = "--embeddings -t 1 -ub 64 -ngl 0 --no-warmup".split(" ");
    await using server = startLlamaServer(program, ["-m", model, ...flags]);
    using space = workspace();
    await using local = await openEmbedder(space, { "index.embeddingModel": model });
    await using hosted = await openEmbedder(space, {
      "index.embeddingUrl": await server.url,
      "index.embeddingServerModel": "mini",
    });
    const [short, long] = await hosted.embed(["lock the pages", "page ".repeat(80)], "document", never);
    const [expected] = await local.embed(["lock the pages"], "document", never);
    expect(dot(short, expected)).toBeGreaterThan(0.999);
    expect(dot(long, long)).toBeCloseTo(1);
  },
  COLD_COMPILE_MS,
);
