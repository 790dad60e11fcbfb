import { expect, test } from "bun:test";
import { RepeatedText } from "../../src/agent/loop-guard.ts";
import { runJson, workspace } from "../support/plank.ts";
import { call, scriptedServer } from "../support/scripted-server.ts";
import { endless, inPieces } from "./streams.ts";

const files = { "a.txt": "apples\n", "b.txt": "bananas\n" };

async function play(script, { prompts = ["go"], settings = {} } = {}) {
  using space = workspace(files);
  space.settings(settings);
  using server = scriptedServer(script);
  const run = await runJson(space, [...server.args, "--max-steps", "40"], prompts);
  const fates = run.results.map(({ text }) => /refused|Warning/.exec(text)?.[0][0] ?? ".").join("");
  return { ...run, fates, requests: server.requests };
}

const cycle =
  (...replies) =>
  (_body, index) =>
    replies[index % replies.length];
const edit = (from, to) => call("edit", { path: "a.txt", old: from, new: to });

test("the same call is warned at the third, refused at the sixth, and stopped after three refusals", async () => {
  const run = await play(cycle(call("bash", { command: "ls" })), { prompts: ["go", "again"] });
  expect(run.fates).toBe("..WWWrrr".repeat(2));
  expect(run.ends).toEqual(["loop", "loop"]);
  expect(run.notices.at(-1)).toContain("repeating a call to bash");
  expect(run.status).toBe(1);
});

test("two reads in turn are a loop too", async () => {
  const run = await play(cycle(call("read", { path: "a.txt" }), call("read_file", { file_path: "b.txt" })));
  expect(run.fates).toBe("....WWWWWWrrr");
  expect(run.ends).toEqual(["loop"]);
});

test.each([
  ["an edit and its reverse", [edit("apples", "pears"), edit("pears", "apples")]],
  ["an edit that misses", [edit("plums", "pears")]],
  ["a tool that does not exist", [call("launch")]],
  ["a call that is always cut off", [call("write", '{"path":"c')]],
])("%s is stopped", async (_name, replies) => {
  expect((await play(cycle(...replies))).ends).toEqual(["loop"]);
});

test.each(["content", "reasoning_content"])("endless %s is nudged, then stopped", async (field) => {
  const run = await play(() => endless({ [field]: "I will check the file again. " }));
  expect(run.requests).toHaveLength(2);
  expect(run.requests[1].messages.at(-1).content).toContain("repeating");
  expect(run.ends).toEqual(["loop"]);
  expect(run.notices.at(-1)).toContain("same text");
});

const times = (count, make) => Array.from({ length: count }, (_, index) => make(index)).flat();

test.each([
  [
    "a test run after each edit",
    times(8, (step) => [edit("apples", `apples ${step}`), call("bash", { command: "false" })]),
  ],
  ["a command whose output changes", times(8, () => call("bash", { command: "echo x >> log; cat log" }))],
  ["polling", times(10, () => call("bash_status"))],
])("%s is no loop", async (_name, replies) => {
  const run = await play([...replies, "Done."]);
  expect(run.fates).toBe(".".repeat(replies.length));
  expect(run.ends).toEqual(["done"]);
});

test("a long table, and a long file written as text, are no loop", async () => {
  const table = "| to do | to do |\n".repeat(400);
  const file = `<function=write><parameter=path>c</parameter><parameter=content>${"pass\n".repeat(8000)}</parameter></function>`;
  const run = await play([inPieces(file, 20), inPieces(table)]);
  expect(run.results).toMatchObject([{ ok: true }]);
  expect(run.text).toBe(table);
  expect(run.notices).toEqual([]);
});

test("agent.loopGuard turns the guards off", async () => {
  const run = await play(cycle(call("list")), { settings: { agent: { loopGuard: false } } });
  expect(run.ends).toEqual(["max_steps"]);
});

const paragraph = times(300, (index) => `word${index}`).join(" ");

test.each([
  ["one letter", false, "a".repeat(5000), true],
  ["a long paragraph", false, paragraph.repeat(20), true],
  ["a sentence whose spacing drifts", false, "I like cats. ".repeat(200) + "I like cats.".repeat(200), true],
  ["an endless table", false, "| a | b |\n".repeat(4000), true],
  ["an endless file", true, "pass\n".repeat(30_000), true],
  ["a line said fifty times", false, "I will not do it again.\n".repeat(50), false],
  ["a numbered list", false, times(3000, (index) => `${index}. The same words.\n`).join(""), false],
  ["repeated code in a fence", false, `\`\`\`\n${"nop\n".repeat(3000)}`, false],
])("repeating text: %s", (_name, isCall, text, expected) => {
  for (const pieces of [/[^]{1,4}/g, /[^]{1,300}/g]) {
    const watch = new RepeatedText(isCall);
    expect(text.match(pieces).some((piece) => watch.push(piece))).toBe(expected);
  }
});
