import { scriptedServer } from "../support/scripted-server.ts";

export const SUMMARY = "Goal: as asked. Done: the first part. Pending: the rest.";

export const tokensOf = (body) => Math.ceil(JSON.stringify([body.messages, body.tools]).length / 4);
export const promptOf = (body) => body.messages.map(({ content }) => content ?? "").join("\n");
export const asksSummary = (body) => body.messages.at(-1).content?.includes("context is being compacted");

/** Lines that differ, of about `tokens` tokens as the scripted server counts. */
export function filler(tokens, label = "line") {
  return Array.from({ length: tokens / 10 }, (_, index) => `${label} ${index} `.padEnd(38, "abc ")).join(
    "\n",
  );
}

export function overflow(limit) {
  const message = `This model's maximum context length is ${limit} tokens.`;
  return Response.json({ error: { message, code: "context_length_exceeded" } }, { status: 400 });
}

/** A server that refuses what exceeds its window. `step` gets the count of the steps that it has answered. */
export function strictServer(step, { window = 8192, advertised = window, summary = () => SUMMARY } = {}) {
  const seen = { steps: [], summaries: [], refused: [] };
  const script = (body, _index, request) => {
    if (tokensOf(body) > window) {
      seen.refused.push(body);
      return overflow(window);
    }
    return asksSummary(body)
      ? summary(seen.summaries.push(body) - 1, request)
      : step(seen.steps.push(body) - 1, body);
  };
  return Object.assign(scriptedServer(script, { contextWindow: advertised }), seen);
}

export function opensWith(body, earlier) {
  return Bun.deepEquals(body.messages.slice(0, earlier.messages.length), earlier.messages);
}
