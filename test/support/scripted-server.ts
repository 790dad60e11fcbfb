/**
 * A loopback server that speaks OpenAI's chat completions and plays a script.
 *
 * `script` is a list of replies, or a function from a request's body and index to a reply.
 * A reply is a text, `{ text, thinking, calls, finish }`, or a `Response` that is sent as it is.
 */
export function scriptedServer(script, { contextWindow = 131072 } = {}) {
  const requests = [];
  const server = Bun.serve({
    hostname: "127.0.0.1",
    port: 0,
    idleTimeout: 0,
    async fetch(request) {
      const { pathname } = new URL(request.url);
      if (pathname === "/v1/models") {
        return Response.json({ object: "list", data: [{ id: "m", max_model_len: contextWindow }] });
      }
      if (pathname !== "/v1/chat/completions") {
        return new Response("not found", { status: 404 });
      }
      const body = await request.json();
      const index = requests.push(body) - 1;
      const reply = await (typeof script === "function" ? script(body, index, request) : script[index]);
      if (reply === undefined) {
        return Response.json({ error: { message: "the script has run out" } }, { status: 400 });
      }
      return reply instanceof Response ? reply : eventStream(chunksOf(reply, body, index));
    },
  });
  const url = `http://127.0.0.1:${server.port}/v1`;
  return {
    url,
    requests,
    args: ["--provider", "openai", "--base-url", url, "--model", "m"],
    [Symbol.dispose]: () => void server.stop(true),
  };
}

/** A reply that calls one tool. */
export function call(name, args = {}) {
  return { calls: [{ name, arguments: args }] };
}

export function eventStream(chunks) {
  const lines = [...chunks.map((chunk) => JSON.stringify(chunk)), "[DONE]"].map(
    (data) => `data: ${data}\n\n`,
  );
  return new Response(lines.join(""), { headers: { "content-type": "text/event-stream" } });
}

export function chunk(delta, finish = null) {
  const choices = [{ index: 0, delta, finish_reason: finish }];
  return { id: "scripted", object: "chat.completion.chunk", model: "m", choices };
}

function chunksOf(reply, body, index) {
  const { text, thinking, calls = [], finish } = typeof reply === "string" ? { text: reply } : reply;
  const toolCalls = calls.map(({ name, arguments: args }, position) => ({
    index: position,
    id: `call_${index}_${position}`,
    type: "function",
    function: { name, arguments: typeof args === "string" ? args : JSON.stringify(args) },
  }));
  const tokens = (value) => Math.ceil(JSON.stringify(value).length / 4);
  const usage = { prompt_tokens: tokens([body.messages, body.tools]), completion_tokens: tokens(reply) };
  return [
    chunk({ role: "assistant" }),
    ...(thinking ? [chunk({ reasoning_content: thinking })] : []),
    ...(text ? [chunk({ content: text })] : []),
    ...toolCalls.map((toolCall) => chunk({ tool_calls: [toolCall] })),
    chunk({}, finish ?? (calls.length > 0 ? "tool_calls" : "stop")),
    { ...chunk({}), choices: [], usage },
  ];
}
