import { expect, test } from "bun:test";
import { readdirSync } from "node:fs";
import { runJson, runPlank, startJson, workspace } from "../support/plank.ts";
import { call, chunk, scriptedServer } from "../support/scripted-server.ts";
import { dialects } from "./dialects.ts";
import { inPieces } from "./streams.ts";

const files = { "a.txt": "apples\n" };
const readA = dialects.Hermes("read", { path: "a.txt" });
const lastMessage = (request) => request.messages.at(-1).content;

test("a call that ends the thinking runs, through the gate", async () => {
  using space = workspace(files);
  const write = dialects.Hermes("write", { path: "b.txt", content: "b" });
  using server = scriptedServer([{ thinking: `I need it.\n${readA}` }, { thinking: write }, "Apples."]);
  const run = await runJson(space, [...server.args, "--approve", "ask"], ["go"]);
  expect(run.results.map(({ ok }) => ok)).toEqual([true, false]);
  expect(lastMessage(server.requests[1])).toContain("apples");
  expect(readdirSync(space.cwd)).toEqual(["a.txt"]);
  expect(run.text).toBe("Apples.");
});

test("with thinkingToolCalls off, the model is asked to call outside its thinking", async () => {
  using space = workspace(files);
  space.settings({ engine: { thinkingToolCalls: false } });
  using server = scriptedServer([{ thinking: readA }, call("read", { path: "a.txt" }), "Apples."]);
  const run = await runJson(space, server.args, ["go"]);
  expect(lastMessage(server.requests[1])).toContain("outside it");
  expect(run.calls.map(({ id }) => id)).toEqual(["call_1_0"]);
});

test("a reply with no answer is retried once, and then fails aloud", async () => {
  using space = workspace(files);
  const musing = { thinking: `I could send ${readA} but I will not.` };
  using server = scriptedServer([musing, "Found it.", " \n", musing]);
  const run = await runJson(space, server.args, ["one", "two"]);
  expect(run.calls).toEqual([]);
  expect(lastMessage(server.requests[1])).toContain("empty");
  expect(run.ends).toEqual(["done", "error"]);
  expect(run.notices.at(-1)).toContain("empty reply twice");
  expect(run.status).toBe(1);
});

test("a call written as text runs in every dialect, and its markup is neither shown nor sent back", async () => {
  using space = workspace(files);
  const replies = Object.values(dialects).map((write) => `Checking.\n${write("read", { path: "a.txt" })}`);
  using server = scriptedServer(replies.flatMap((reply) => [inPieces(reply), "Done."]));
  const run = await runJson(space, server.args, Object.keys(dialects));
  expect(run.results).toMatchObject(
    replies.map(() => ({ name: "read", text: expect.stringContaining("apples") })),
  );
  expect(run.text).toBe("Checking.\nDone.".repeat(replies.length));
  const [assistant, result] = server.requests[1].messages.slice(-2);
  expect(assistant).toMatchObject({ content: "Checking.", tool_calls: [{ id: result.tool_call_id }] });
});

test("markup in a fence, a prompt or a file stays text", async () => {
  const markup = dialects["Qwen XML without its outer tag"]("write", { path: "b.txt", content: "b" });
  const answer = `A call looks like this:\n\`\`\`xml\n${markup}\n\`\`\`\nand ends with <`;
  using space = workspace({ "a.txt": markup });
  using server = scriptedServer([call("read", { path: "a.txt" }), inPieces(answer)]);
  const run = await runJson(space, server.args, [markup]);
  expect(run.text).toBe(answer);
  expect(readdirSync(space.cwd)).toEqual(["a.txt"]);
});

test("arguments take their declared types, and a string is never parsed", async () => {
  using space = workspace(files);
  using server = scriptedServer([
    call("write", { path: "p.json", content: { k: 1 } }),
    call("write", { path: "q.json", content: '{ "k": "[1,2]" }' }),
    call("read", { paths: '["a.txt","p.json"]', max_lines: "5" }),
    "Done.",
  ]);
  const run = await runJson(space, server.args, ["go"]);
  expect([space.read("p.json"), space.read("q.json")]).toEqual(['{"k":1}', '{ "k": "[1,2]" }']);
  expect(run.results[2].text).toMatch(/apples.*"k":1/s);
});

test("aliases are accepted, and an error shows what was received, what is expected and an example", async () => {
  using space = workspace();
  using server = scriptedServer([
    call("write", { filename: "a", text: "x" }),
    call("shell", { command: "cat a" }),
    call("write", { where: "b", content: "x" }),
    "Done.",
  ]);
  const { results } = await runJson(space, server.args, ["go"]);
  expect(results[1]).toMatchObject({ name: "bash", ok: true, text: expect.stringMatching(/\nx$/) });
  expect(results[2].text.split("\n")).toEqual([
    "Tool error: write was not run: where: no such argument; path: missing.",
    "Received: where, content",
    "Expected: path (string, required), content (string, required), confirm_loss (integer)",
    expect.stringMatching(/^Example: \{"path":/),
  ]);
});

test("channel markers are stripped from a name, and one that they replace gets the list of tools", async () => {
  using space = workspace(files);
  const names = ["Read<|channel|>commentary", "assistant<|channel|>analysis"];
  using server = scriptedServer([...names.map((name) => call(name, { path: "a.txt" })), "Done."]);
  const { results } = await runJson(space, server.args, ["go"]);
  expect(results[0]).toMatchObject({ name: "read", ok: true });
  expect(results[1].text).toMatch(/^Tool error: .*The tools are: .*read, .*bash/);
});

test("XML values lose one framing line break on each side, and nothing else", async () => {
  using space = workspace({ "m.py": "def f():\n\tif x:\nTODO\nend = 1\n" });
  const sameLine = "<function=edit>\n<parameter=path>m.py</parameter>\n<parameter=old>\n= 1</parameter>";
  const first = `<tool_call>\n${sameLine}\n<parameter=new>\n= 2 </parameter>\n</function>\n</tool_call>`;
  const second = dialects["Qwen XML"]("edit", { path: "m.py", old: "TODO\n", new: "\t\tpass\n" });
  using server = scriptedServer([`${first}\n${second}`, "Done."]);
  await runJson(space, server.args, ["go"]);
  expect(space.read("m.py")).toBe("def f():\n\tif x:\n\t\tpass\nend = 2 \n");
});

test.each(["length", "stop"])("a call that is cut off never runs (finish: %s)", async (finish) => {
  using space = workspace();
  const cut = String.raw`{"path":"m.py","content":"def f():\n  re`;
  using server = scriptedServer([
    { ...call("write", cut), finish },
    { text: `<tool_call>{"name":"write","arguments":${cut}`, finish },
    { text: "<function=write>\n<parameter=path>\nm.py\n</parameter>\n<parameter=content>\ndef", finish },
    "Done.",
  ]);
  const run = await runJson(space, server.args, ["go"]);
  expect(run.results.map(({ text }) => /cut off.*parts/.test(text))).toEqual([true, true, true]);
  expect(readdirSync(space.cwd)).toEqual([]);
  expect(run.text).toBe("Done.");
});

test("an answer that the length limit cut is printed, with a notice and a failing status", async () => {
  using space = workspace();
  using server = scriptedServer([{ text: "It began", finish: "length" }]);
  const run = await runPlank(space, [...server.args, "-p", "go"]);
  expect(run.stdout).toBe("It began\n");
  expect(run.stderr).toContain("length limit");
  expect(run.status).toBe(1);
});

test("/think sets the effort of later requests, and refuses what is not one", async () => {
  using space = workspace();
  using server = scriptedServer(() => "Yes.");
  const run = await runJson(space, server.args, [
    "a",
    "/think Medium",
    "b",
    "/think 101",
    "/think",
    "/think 5",
    "c",
  ]);
  expect(server.requests.map((request) => request.reasoning_effort)).toEqual([undefined, "medium", "low"]);
  expect(run.notices).toEqual([expect.stringContaining('"101" is not')]);
  expect(run.text.match(/Thinking: \w+/g)).toEqual(["Thinking: medium", "Thinking: medium", "Thinking: 5"]);
});

test("a reply that announces a call and makes none gets one nudge, in any language", async () => {
  using space = workspace({ "a.txt": "apples\n" });
  const look = call("read", { path: "a.txt" });
  const script = ["Now I'll read a.txt:", look, "**次に更新します：**\n", "Voici :", "It says: apples."];
  using server = scriptedServer([...script, "With no tools:"]);
  const run = await runJson(space, server.args, ["go", "what?", "/config engine.toolChoice none", "and?"]);
  expect(run.ends).toEqual(["done", "done", "done", "done"]);
  const nudged = server.requests.map(({ messages }) => messages.at(-1).content.includes("call it now"));
  expect(nudged).toEqual([false, true, false, true, false, false]);
});

test("a model that was interrupted while thinking is told so", async () => {
  using space = workspace();
  const thought = `data: ${JSON.stringify(chunk({ reasoning_content: "Hm" }))}\n\n`;
  const endless = () => new Response(new ReadableStream({ start: (stream) => stream.enqueue(thought) }));
  using server = scriptedServer((_body, index) => (index === 0 ? endless() : "Yes."));
  await using plank = startJson(space, server.args);
  await plank.send({ type: "prompt", text: "go" });
  await plank.until(({ type }) => type === "thinking");
  await plank.send({ type: "interrupt" });
  await plank.untilEnd();
  await plank.ask("do this instead");
  expect(server.requests[1].messages.slice(2).map(({ content }) => content)).toEqual([
    "(interrupted)",
    "You were interrupted before you answered.\n\ndo this instead",
  ]);
});
