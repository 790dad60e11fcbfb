import { expect, test } from "bun:test";
import * as fc from "fast-check";
import { z } from "zod";
import { parseLooseJson } from "../../src/agent/arguments/loose-json.ts";
import { resolveCall } from "../../src/agent/resolve.ts";
import { useTool } from "../../src/agent/tools/discovery.ts";
import { defineTool } from "../../src/core/tool.ts";

const text = z.string();
const tool = (name, shape) =>
  defineTool({
    name,
    description: "",
    args: z.object(shape),
    example: { sample: 1 },
    effects: () => [],
    run() {},
  });
const tools = [
  tool("read", { path: text, start_line: z.int().optional(), max_lines: z.int().optional() }),
  tool("write", { path: text, content: text }),
  tool("edit", { path: text, old: text, new: text, all: z.boolean().optional() }),
  tool("bash", { command: text, timeout_sec: z.number().optional() }),
  tool("search", { query: text, case_sensitive: z.boolean().optional() }),
  tool("skill", { name: text, args: text.optional() }),
  tool("sum", { items: z.array(z.number()), mode: z.enum(["fast", "exact"]).optional() }),
  tool("ping", {}),
  tool("get_id", {}),
  tool("getId", {}),
  useTool,
];

function resolve(name, args) {
  const written = typeof args === "string" ? args : JSON.stringify(args);
  const call = resolveCall({ id: "1", name, arguments: written }, tools);
  return [call.tool.spec.name, call.args];
}

test.each([
  "Read",
  " read ",
  "ReadFile",
  "functions.read_file",
  "default_api:read",
  "read<|channel|>commentary",
  "read<|constrain|>json",
  "readjson",
  "assistant<|channel|>commentary to=functions.read",
])("%j means read", (name) => {
  expect(resolve(name, { path: "a" })).toEqual(["read", { path: "a" }]);
});

test.each([
  ["sum", { items: "[1,2]" }, { items: [1, 2] }],
  ["sum", { items: "3", mode: "FAST" }, { items: [3], mode: "fast" }],
  ["sum", '{"items":[1.0,"2"],"mode":null}', { items: [1, 2] }],
  ["write", { path: "p", content: "[1, 2]" }, { path: "p", content: "[1, 2]" }],
  ["write", { path: "p", content: "null" }, { path: "p", content: "null" }],
  ["write", { path: "p.json", content: ["a"] }, { path: "p.json", content: '["a"]' }],
  [
    "write",
    '{"path":"p","content":{"id":12345678901234567890}}',
    { path: "p", content: '{"id":12345678901234567890}' },
  ],
  ["edit", '{"path":"p","old":1.9,"new":1.10}', { path: "p", old: "1.9", new: "1.10" }],
  [
    "edit",
    { filePath: "p", oldString: "a", new_str: "", replace_all: "True" },
    { path: "p", old: "a", new: "", all: true },
  ],
  ["read", { file_path: "a", offset: "5", end_line: 9 }, { path: "a", start_line: 5, max_lines: 5 }],
  ["read", { path: "a", file_path: "a", max_lines: "", other: null }, { path: "a" }],
  ["read", { arguments: { path: "a" } }, { path: "a" }],
  ["read", JSON.stringify('{"path":"a"}'), { path: "a" }],
  ["read", "```json\n{path: src/a.txt, /* it's here */}}\n```", { path: "src/a.txt" }],
  ["read", '{"path": "a"\n "max_lines": 2}<|call|>', { path: "a", max_lines: 2 }],
  [
    "edit",
    "{'path':'p','old':'it\\'s','new':'\"a\" {','all':False}",
    { path: "p", old: "it's", new: '"a" {', all: false },
  ],
  ["write", '{"path":"p","content":"a\n\tb\\n"}', { path: "p", content: "a\n\tb\n" }],
  [
    "search",
    String.raw`{"pattern":"\b\d+\.py","-i":true}`,
    { query: String.raw`\b\d+\.py`, case_sensitive: false },
  ],
  [
    "bash",
    { cmd: ["bash", "-lc", "ls | wc"], description: "Count", timeout: 120_000 },
    { command: "ls | wc", timeout_sec: 120 },
  ],
  [
    "bash",
    { command: ["echo", "it's; $HOME"], timeout: 30 },
    { command: String.raw`echo 'it'\''s; $HOME'`, timeout_sec: 30 },
  ],
  ["ping", "", {}],
  ["ping", { "": "" }, {}],
])("%s %j", (name, args, expected) => {
  expect(resolve(name, args)).toStrictEqual([name, expected]);
});

test.each([
  [{ name: "read_file", arguments: '{"path":"a"}' }, ["read", { path: "a" }]],
  [{ name: "read", path: "a" }, ["read", { path: "a" }]],
  [{ tool: "read", parameters: { path: "a" }, max_lines: 2 }, ["read", { path: "a", max_lines: 2 }]],
  [{ tool_name: "skill", name: "review", args: "x" }, ["skill", { name: "review", args: "x" }]],
  [{ name: "use_tool", arguments: { name: "ping" } }, ["ping", {}]],
])("use_tool %j", (args, expected) => {
  expect(resolve("use_tool", args)).toEqual(expected);
});

test.each([
  ["GETID", {}, "no tool named"],
  ["read write", {}, "no tool named"],
  ["constructor", {}, "no tool named"],
  ["raed", {}, "Did you mean read?"],
  ["write", { path: "p", content: "x", append: true }, "append: no such argument"],
  ["write", '{"path":"p","content":"x","__proto__":{"a":1}}', "__proto__: no such argument"],
  ["bash", { command: "rm x", workdir: "sub" }, "workdir: no such argument"],
  ["write", { path: "p", content: "x", text: "y" }, "content: given twice"],
  ["use_tool", { name: "read", arguments: { path: "a" }, path: "b" }, "path: given twice"],
  ["use_tool", { name: "write", arguments: '{"path":"p","content":"x' }, "cut off"],
  ["use_tool", {}, "name: missing"],
  ["write", { path: "p", content: null }, "content: expected string"],
  ["write", { path: "p.txt", content: ["a", "b"] }, "content: expected string"],
  ["read", { path: { name: "a" } }, "path: expected string"],
  ["read", { path: "a", max_lines: "all" }, "max_lines: expected number"],
  ["sum", { items: "[1,2" }, "items: expected array"],
  ["sum", '{"items":[1,2,...]}', "not one JSON object"],
  ["write", '{"path":"p","content":}', "not one JSON object"],
  ["bash", '{"command":"echo "hi""}', 'Received: {"command":"echo "hi""}'],
  ["write", '{"path":"p","content":"x = "}"}', "not one JSON object"],
  ["read", '{"path":"a"}{"path":"b"}', "not one JSON object"],
])("%s %j is refused", (name, args, reason) => {
  expect(() => resolve(name, args)).toThrow(reason);
});

test("valid JSON is read as it is, and no opening of it is read at all", async () => {
  const property = fc.property(fc.dictionary(fc.string(), fc.jsonValue({ maxDepth: 2 })), (value) => {
    const json = JSON.stringify(value);
    expect(parseLooseJson(json).value).toEqual(JSON.parse(json));
    for (let length = 0; length < json.length; length++) {
      expect(parseLooseJson(json.slice(0, length))).toHaveProperty("problem");
    }
  });
  await fc.assert(property, { seed: 1, numRuns: 100 });
});
