import { blocks, failure, mockServer } from "../providers/servers.ts";
import { chunk, eventStream } from "../support/scripted-server.ts";

/** Coarse, so that rewording a result does not change the count in every later line of a recording. */
const TOKEN_STEP = 500;

/**
 * A server that says the replies which it is given, in order. A reply is a text, or `{ text, thinking, calls, finish }`,
 * or `{ status, error }`. With `to`, it is kept for the conversation that opens with that text; with `after`, it waits
 * for that function's promise.
 */
export function scriptedModel({ provider, window, mask }) {
  const waiting = [];
  const seen = [];
  let callCount = 0;
  const routes = { "/v1/models": { data: [{ id: "m", max_model_len: window, max_input_tokens: window }] } };

  async function answer(body, _index, request) {
    const firstReply = body.messages.findIndex(({ role }) => role === "assistant");
    const opening = JSON.stringify(body.messages.slice(0, firstReply < 0 ? undefined : firstReply));
    const reply = waiting.find(({ to }) => to && opening.includes(to)) ?? waiting.find(({ to }) => !to);
    const headers = [...request.headers].filter(([name]) =>
      /^(authorization|x-api-key|anthropic-)/.test(name),
    );
    seen.push({
      body,
      headers: Object.fromEntries(headers),
      to: reply?.to ?? "",
      scripted: reply !== undefined,
    });
    if (reply === undefined) {
      return failure(400, "the script has run out");
    }
    waiting.splice(waiting.indexOf(reply), 1);
    await reply.after?.();
    const steady = (_key, value) => (typeof value === "string" ? mask(value) : value);
    const size = JSON.stringify([body.system, body.messages, body.tools], steady).length;
    const tokens = Math.ceil(size / 4 / TOKEN_STEP) * TOKEN_STEP;
    if (reply.error !== undefined) {
      return failure(reply.status, reply.error);
    }
    return provider === "openai" ? asOpenAi(reply, tokens) : asAnthropic(reply, tokens);
  }

  const server = mockServer(answer, { provider, routes });
  return {
    args: server.args,
    url: `${server.root}/v1`,
    waiting,
    hasHeard: (to) => seen.some((request) => request.to === to),
    will(replies) {
      for (const given of replies) {
        const reply = typeof given === "string" ? { text: given } : given;
        const calls = (reply.calls ?? []).map((call) => ({ ...call, id: `c${++callCount}` }));
        waiting.push({ ...reply, calls });
      }
    },
    /** The requests since last asked. Those of conversations that run side by side are put in a fixed order. */
    take: () => seen.splice(0).sort((left, right) => left.to.localeCompare(right.to, "en")),
    [Symbol.dispose]: server[Symbol.dispose],
  };
}

const argumentText = (args) => (typeof args === "string" ? args : JSON.stringify(args));

function asOpenAi({ text, thinking, calls, finish }, tokens) {
  const toolCalls = calls.map(({ id, name, arguments: args }, index) => ({
    tool_calls: [{ index, id, type: "function", function: { name, arguments: argumentText(args) } }],
  }));
  const deltas = [thinking && { reasoning_content: thinking }, text && { content: text }, ...toolCalls];
  return eventStream([
    ...deltas.filter(Boolean).map((delta) => chunk(delta)),
    chunk({}, finish ?? (calls.length > 0 ? "tool_calls" : "stop")),
    { ...chunk({}), choices: [], usage: { prompt_tokens: tokens, completion_tokens: 25 } },
  ]);
}

function asAnthropic({ text, thinking, calls, finish }, tokens) {
  const content = [
    thinking && { type: "thinking", thinking, signature: "signed" },
    text,
    ...calls.map(({ id, name, arguments: args }) => ({
      type: "tool_use",
      id,
      name,
      input: argumentText(args),
    })),
  ];
  return blocks(content.filter(Boolean), {
    stop: finish ?? (calls.length > 0 ? "tool_use" : "end_turn"),
    usage: { input_tokens: tokens - 300, cache_read_input_tokens: 200, cache_creation_input_tokens: 100 },
  });
}
