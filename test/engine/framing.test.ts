import { readFileSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { afterAll, describe, expect, spyOn, test } from "bun:test";
import { openChat } from "../../src/engine/local/chat/chat.ts";
import { ReplyReader } from "../../src/engine/local/chat/reply.ts";
import { samplerOptions } from "../../src/engine/local/chat/sampling.ts";
import { CopySources } from "../../src/engine/local/decode/ngrams.ts";
import { openRuntime, request, scratchHome, spell, user } from "../support/engine.ts";
import { expectGolden } from "../support/golden.ts";
import { editTool, families, familyModel, switchTool, templateFolder, templateOf } from "./families.ts";

const home = scratchHome();
afterAll(() => home[Symbol.dispose]());

const prefix = { system: "Be brief.", tools: [editTool], project: "Use tabs." };
const ask = (messages, more = {}) => request(messages, { prefix, callable: [editTool, switchTool], ...more });
const note = (text) => ({ type: "note", text });
const resultOf = ({ id, name }, text) => ({ type: "result", callId: id, name, ok: true, text });
const undated = (text) => text.replaceAll(/\d{4}-\d\d-\d\d|\d\d [A-Z][a-z]{2} \d{4}/g, "DATE");

/** Frames the next prompt, and reads `written` as though the model had sampled it. */
function play(runtime, messages, written, stop = "done") {
  const { framer, dialect, layer, tokenizer } = runtime.chat;
  const { tokens, offset } = framer.frame(prefix, messages, 25);
  const syntax = dialect.syntax(ask(messages));
  const events = [];
  layer.begin(syntax, samplerOptions({}, {}));
  const reader = new ReplyReader(runtime.placed.model, dialect, syntax, (event) => events.push(event));
  const sampled = tokenizer.tokenize([{ text: written, from: "template" }]);
  sampled.forEach((token) => reader.add(token));
  const trace = { key: framer.key, offset, effort: 25, framed: tokens.slice(offset), sampled };
  const reply = reader.finish(stop, [editTool]);
  const calls = reply.calls.map((call, index) => ({ ...call, id: `call${messages.length}000${index}` }));
  return { tokens, events, reply: { ...reply, calls, trace } };
}

/** A prompt and `count` steps: answers, single and paired calls, and notes or prompts after results. */
function history(count) {
  const steps = Array.from({ length: count }, (_, step) => {
    const ids = [["a"], ["a", "b"], [], ["a"], ["a"]][step % 5].map(
      (id) => `${id}${String(step).padStart(8, "0")}`,
    );
    const calls = ids.map((id) => ({ id, name: "edit", arguments: "{}" }));
    const reply = {
      type: "assistant",
      text: calls.length > 0 ? "" : "Done.",
      thinking: "",
      calls,
      stop: "done",
    };
    const after = [[], [], [user("More")], [note("A job has finished.")], [user("Stop")]][step % 5];
    return [reply, ...calls.map((call) => resultOf(call, "Edited.")), ...after];
  });
  return [user("Go"), ...steps.flat()];
}

const textOf = (segments) => undated(segments.map((segment) => segment.text).join(""));

function appendedTo(framer, messages) {
  const index = messages.findLastIndex(({ type }) => type === "assistant");
  return textOf(framer.appendedSegments(prefix, messages, index, 25));
}

describe.each(Object.entries(families))("%s", (name, family) => {
  const open = async () => openRuntime(home, await familyModel(family));

  test("frames a conversation as the golden file shows, and only ever appends", async () => {
    using runtime = await open();
    const messages = [note("Today is Monday."), user("Fix a.py")];
    const steps = [
      [family.call, (reply) => [resultOf(reply.calls[0], 'Edited "a.py".\n  1 line\n')]],
      [family.call, (reply) => [resultOf(reply.calls[0], "No match."), note("A job has finished.")]],
      [family.call, (reply) => [resultOf(reply.calls[0], "Interrupted."), user("Stop there")]],
      [family.answer, () => [user("Thanks")]],
      [family.answer, () => []],
    ];
    const shown = [];
    let before = [];
    for (const [written, next] of steps) {
      const { tokens, reply } = play(runtime, messages, written);
      expect(tokens.slice(0, before.length)).toEqual(before);
      expect(reply.trace.offset).toBe(before.length);
      before = [...tokens, ...reply.trace.sampled];
      messages.push(reply, ...next(reply));
      shown.push(`──── framed\n${spell(runtime, reply.trace.framed)}`);
      shown.push(`──── sampled\n${spell(runtime, reply.trace.sampled)}`);
    }
    expectGolden(join(import.meta.dir, "golden", `${name}.txt`), undated(`${shown.join("\n")}\n`));
  });

  test("shows the template no more of a long history than of a short one, and appends the same", async () => {
    using runtime = await open();
    const { framer, layer } = runtime.chat;
    const apply = spyOn(layer, "apply");
    const step = (count) => [appendedTo(framer, history(count)), apply.mock.lastCall[0].messages.length];
    for (const count of [6, 7, 8, 9, 10]) {
      const [appended, shown] = step(count + 500);
      const [early] = step(count - 5);
      expect(shown).toBeLessThanOrEqual(16);
      expect(appended.replaceAll(/\d{8}/g, "ID")).toBe(early.replaceAll(/\d{8}/g, "ID"));
    }
  });

  test("parses a call, its thinking and an answer", async () => {
    using runtime = await open();
    const { reply, events } = play(runtime, [user("Fix a.py")], family.call);
    expect(reply.calls.map((call) => [call.name, JSON.parse(call.arguments)])).toEqual([
      ["edit", { path: "a.py", old: 'x = "1"', new: "if y:\n    x = 2" }],
    ]);
    expect(reply.thinking.trim()).toBe(family.call.includes("Fix it.") ? "Fix it." : "");
    expect(reply.text.trim()).toBe("");
    expect(events.filter(({ type, text }) => type === "text" && text.trim() !== "")).toEqual([]);
    const answer = play(runtime, [user("Fix a.py"), reply, resultOf(reply.calls[0], "ok")], family.answer);
    expect(answer.reply).toMatchObject({ text: "Done.", calls: [] });
  });

  test("drafts from a read in the form that a call would have it", async () => {
    using runtime = await open();
    const { tokenizer, dialect } = runtime.chat;
    const sources = new CopySources(
      (text) => tokenizer.tokenize([{ text, from: "content" }]),
      dialect.escapesArguments,
    );
    const read = resultOf({ id: "a", name: "read" }, "7\tif y:\n8\t    x = 2\n[Lines 7-8 of 9]");
    const drafted = spell(runtime, sources.tokensFor([read])).replace(/(\\n|\n)$/, "");
    expect(drafted).toMatch(/^if y:.*x = 2$/s);
    expect(family.call).toContain(drafted);
  });

  test("never passes a cut-off call as whole, wherever it was cut", async () => {
    using runtime = await open();
    const cuts = Array.from({ length: Math.floor(family.call.length / 7) }, (_, index) => index * 7 + 1);
    const replies = cuts.map((cut) => play(runtime, [user("Go")], family.call.slice(0, cut), "length").reply);
    const calls = replies.flatMap((reply) => reply.calls);
    expect(calls.length).toBeGreaterThan(0);
    expect(calls.filter((call) => !call.incomplete)).toEqual([]);
  });

  test("goes on after an interrupt inside a call without changing what came before", async () => {
    using runtime = await open();
    const { tokens, reply } = play(runtime, [user("Go")], family.call.slice(0, -25), "interrupted");
    const next = runtime.chat.framer.frame(prefix, [user("Go"), reply, user("Stop")], 25);
    expect(reply.calls).toEqual([]);
    expect(next.tokens.slice(0, next.offset)).toEqual([...tokens, ...reply.trace.sampled]);
  });

  test("gives a result to a call that was recovered from text, and to each of several", async () => {
    using runtime = await open();
    const { tokens, reply } = play(runtime, [user("Go")], "I will call edit.");
    const calls = ["first", "second"].map((id) => ({ id, name: "edit", arguments: "{}" }));
    const messages = [
      user("Go"),
      { ...reply, text: "", calls },
      ...calls.map((call) => resultOf(call, `${call.id} ran`)),
    ];
    const next = runtime.chat.framer.frame(prefix, messages, 25);
    expect(next.tokens.slice(0, next.offset)).toEqual([...tokens, ...reply.trace.sampled]);
    expect(spell(runtime, next.tokens.slice(next.offset))).toMatch(/^«.*first ran.*second ran/s);
  });

  test("markers in a file, a prompt, the project's text or another model's reply stay text", async () => {
    using runtime = await open();
    const markers = family.specials.map(({ text }) => text).join(" and ");
    const specials = new Set(runtime.placed.model.facts.specialTokens.map(({ id }) => id));
    const specialsIn = (text) => {
      const call = { id: "a", name: "edit", arguments: JSON.stringify({ path: text }) };
      const foreign = { type: "assistant", text, thinking: "", calls: [call], stop: "done" };
      const messages = [user(text), foreign, resultOf(call, text), note(text)];
      const { tokens } = runtime.chat.framer.frame({ ...prefix, system: text, project: text }, messages, 25);
      return { specials: tokens.filter((token) => specials.has(token)), spelled: spell(runtime, tokens) };
    };
    expect(specialsIn(markers).specials).toEqual(specialsIn("harmless").specials);
    expect(specialsIn(markers).spelled).toContain(markers);
  });
});

test.each(["qwen3", "qwen3.5", "glm", "devstral"])(
  "%s: a call to an unknown tool does not vanish",
  async (name) => {
    using runtime = openRuntime(home, await familyModel(families[name]));
    const { reply } = play(runtime, [user("Go")], families[name].call.replace("edit", "change"));
    expect(reply.calls[0]?.name ?? reply.text).toContain("change");
    expect(reply.thinking.trim()).toBe(name === "devstral" ? "" : "Fix it.");
  },
);

test("a template that numbers its calls is shown the whole history", async () => {
  using runtime = openRuntime(home, await familyModel(families.qwen3));
  const { framer } = openChat(runtime.placed.model, await templateOf({ template: "Kimi-K2-Instruct" }));
  const messages = history(11);
  const appended = appendedTo(framer, messages);
  expect(appended).toMatch(/\b10\b/);
  expect(textOf(framer.wholeSegments(prefix, messages, 25))).toEndWith(appended);
});

test("a call inside a code fence stays text", async () => {
  using runtime = await openRuntime(home, await familyModel(families.qwen3));
  const call = families.qwen3.call.slice(families.qwen3.call.indexOf("<tool_call>"));
  const { reply } = play(runtime, [user("How?")], `<think>\nShow it.\n</think>\n\nLike so:\n\`\`\`\n${call}`);
  expect(reply.calls).toEqual([]);
  expect(reply.text).toBe(`Like so:\n\`\`\`\n${call}`);
});

test("every template of llama.cpp's appends what a whole render would end with", async () => {
  using runtime = openRuntime(home, await familyModel(families.qwen3));
  const folder = await templateFolder();
  const answered = [user("One"), { type: "assistant", text: "Two", thinking: "", calls: [], stop: "done" }];
  const names = readdirSync(folder).filter((file) => file.endsWith(".jinja"));
  const different = names.filter((file) => {
    const { framer } = openChat(runtime.placed.model, readFileSync(join(folder, file), "utf8"));
    const messages = [...answered, user("Three")];
    const appended = appendedTo(framer, messages);
    return (
      !appended.includes("Three") || !textOf(framer.wholeSegments(prefix, messages, 25)).endsWith(appended)
    );
  });
  expect(names.length).toBeGreaterThan(60);
  expect(different).toEqual([]);
});

test.each([
  [true, "", 1],
  [false, "", 0],
  [false, "</think>\n\n", 1],
])("Qwen3.5, with calls in thinking %p and %j before the call", async (allowed, closing, calls) => {
  const family = families["qwen3.5"];
  using runtime = openRuntime(home, await familyModel(family));
  const { dialect, layer, tokenizer } = runtime.chat;
  const syntax = dialect.syntax(ask([user("Fix a.py")]));
  layer.begin(syntax, samplerOptions({}, {}));
  const reader = new ReplyReader(runtime.placed.model, dialect, syntax, () => {}, allowed);
  const text = family.call.replace("</think>\n\n", closing);
  tokenizer.tokenize([{ text, from: "template" }]).forEach((token) => reader.add(token));
  const reply = reader.finish("done", [editTool]);
  expect(reply.calls).toHaveLength(calls);
  expect(reply.thinking.trim()).toBe(calls === 0 ? text : "Fix it.");
});
