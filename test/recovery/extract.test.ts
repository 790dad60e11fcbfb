import { describe, expect, test } from "bun:test";
import * as fc from "fast-check";
import { findToolSpec } from "../../src/agent/arguments/tool-names.ts";
import { OutputFilter } from "../../src/agent/recovery/output-filter.ts";
import { extractCalls, isProse, trailingCalls } from "../../src/agent/recovery/recovery.ts";
import { dialects } from "./dialects.ts";

const specs = [{ name: "read" }, { name: "write" }];
const reader = (written) => findToolSpec(written, specs)?.name;
const extract = (text) => extractCalls(text, reader);
const parsed = (calls) =>
  calls.map((call) => (call.incomplete ? "cut" : [call.name, JSON.parse(call.arguments)]));
const callsIn = (text) => parsed(extract(text).calls);

const awkward = fc.constantFrom(
  "\n",
  "\t",
  " ",
  "```",
  "`",
  '"',
  "'",
  "\\",
  "\\d",
  "{",
  "}",
  "]",
  "<",
  "$&",
  "1.10",
);
const content = fc.string({ unit: fc.oneof(awkward, fc.string({ unit: "grapheme", maxLength: 2 })) });

function shownOf(text, size) {
  const filter = new OutputFilter((held) => isProse(held, reader));
  const pieces = text.match(new RegExp(`[^]{1,${size}}`, "g")) ?? [];
  return pieces.map((piece) => filter.push(piece)).join("");
}

describe.each(Object.entries(dialects))("%s", (_name, write) => {
  const read = write("read", { path: "a.txt" });

  test("gives back every character of two calls in a row, and shows none of them", async () => {
    const property = fc.property(content, fc.integer({ min: 1, max: 9 }), (text, size) => {
      const args = { path: "p", content: text };
      const reply = `Checking \`p\`.\n${write("write", args)}\n${read}`;
      expect(callsIn(reply)).toEqual([
        ["write", args],
        ["read", { path: "a.txt" }],
      ]);
      expect(extract(reply).text.trim()).toBe("Checking `p`.");
      expect(shownOf(reply, size)).toBe("Checking `p`.\n");
    });
    await fc.assert(property, { seed: 1, numRuns: 60 });
  });

  test.each([
    "The <tool_call> tag opens a call.\n\nMore.\n",
    '{\n  "size": 1\n}\n\nMore.\n',
    "Use [TOOL_CALLS] so:\n```\none\n\ntwo\n```\n",
  ])("streaming goes on after %j, and still hides a later call", (prose) => {
    for (const size of [1, 3, 1000]) {
      expect(shownOf(`${prose}${read}\n\n`, size)).toBe(prose);
    }
    expect(callsIn(prose + read)).toEqual([["read", { path: "a.txt" }]]);
  });

  test("a call with paragraphs in it stays hidden", () => {
    const call = write("write", { path: "p", content: "one two\n\nthree\n\n" });
    expect(shownOf(`${call}\n\n`, 1)).toBe("");
  });

  test("cut at any point, is never a call with less in it", () => {
    const args = { path: "m.py", content: 'def f():\n  return {"a": [1]}\n' };
    const whole = write("write", args);
    for (let length = 0; length < whole.length; length++) {
      expect([[], ["cut"], [["write", args]]]).toContainEqual(callsIn(whole.slice(0, length)));
    }
    expect(callsIn(whole.slice(0, whole.indexOf("return")))).toEqual(["cut"]);
  });

  test.each([
    `Like this:\n\`\`\`xml\n${read}\n\`\`\`\nThat is all.`,
    `~~~\n\`\`\`\n\n${read}\n~~~`,
    `1. Write\n   \`\`\`\`\n   \`\`\`\n${read}\n   \`\`\`\``,
    `For example: \`\`\`\n\n${read}\n\`\`\``,
    `An open fence:\n\`\`\`\n${read}`,
    `Use \`${read}\``,
    read.replaceAll(/^/gm, "> "),
    write("launch", { path: "a.txt" }),
  ])("stays text when quoted or unregistered (%#)", (text) => {
    expect(extract(text)).toEqual({ calls: [], text, thinking: "" });
  });

  test("counts in thinking only at its end", () => {
    expect(parsed(trailingCalls(`I need it.\n${read}\n`, reader))).toEqual([["read", { path: "a.txt" }]]);
    expect(trailingCalls(`I could send\n${read}\nbut I know the answer.`, reader)).toEqual([]);
    expect(callsIn(`<think>I could send\n${read}\nbut no.</think>It is 4.`)).toEqual([]);
  });
});

const quoted = dialects["Qwen XML"]("read", { path: "x" });

test.each([
  ["<tool_call>{'name': 'read_file', 'arguments': {'path': 'a',},}</tool_call>", [["read", { path: "a" }]]],
  ['<tool_call>{"name":"read","arguments":"{\\"path\\":\\"a\\"}"}}</tool_call>', [["read", { path: "a" }]]],
  ['<tool_call>{"name":"read","path":"a"}', [["read", { path: "a" }]]],
  ['Reading.commentary to=functions.read json{"path":"a"}', [["read", { path: "a" }]]],
  [
    '<|tool_call>call:read{paths:[<|"|>a<|"|>],max_lines:5}<tool_call|>',
    [["read", { paths: ["a"], max_lines: 5 }]],
  ],
  ["```sh\nls\n```\n<function=read><parameter=path>a</parameter></tool_call>", [["read", { path: "a" }]]],
  [dialects["Qwen XML"]("write", { content: quoted }), [["write", { content: quoted }]]],
  [
    dialects["Qwen XML"]("write", { content: "</parameter> ends it" }),
    [["write", { content: "</parameter> ends it" }]],
  ],
  [dialects["Qwen XML"]("write", { content: 's = "</parameter></function>"\nmore' }), ["cut"]],
  [`<function=write>\n<parameter=content>\nno closer\n</function>\n${quoted}`, ["cut"]],
  ['{"name":"read","version":"1.0.0"}', []],
  ['{"name":"read","description":"Read.","parameters":{"type":"object"}}', []],
  ['{"name":"read","parameters":{"path":"a"}}\nis how Llama would ask.', []],
  ['<tools>{"name":"read","description":"Read.","parameters":{"type":"object"}}</tools>', []],
  ["The tag <function=read> opens a call, inside <tool_call> tags.", []],
])("%j", (text, calls) => {
  expect(callsIn(text)).toEqual(calls);
});

test("a raw gpt-oss reply is split into thinking and answer", () => {
  const raw =
    "<|channel|>analysis<|message|>Easy.<|end|><|start|>assistant<|channel|>final<|message|>Four.<|return|>";
  expect(extract(raw)).toEqual({ calls: [], thinking: "Easy.", text: "Four." });
});

test("text that opens no call is shown as it arrives", () => {
  const text = `Use \`<tool_call>\` when a < b, see [1].\n\`\`\`json\n{\n"name": "read"}\n\`\`\`\n{"a": 1} Done`;
  expect([1, 3, 200].map((size) => shownOf(text, size))).toEqual([text, text, text]);
});
