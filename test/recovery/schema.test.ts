import { expect, test } from "bun:test";
import { tinyModel } from "../models/tiny.ts";
import { team } from "../subagents/support.ts";
import { runJson, runPlank, workspace } from "../support/plank.ts";
import { call, scriptedServer } from "../support/scripted-server.ts";

const schema = { type: "object", properties: { count: { type: "integer" } }, required: ["count"] };

async function answer(file, script) {
  using space = workspace(file === undefined ? {} : { "s.json": file, "a.txt": "apples\n" });
  using server = scriptedServer(script);
  const run = await runPlank(space, [...server.args, "--schema", "s.json", "-p", "count"]);
  return { ...run, requests: server.requests };
}

test("tools work on the way, and the answer printed is the bare JSON", async () => {
  const fenced = 'Here [1]:\n```json\n{"count": 1}\n```';
  const run = await answer(JSON.stringify(schema), [call("read", { path: "a.txt" }), fenced]);
  expect(run.requests[0].messages.at(-1).content).toContain(JSON.stringify(schema));
  expect(run.requests[1].messages.at(-1).content).toContain("apples");
  expect(run).toMatchObject({ stdout: '{"count": 1}\n', status: 0 });
});

test("a miss is asked again with the problem, the schema and no tools, and is never shown as text", async () => {
  using space = workspace({ "s.json": JSON.stringify(schema) });
  using server = scriptedServer(['{"count":"one"}', '{"count":1}', '{"count":2}']);
  const run = await runJson(space, [...server.args, "--schema", "s.json"], ["one", "two"]);
  expect(server.requests[1].messages.at(-1).content).toContain("/count must be integer");
  expect(server.requests[1]).toMatchObject({
    tool_choice: "none",
    response_format: { json_schema: { schema } },
  });
  expect(server.requests[2].response_format).toBeUndefined();
  expect(run.text).toBe('{"count":1}{"count":2}');
});

test.each([
  [[], 2],
  [["--no-tools"], 1],
])(
  "with %j, a local model that writes noise is held to the schema in generation %d",
  async (flags, count) => {
    using space = workspace({ "s.json": '{"enum":[{"count":1},{"count":2}]}' });
    const local = [
      "-m",
      await tinyModel({ kind: "dense", contextLength: 8192 }),
      "-t",
      "1",
      "--temp",
      "0",
      "-n",
      "60",
      "--nothink",
    ];
    const run = await runJson(space, [...local, ...flags, "--schema", "s.json"], ["count"]);
    expect([1, 2]).toContain(JSON.parse(run.text).count);
    // Noise may also be empty, which is asked for once more.
    expect(run.usage.filter(({ generated_tokens }) => generated_tokens > 0)).toHaveLength(count);
  },
);

test("retries are bounded, and then nothing is printed", async () => {
  const run = await answer(JSON.stringify(schema), ["One.", "", '{"count":1', "{}"]);
  expect(run).toMatchObject({ stdout: "", status: 1 });
  expect(run.stderr).toMatch(/3 attempts.*required property 'count'/);
});

test.each([
  { $schema: "https://json-schema.org/draft/2020-12/schema", prefixItems: [{ type: "number" }] },
  { prefixItems: [{ type: "number" }] },
  { $schema: "http://json-schema.org/draft-07/schema#", items: [{ type: "number", format: "unheard-of" }] },
])("the draft of %j is honoured, in a file written by hand", async (tuple) => {
  const file = `\uFEFF// A tuple\r\n${JSON.stringify({ type: "array", ...tuple }).replace(/}$/, ",}")}`;
  expect((await answer(file, ['["a"]', "[1]"])).stdout).toBe("[1]\n");
});

test.each([
  [undefined, "no such file"],
  [" \n", "is empty"],
  ['{"type":', "s.json:1"],
  ['{"type":"thing"}', "not a valid JSON Schema"],
  ['{"$ref":"other.json"}', "not a valid JSON Schema"],
  ['{"count":3}', "not a JSON Schema"],
])("the schema file %j is a usage error", async (file, reason) => {
  const run = await answer(file, []);
  expect(run.stderr).toContain(reason);
  expect(run).toMatchObject({ stdout: "", status: 2, requests: [] });
});

const LIKE_A_CALL = '{"name": "read", "parameters": {"path": "a.txt"}}';
const callSchema = {
  type: "object",
  properties: { name: { type: "string" }, parameters: { type: "object" } },
};

test.each([
  [callSchema, LIKE_A_CALL],
  [{ type: "string" }, '"Write <function=list></function> to look."'],
])("under %j, the answer %s is not taken for a call", async (wanted, text) => {
  const run = await answer(JSON.stringify(wanted), [text]);
  expect(run).toMatchObject({ stdout: `${text}\n`, status: 0 });
});

test("a call written as text still runs under a schema that would let it through", async () => {
  const loose = { type: "object", properties: { name: { type: "string" } } };
  const run = await answer(JSON.stringify(loose), [LIKE_A_CALL, '{"name":"apples"}']);
  expect(run.requests[1].messages.at(-1).content).toContain("apples");
  expect(run.stdout).toBe('{"name":"apples"}\n');
});

test("a subagent's answer is not taken for a call either", async () => {
  using rig = team({
    main: [call("agent", { task: "ALPHA", result_schema: callSchema })],
    ALPHA: [LIKE_A_CALL],
  });
  expect((await rig.run()).results[0].text).toEndWith(LIKE_A_CALL);
});
