import { expect, test } from "bun:test";
import { ItemReader, toResponsesBody } from "../../src/engine/hosted/openai/responses.ts";
import { quirksOfModel } from "../../src/engine/hosted/quirks.ts";
import { Reply } from "../../src/engine/hosted/reply.ts";
import { runJson, workspace } from "../support/plank.ts";
import { failure, mockServer, namedEvents, rawStream } from "./servers.ts";

const ADVICE =
  "Function tools with reasoning_effort are not supported for m in /v1/chat/completions. To use function tools, use /v1/responses or set reasoning_effort to 'none'.";

const reasoning = (id) => ({
  type: "reasoning",
  id,
  summary: [{ type: "summary_text", text: "Hm." }],
  encrypted_content: `sealed-${id}`,
});
const message = (id, text, phase) => ({
  type: "message",
  id,
  role: "assistant",
  status: "completed",
  phase,
  content: [{ type: "output_text", text, annotations: [] }],
});
const functionCall = (id) => ({
  type: "function_call",
  id: `fc_${id}`,
  call_id: `call_${id}`,
  name: "read",
  arguments: '{"path":"a.txt"}',
});

function eventsOf(items, end = { status: "completed" }) {
  const usage = { input_tokens: 3000, input_tokens_details: { cached_tokens: 2048 }, output_tokens: 40 };
  const streamed = items.flatMap((item, index) => {
    const [kind, text, empty] = {
      reasoning: [
        "reasoning_summary_text",
        item.summary?.[0].text,
        { summary: [], encrypted_content: "part" },
      ],
      message: ["output_text", item.content?.[0].text, { content: [] }],
      function_call: ["function_call_arguments", item.arguments, { arguments: "" }],
    }[item.type];
    return [
      { type: "response.output_item.added", item: { ...item, ...empty } },
      ...[text.slice(0, 2), text.slice(2)].map((delta) => ({ type: `response.${kind}.delta`, delta })),
      { type: "response.output_item.done", item },
    ].map((event) => ({ ...event, output_index: index }));
  });
  return [
    { type: "response.created", response: { error: null, status: "in_progress" } },
    ...streamed,
    { type: `response.${end.status}`, response: { error: null, output: items, usage, ...end } },
  ];
}

const responds = (...given) => rawStream(namedEvents(eventsOf(...given)));

/** A service whose chat route refuses tools. */
function service(replies) {
  const bodies = [];
  async function respond(request) {
    const body = await request.json();
    const reply = replies[bodies.push(body) - 1];
    return reply ?? failure(400, "the script has run out");
  }
  return { ...mockServer(() => failure(400, ADVICE), { routes: { "/v1/responses": respond } }), bodies };
}

test("a model that needs the Responses API keeps its reasoning between steps, and after a resume", async () => {
  using space = workspace({ "a.txt": "apple\n" });
  const step = [reasoning("rs_1"), message("msg_1", "Looking.", "commentary"), functionCall(1)];
  const answer = [reasoning("rs_2"), message("msg_2", "An apple.", "final_answer")];
  const otherKey = "The encrypted content for item rs_1 could not be verified.";
  using server = service([
    responds(step),
    responds(answer),
    failure(400, otherKey),
    responds([message("msg_3", "Bye.")]),
  ]);
  const run = await runJson(space, [...server.args, "--think-max", "-n", "900"], ["go"]);
  expect(run).toMatchObject({ status: 0, text: "Looking.An apple.", thinking: "Hm.Hm.", notices: [] });
  expect(run.usage[0]).toMatchObject({ prompt_tokens: 3000, reused_tokens: 2048, generated_tokens: 40 });
  expect(server.requests).toHaveLength(1);
  const [first, second] = server.bodies;
  expect(first).toMatchObject({
    store: false,
    max_output_tokens: 900,
    reasoning: { effort: "high", summary: "auto" },
  });
  expect(first.tools).toContainEqual(
    expect.objectContaining({ type: "function", name: "read", strict: false }),
  );
  const output = { type: "function_call_output", call_id: "call_1", output: run.results[0].text };
  expect(second.input).toEqual([...first.input, ...step, output]);

  const resumed = await runJson(space, [...server.args, "--continue"], ["thanks"]);
  expect(resumed).toMatchObject({ status: 0, text: "Bye." });
  const [, , third, fourth] = server.bodies;
  expect(third.input.slice(0, second.input.length + 2)).toEqual([...second.input, ...answer]);
  expect(JSON.stringify(fourth.input)).not.toMatch(/rs_|fc_|msg_/);
  expect(fourth.input).toContainEqual({
    type: "message",
    role: "assistant",
    content: "Looking.",
    phase: "commentary",
  });
  expect(fourth.input).toContainEqual(output);
});

test("refused summaries and efforts are done without, and a failed response gives its cause", async () => {
  using space = workspace();
  using server = service([
    failure(400, "Unsupported value: 'none' is not supported with the 'm' model."),
    failure(400, "Your organization must be verified to generate reasoning summaries."),
    responds([message("msg_1", "Hi.")]),
    responds([], { status: "failed", error: { code: "invalid_prompt", message: "It was flagged." } }),
  ]);
  const run = await runJson(space, [...server.args, "--nothink"], ["1", "2"]);
  expect(run).toMatchObject({ text: "Hi.", ends: ["done", "error"] });
  expect(server.bodies.map((body) => body.reasoning)).toEqual([
    { effort: "none" },
    { effort: "low", summary: "auto" },
    { effort: "low" },
    { effort: "low" },
  ]);
  expect(JSON.stringify(run.events)).toContain("/v1/responses reported an error: It was flagged.");
});

function read(events) {
  const reply = new Reply(() => {});
  const reader = new ItemReader(reply);
  events.forEach((event) => reader.take(event));
  const wire = { origin: "here", ...reader.finish() };
  return { ...reply.toMessage([], 0), wire };
}

function inputAfter(reply, more = []) {
  const prefix = { system: "", tools: [], project: "" };
  const request = {
    prefix,
    messages: [{ type: "user", text: "Go." }, reply, ...more],
    toolChoice: "auto",
    sampling: {},
  };
  const exchange = { request, model: { name: "m", entry: {} }, origin: "here", quirks: new Set(), room: 99 };
  return toResponsesBody(exchange, new Set()).input.slice(1);
}

test("a response that comes whole reads as its stream does", () => {
  const output = [
    reasoning("rs_1"),
    message("a", "One.", "commentary"),
    message("b", "Two."),
    functionCall(1),
  ];
  const { usage: _usage, ...streamed } = read(eventsOf(output));
  expect(streamed).toMatchObject({ text: "One.\n\nTwo.", thinking: "Hm.", calls: [{ id: "call_1" }] });
  expect(read([{ object: "response", status: "completed", output }])).toMatchObject(streamed);
});

test("reasoning is never sent without the item that followed it", () => {
  const cut = read(
    eventsOf([reasoning("rs_1")], {
      status: "incomplete",
      incomplete_details: { reason: "max_output_tokens" },
    }),
  );
  const interrupted = read(eventsOf([reasoning("rs_1"), functionCall(1)]).slice(0, -2));
  const mended = { ...read(eventsOf([reasoning("rs_1"), message("a", "<call>")])), text: "" };
  expect([cut.stop, interrupted.stop]).toEqual(["length", "interrupted"]);
  for (const reply of [cut, interrupted, mended]) {
    expect(inputAfter(reply).map(({ type, role }) => `${type} ${role}`)).toEqual([
      "message assistant",
      "message user",
    ]);
  }
});

test("a result's image goes with its call", () => {
  const images = [{ mediaType: "image/png", base64: "AAAA" }];
  const result = { type: "result", callId: "call_1", ok: true, text: "a.png", images };
  expect(inputAfter(read(eventsOf([functionCall(1)])), [result])[1].output).toEqual([
    { type: "input_image", image_url: "data:image/png;base64,AAAA", detail: "auto" },
    { type: "input_text", text: "a.png" },
  ]);
});

test("on OpenAI's own service, only reasoning models start on the Responses API", () => {
  const starts = (name, official = true) =>
    quirksOfModel({ name, entry: {} }, official).includes("needsResponses");
  const reasoners = ["gpt-5", "gpt-5.6-sol", "gpt-6-astra", "o3-pro", "codex-mini-latest"];
  const others = ["gpt-4.1", "gpt-4o", "gpt-5-chat-latest", "gpt-5-search-api", "gpt-audio"];
  expect([...reasoners, ...others].filter((name) => starts(name))).toEqual(reasoners);
  expect(starts("gpt-5", false)).toBe(false);
});
