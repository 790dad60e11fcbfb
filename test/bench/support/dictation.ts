import { finish, job, request, start, user } from "../../support/engine.ts";
import { sampleFile } from "./sample-file.ts";

const text = { type: "string" };
const write = {
  name: "write",
  description: "Write a file.",
  parameters: { type: "object", properties: { path: text, content: text }, required: ["path", "content"] },
};

const asJson = (content) =>
  `<tool_call>${JSON.stringify({ name: "write", arguments: { path: "store.py", content } })}</tool_call>`;

const asXml = (content) =>
  `<tool_call>\n<function=write>\n<parameter=path>\nstore.py\n</parameter>\n<parameter=content>\n${content}\n</parameter>\n</function>\n</tool_call>`;

/** A file of 100 lines has been read, and a call writes it back with every twentieth line changed. */
export function rewriteCase(format) {
  const lines = sampleFile.split("\n").slice(0, 100);
  const changed = lines.map((line, index) => (index % 20 === 1 ? line.replace("fetch", "lookup") : line));
  const read = { id: "read00001", name: "read", arguments: '{"path":"store.py"}' };
  const numbered = lines.map((line, index) => `${index + 1}\t${line}`).join("\n");
  const messages = [
    user("In store.py, use lookup in place of fetch for every fourth function."),
    { type: "assistant", text: "", thinking: "", calls: [read], stop: "done" },
    { type: "result", callId: read.id, name: "read", ok: true, text: numbered },
  ];
  return {
    asked: request(messages, { thinking: "off", callable: [write] }),
    reply: { xml: asXml, json: asJson }[format](changed.join("\n")),
  };
}

export const proseCase = {
  asked: request([user("Explain how a city could make its streets safer for people who walk.")], {
    thinking: "off",
  }),
  reply:
    "A city could make its streets safer for people who walk by slowing the traffic first. A driver who hits someone at " +
    "thirty kilometres an hour seldom kills them, and one who does so at fifty often will. Signs alone change little, so " +
    "the street itself has to ask for care: narrow lanes, tight corners and raised crossings all do that. Next, the city " +
    "could shorten the time that people spend in the road, with islands in the middle of the road and wider pavements at " +
    "each corner. Last, the city could light the crossings well, because most people who are hit are hit after dark.",
};

/**
 * Generates `reply` as the model's tokenizer spells it. Each token is sampled as usual, by a second sampler, and then
 * replaced. So it is known to nothing until its logits have been computed, least of all to the drafter.
 */
export function dictated(runtime, client, { asked, reply }, maxTokens) {
  const { model } = runtime.placed;
  const { tokenizer, layer, dialect } = runtime.chat;
  const script = tokenizer.tokenize([{ text: reply, from: "template" }]).slice(0, maxTokens);
  const options = runtime.requestsOf(client).samplerOptions(asked);
  const spare = layer.begin(dialect.syntax(request([])), options);
  const sample = model.sample.bind(model);
  let next = 0;
  model.sample = (sampler, row) => (sample(spare, row), sample(sampler, row, script[next++]));
  try {
    const limited = { ...asked, sampling: { maxTokens: script.length } };
    const outcome = start(runtime, client, "generate", limited, job());
    // From a checkpoint there, a hybrid model answers again without reading the prompt again.
    const { branches, tokens } = outcome.task.plan;
    branches.push(tokens.length - 1);
    const [result] = finish(runtime, [outcome]);
    if (!Bun.deepEquals(result.trace.sampled, script)) {
      throw new Error(`The reply is not the one dictated: ${JSON.stringify(result.text)}`);
    }
    return result.usage;
  } finally {
    model.sample = sample;
    model.dropSampler(spare);
  }
}

export function rateRows(name, speculating, plain, atLeast) {
  return [
    { name: `${name}, plain`, value: plain, unit: "tokens/s" },
    { name: `${name}, speculating`, value: speculating, unit: "tokens/s" },
    { name: `${name}, ratio`, value: speculating / plain, unit: "x", atLeast },
  ];
}
