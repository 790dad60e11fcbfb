import { chunk, eventStream } from "../support/scripted-server.ts";

const LISTING = { data: [{ id: "m", max_model_len: 131072 }] };

/**
 * A loopback server for either provider. `replies` is a list, or a function of the body and its index, that gives
 * responses. `routes` maps other paths to JSON, or to a function that gives JSON or a response.
 */
export function mockServer(
  replies,
  { routes = {}, provider = "openai", hostname = "127.0.0.1", base = "/v1", tls } = {},
) {
  const requests = [];
  const seen = [];
  const known = { [`${base}/models`]: LISTING, ...routes };
  const chatPath = base + (provider === "openai" ? "/chat/completions" : "/messages");
  const server = Bun.serve({
    hostname,
    port: 0,
    tls,
    idleTimeout: 0,
    async fetch(request) {
      const { pathname, search } = new URL(request.url);
      seen.push({ pathname, search, headers: Object.fromEntries(request.headers) });
      if (pathname === chatPath) {
        const body = await request.json();
        const index = requests.push(body) - 1;
        const reply = typeof replies === "function" ? replies(body, index, request) : replies[index];
        return reply ?? failure(400, "the script has run out");
      }
      const route = known[pathname] ?? known["*"] ?? (() => new Response("not found", { status: 404 }));
      const answer = typeof route === "function" ? await route(request) : route;
      return answer instanceof Response ? answer : Response.json(answer);
    },
  });
  const root = `${tls ? "https" : "http"}://127.0.0.1:${server.port}`;
  const unnamed = ["--provider", provider, "--base-url", root + base];
  return {
    root,
    port: server.port,
    requests,
    seen,
    unnamed,
    args: [...unnamed, "--model", "m"],
    [Symbol.dispose]: () => void server.stop(true),
  };
}

export function failure(status, message, headers = {}) {
  return Response.json({ error: { message } }, { status, headers });
}

export function rawStream(body) {
  return new Response(body, { headers: { "content-type": "text/event-stream" } });
}

/** Sends `opening` and then nothing more, without closing. */
export function stalled(opening) {
  return rawStream(new ReadableStream({ start: (controller) => controller.enqueue(Buffer.from(opening)) }));
}

export function data(event) {
  return `data: ${JSON.stringify(event)}\n\n`;
}

/** An OpenAI stream of the given deltas. */
export function deltas(list, finish = "stop", usage) {
  return eventStream([...list.map((delta) => chunk(delta)), { ...chunk({}, finish), usage }]);
}

export function says(content, usage) {
  return deltas([{ content }], "stop", usage);
}

export function toolCall(id, args, index = 0, name = "tool_search") {
  return { index, id, type: "function", function: { name, arguments: args } };
}

export function namedEvents(events) {
  return events.map((event) => `event: ${event.type}\n${data(event)}`).join("");
}

/** An Anthropic stream of the given content blocks, each delivered in pieces as the API does. */
export function blocks(list, { stop = "end_turn", usage = { input_tokens: 2000 } } = {}) {
  const events = list.flatMap((block, index) => {
    const [start, ...pieces] = inPieces(typeof block === "string" ? { type: "text", text: block } : block);
    return [
      { type: "content_block_start", index, content_block: start },
      ...pieces.map((delta) => ({ type: "content_block_delta", index, delta })),
      { type: "content_block_stop", index },
    ];
  });
  return rawStream(
    namedEvents([
      {
        type: "message_start",
        message: { role: "assistant", content: [], usage: { ...usage, output_tokens: 1 } },
      },
      { type: "ping" },
      ...events,
      {
        type: "message_delta",
        delta: { stop_reason: stop },
        usage: { input_tokens: null, output_tokens: 25 },
      },
      { type: "message_stop" },
    ]),
  );
}

function inPieces(block) {
  const halves = (type, field, text) =>
    [text.slice(0, 3), text.slice(3)].map((half) => ({ type, [field]: half }));
  switch (block.type) {
    case "text":
      return [{ ...block, text: "" }, ...halves("text_delta", "text", block.text)];
    case "thinking":
      return [
        { type: "thinking", thinking: "", signature: "" },
        ...halves("thinking_delta", "thinking", block.thinking),
        { type: "signature_delta", signature: block.signature },
      ];
    case "tool_use": {
      const json = typeof block.input === "string" ? block.input : JSON.stringify(block.input);
      return [{ ...block, input: {} }, ...halves("input_json_delta", "partial_json", json)];
    }
    default:
      return [block];
  }
}

export function roles(body) {
  return body.messages.map((message) => message.role);
}

export function windows(run) {
  return run.events.filter((event) => event.type === "session").map((event) => event.context_window);
}
