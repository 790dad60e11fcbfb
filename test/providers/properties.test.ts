import { expect, test } from "bun:test";
import * as fc from "fast-check";
import { toBody as anthropicBody } from "../../src/engine/hosted/anthropic/request.ts";
import { readEvents } from "../../src/engine/hosted/attempt.ts";
import { InlineThinking } from "../../src/engine/hosted/openai/chunks.ts";
import { toBody as openaiBody } from "../../src/engine/hosted/openai/protocol.ts";

const seeded = { seed: 5, numRuns: 200 };
const tool = { name: "read", description: "Read.", parameters: { type: "object" } };

function exchange(messages, { quirks = [], software = "other", ...request } = {}) {
  const prefix = { system: "System.", tools: [tool], project: "Project." };
  return {
    request: { prefix, messages, toolChoice: "auto", sampling: {}, ...request },
    model: { name: "m", entry: {}, software },
    origin: "here",
    quirks: new Set(quirks),
    room: 1000,
  };
}

const openai = (...given) => JSON.parse(JSON.stringify(openaiBody(exchange(...given), false)));
const anthropic = (...given) =>
  JSON.parse(
    JSON.stringify(anthropicBody(exchange(...given), new Set()), (key, value) =>
      key === "cache_control" ? undefined : value,
    ),
  );

const text = fc.oneof(fc.constantFrom("", " \n", "half \ud83d"), fc.string({ maxLength: 5 }));
const call = fc.record({
  id: fc.constantFrom("", "a", "call_1", "functions.read:0", "x".repeat(70)),
  name: fc.constantFrom("read", "", "read<|channel|>"),
  arguments: fc.constantFrom('{"path":"a"}', '{"pa', "", "[1]"),
});

/** What the loop appends between two requests: a reply, a result for each call, then any notes and input. */
const step = fc
  .record({
    text,
    thinking: text,
    calls: fc.array(call, { maxLength: 3 }),
    wire: fc.constantFrom(undefined, {
      origin: "elsewhere",
      fields: ["reasoning"],
      blocks: [{ type: "thinking" }],
    }),
    output: text,
    after: fc.array(fc.record({ type: fc.constantFrom("user", "note"), text }), { maxLength: 3 }),
  })
  .map(({ after, output, ...reply }) => [
    { type: "assistant", stop: "done", ...reply },
    ...reply.calls.map(({ id, name }) => ({ type: "result", callId: id, name, ok: true, text: output })),
    ...after,
  ]);

const steps = fc.array(step, { minLength: 1, maxLength: 5 });
const conversation = (list) => [{ type: "user", text: "Go." }, ...list.flat()];

test("each request begins with the whole of the last one", async () => {
  const options = fc.record({
    quirks: fc.subarray(["strictTurns"]),
    software: fc.constantFrom("other", "llama.cpp"),
  });
  const property = fc.property(steps, options, fc.constantFrom(openai, anthropic), (list, given, encode) => {
    const before = encode(conversation(list.slice(0, -1)), given).messages;
    expect(encode(conversation(list), given).messages.slice(0, before.length)).toEqual(before);
  });
  await fc.assert(property, seeded);
});

test("any conversation suits the strictest OpenAI-compatible template", async () => {
  const property = fc.property(steps, (list) => {
    const [system, ...messages] = openai(conversation(list), { quirks: ["strictTurns"] }).messages;
    expect(system.role).toBe("system");
    expect(messages[0].content).toBe("Project.\n\nGo.");
    const shape = messages.map((message) => (message.tool_calls ? "c" : message.role[0])).join("");
    expect(shape).toMatch(/^u(ct+)*(au(ct+)*)*$/);
    const calls = messages.flatMap((message) => message.tool_calls ?? []);
    const ids = calls.map(({ id }) => id);
    expect(messages.flatMap((message) => message.tool_call_id ?? [])).toEqual(ids);
    expect(new Set(ids.filter((id) => /^[a-zA-Z\d]{9}$/.test(id))).size).toBe(ids.length);
    expect(calls.every((each) => JSON.parse(each.function.arguments).constructor === Object)).toBe(true);
    expect(messages.every((message) => message.content.isWellFormed() && !("reasoning" in message))).toBe(
      true,
    );
  });
  await fc.assert(property, seeded);
});

test("any conversation keeps the rules of Anthropic's API", async () => {
  const property = fc.property(steps, (list) => {
    const { messages } = anthropic(conversation(list));
    expect(messages.map(({ role }) => role[0]).join("")).toMatch(/^(ua)*u$/);
    for (const [index, { content }] of messages.entries()) {
      expect(content.length).toBeGreaterThan(0);
      expect(content.some((block) => block.type === "thinking" || block.text?.trim() === "")).toBe(false);
      const ids = content.filter((block) => block.type === "tool_use").map(({ id }) => id);
      expect(ids.every((id) => /^[\w-]+$/.test(id))).toBe(true);
      expect(
        messages[index + 1]?.content.slice(0, ids.length).map((block) => block.tool_use_id) ?? [],
      ).toEqual(ids);
    }
  });
  await fc.assert(property, seeded);
});

test("images go out on both routes, from the user and from a tool", () => {
  const images = [{ mediaType: "image/png", base64: "AAAA" }];
  const messages = [
    { type: "user", text: "Look.", images },
    { type: "assistant", text: "", thinking: "", calls: [{ id: "a", name: "read", arguments: "{}" }] },
    { type: "result", callId: "a", name: "read", ok: true, text: "A picture.", images },
  ];
  const part = { type: "image_url", image_url: { url: "data:image/png;base64,AAAA" } };
  expect(openai(messages).messages.slice(1)).toMatchObject([
    { role: "user", content: [part, { text: "Project.\n\nLook." }] },
    { role: "assistant" },
    { role: "tool", content: "A picture." },
    { role: "user", content: [part, { type: "text" }] },
  ]);
  const block = { type: "image", source: { type: "base64", media_type: "image/png", data: "AAAA" } };
  expect(anthropic(messages).messages).toMatchObject([
    { content: [block, { type: "text" }] },
    { role: "assistant" },
    { content: [{ type: "tool_result", content: [block, { text: "A picture." }] }] },
  ]);
  expect(JSON.stringify(openai(messages, { quirks: ["noImages"] }))).not.toContain("AAAA");
});

test("a schema is passed on only when no tool may be called", () => {
  const schema = { type: "object" };
  const messages = conversation([]);
  expect(openai(messages, { schema })).not.toHaveProperty("response_format");
  expect(anthropic(messages, { schema })).not.toHaveProperty("output_config");
  expect(openai(messages, { schema, toolChoice: "none" }).response_format.json_schema.schema).toEqual(schema);
  expect(anthropic(messages, { schema, toolChoice: "none" }).output_config.format.schema).toEqual(schema);
});

function cut(whole, sizes) {
  const pieces = [];
  for (let start = 0; start < whole.length; start += pieces.at(-1).length) {
    pieces.push(whole.slice(start, start + sizes[pieces.length % sizes.length]));
  }
  return pieces;
}

const sizes = fc.array(fc.integer({ min: 1, max: 9 }), { minLength: 1 });

test("events survive any split of the bytes, with any line ending", async () => {
  const events = fc.array(fc.record({ text: fc.string({ unit: "grapheme" }) }));
  const ending = fc.constantFrom("\n\n", "\r\n\r\n", "\n", "\n\n: keep-alive\n\n");
  const property = fc.asyncProperty(events, ending, sizes, async (sent, end, lengths) => {
    const bytes = Buffer.from(sent.map((event) => `data: ${JSON.stringify(event)}${end}`).join(""));
    expect(await Array.fromAsync(readEvents(cut(bytes, lengths), "url"))).toEqual(sent);
  });
  await fc.assert(property, seeded);
});

test("inline thinking splits the same way however it is cut, and can be put together again", async () => {
  const prose = fc
    .array(fc.constantFrom("a", " ", "\n", "<", "</", "</thin", "<think>"))
    .map((parts) => parts.join(""));
  const property = fc.property(prose, prose, sizes, (thinking, answer, lengths) => {
    const content = `\n<think>${thinking}</think>${answer}`;
    const got = { text: "", thinking: "" };
    const inline = new InlineThinking({ add: (type, piece) => (got[type] += piece) });
    cut(content, lengths).forEach((piece) => inline.take(piece));
    inline.finish();
    expect(got).toEqual({ thinking, text: answer.trimStart() });
    expect(inline.tags.open + got.thinking + inline.tags.close + got.text).toBe(content);
  });
  await fc.assert(property, seeded);
});
