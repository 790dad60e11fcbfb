import { expect, test } from "bun:test";
import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { tinyModel } from "../models/tiny.ts";
import { eventually, runPlank, workspace } from "../support/plank.ts";
import { call, scriptedServer } from "../support/scripted-server.ts";
import { startEditor } from "./editor.ts";

const never = () => new Promise(() => {});
const refusal = (promise) =>
  promise.then(
    () => "no error",
    ({ code, message }) => `${code} ${message}`,
  );

test("a turn streams thoughts, calls with kinds, locations and diffs, and the answer", async () => {
  using space = workspace({ "a.txt": "one\ntwo" });
  using server = scriptedServer([
    { thinking: "Look first.", ...call("read", { path: "a.txt", start_line: 2 }) },
    call("edit", { path: "a.txt", old: "two", new: "2" }),
    call("write", { path: "b.txt", content: "new\n" }),
    call("bash", { command: "echo '```'; exit 3" }),
    "Done.",
  ]);
  await using editor = await startEditor(space, server.args);
  expect(editor.introduction.protocolVersion).toBe(1);
  const thread = await editor.open();
  expect(await thread.prompt("Fix it")).toBe("end_turn");
  const path = join(space.cwd, "a.txt");
  const [calls, results] = [thread.updates(/^tool_call$/), thread.updates("tool_call_update")];
  expect(calls.map(({ kind }) => kind)).toEqual(["read", "edit", "edit", "execute"]);
  expect(calls[0]).toMatchObject({ title: "read a.txt", locations: [{ path, line: 2 }] });
  expect(results.map(({ toolCallId }) => toolCallId)).toEqual(calls.map(({ toolCallId }) => toolCallId));
  expect(results.map(({ status }) => status)).toEqual(["completed", "completed", "completed", "failed"]);
  expect(results[1].content[0]).toEqual({ type: "diff", path, oldText: "one\ntwo", newText: "one\n2" });
  expect(results[2].content[0]).toMatchObject({ oldText: null, newText: "new\n" });
  expect(results[3].content[0].content.text).toStartWith("````\n");
  expect(thread.said("agent_thought_chunk")).toBe("Look first.");
  expect(thread.said()).toBe("Done.");
  expect(thread.updates("usage_update").at(-1).size).toBe(131072);
  expect(space.read("a.txt")).toBe("one\n2");
});

test("links are read through the gate, and embedded text is only data", async () => {
  using space = workspace({
    "my notes.txt": "linked words\n",
    "other.txt": "unasked\n",
    ".env": "KEY=hidden\n",
  });
  using server = scriptedServer(["Read."]);
  await using editor = await startEditor(space, server.args);
  const thread = await editor.open();
  const uri = (name) => pathToFileURL(join(space.cwd, name)).href;
  await thread.prompt([
    { type: "resource", resource: { uri: `${uri("open.ts")}#L3:9`, text: "!touch ran @other.txt" } },
    { type: "text", text: "Compare" },
    { type: "resource_link", name: "notes", uri: uri("my notes.txt") },
    { type: "resource_link", name: "env", uri: uri(".env") },
    { type: "resource_link", name: "page", uri: "https://example.com/page" },
  ]);
  const sent = JSON.stringify(server.requests[0].messages);
  for (const part of ["linked words", "!touch ran @other.txt", "open.ts#L3:9", "https://example.com/page"]) {
    expect(sent).toContain(part);
  }
  expect(sent).not.toMatch(/unasked|hidden/);
  expect(editor.questions).toHaveLength(1);
});

test("the editor approves or rejects each change, having seen its diff", async () => {
  using space = workspace();
  const write = (path) => call("write", { path, content: "text\n" });
  using server = scriptedServer([
    write("no"),
    write("odd"),
    write("once"),
    write("always"),
    write("free"),
    "Done.",
  ]);
  const answers = ["no", "not an option", "once", "always"];
  await using editor = await startEditor(space, [...server.args, "--approve", "ask"], {
    answer: () => answers.shift(),
  });
  const thread = await editor.open();
  await thread.prompt("Write");
  const written = ["no", "odd", "once", "always", "free"].filter((name) => existsSync(join(space.cwd, name)));
  expect(written).toEqual(["once", "always", "free"]);
  expect(editor.questions).toHaveLength(4);
  const { toolCall } = editor.questions[0];
  expect(toolCall.toolCallId).toBe(thread.updates(/^tool_call$/)[0].toolCallId);
  expect(toolCall.content[1]).toMatchObject({ type: "diff", path: join(space.cwd, "no"), newText: "text\n" });
});

test("another question reaches the editor as a permission request", async () => {
  using space = workspace();
  using server = scriptedServer(["Hello.", call("write", { path: "made", content: "text\n" }), "Done."]);
  await using editor = await startEditor(space, server.args, {
    answer: ({ options }) => options[0].optionId,
  });
  const thread = await editor.open();
  for (const text of ["Hi", "/checkpoint start", "Write", "/rollback start"]) {
    await thread.prompt(text);
  }
  expect(JSON.stringify(editor.questions)).toContain("Restore?");
  expect(existsSync(join(space.cwd, "made"))).toBe(false);
});

test("a cancel ends a generation or an unanswered question, and the session goes on", async () => {
  using space = workspace();
  const script = [never, () => call("bash", { command: "touch ran" }), () => "Still here."];
  using server = scriptedServer((_body, index) => script[index]());
  await using editor = await startEditor(space, [...server.args, "--approve", "ask"], { answer: never });
  const thread = await editor.open();
  for (const waiting of [server.requests, editor.questions]) {
    const turn = thread.prompt("Go");
    await eventually(() => waiting.length === 1);
    expect(await refusal(thread.prompt("Another"))).toContain("still answering");
    await thread.cancel();
    expect(await turn).toBe("cancelled");
  }
  expect(await thread.prompt("Hello?")).toBe("end_turn");
  expect(existsSync(join(space.cwd, "ran"))).toBe(false);
});

test("limits have their stop reasons, and a failure is an error that names its cause", async () => {
  using space = workspace();
  const broken = Response.json({ error: { message: "the model is asleep" } }, { status: 400 });
  using server = scriptedServer([call("list"), broken, { text: "Cut", finish: "length" }]);
  await using editor = await startEditor(space, [...server.args, "--max-steps", "1"]);
  const thread = await editor.open();
  expect(await thread.prompt("One")).toBe("max_turn_requests");
  expect(await refusal(thread.prompt("Two"))).toMatch(/^-32603 .*the model is asleep/);
  expect(thread.said()).not.toContain("asleep");
  expect(await thread.prompt("Three")).toBe("max_tokens");
  expect(await thread.prompt("/help")).toBe("end_turn");
});

test("commands are listed once the session is known, and an MCP server that fails is named", async () => {
  using space = workspace();
  using server = scriptedServer([]);
  const mcpServers = [{ name: "tickets", command: "/bin/false", args: [], env: [] }];
  const editor = await startEditor(space, server.args);
  const thread = await editor.open({ mcpServers });
  await eventually(() => thread.updates("available_commands_update").length > 0);
  const names = thread.updates("available_commands_update")[0].availableCommands.map(({ name }) => name);
  expect(names).toContain("undo");
  expect(names).not.toContain("new");
  await thread.prompt("/mcp");
  await thread.prompt("!!printf 'a\\nb\\n'");
  expect(thread.said()).toMatch(/> .*MCP.*tickets[^]*\n {4}a\n {4}b\n/);
  await editor[Symbol.asyncDispose]();
  expect(JSON.parse((await editor.stdout).split("\n")[1]).result).toEqual({ sessionId: thread.sessionId });
  expect(editor.child.exitCode).toBe(0);

  await using modern = await startEditor(space, server.args, {
    clientCapabilities: { session: { notices: {} } },
  });
  const other = await modern.open({ mcpServers });
  await eventually(() => other.updates("notice").length > 0);
  expect(other.updates("notice")[0].severity).toBe("warning");
  expect(other.said()).toBe("");
});

test("a stored session is replayed in another process, and its prompt only grows", async () => {
  using space = workspace({ "a.txt": "one\n" });
  using server = scriptedServer([call("read", { path: "a.txt" }), "It says one.", "Yes."]);
  const first = await startEditor(space, server.args);
  const original = await first.open();
  const { sessionId } = original;
  await original.prompt("What is in it?");
  await first[Symbol.asyncDispose]();

  await using editor = await startEditor(space, server.args);
  expect(await refusal(editor.thread(sessionId.slice(0, 4)).load())).toContain("no session");
  const thread = editor.thread(sessionId);
  await thread.load();
  expect(thread.updates(/./).slice(0, 4)).toMatchObject([
    { sessionUpdate: "user_message_chunk", content: { text: "What is in it?" } },
    { sessionUpdate: "tool_call", kind: "read" },
    { sessionUpdate: "tool_call_update", status: "completed" },
    { sessionUpdate: "agent_message_chunk", content: { text: "It says one." } },
  ]);
  await thread.prompt("Sure?");
  const [, before, after] = server.requests.map(({ messages }) => messages);
  expect(after.slice(0, before.length)).toEqual(before);
});

test("bad requests get errors that name the cause, and the agent lives on", async () => {
  using space = workspace();
  using server = scriptedServer(["Fine."]);
  await using editor = await startEditor(space, server.args);
  const thread = await editor.open();
  await editor.child.stdin.write("not JSON\n");
  const cases = [
    [() => editor.open({ cwd: "project" }), /^-32602 .*absolute/],
    [() => editor.open({ cwd: join(space.cwd, "gone") }), /^-32602 .*gone/],
    [() => editor.thread("nobody").prompt("Hi"), /^-32002 .*nobody/],
    [() => editor.thread("../nobody").load(), /no session/],
    [
      () =>
        thread.prompt([
          { type: "text", text: "!ls" },
          { type: "resource_link", name: "", uri: "file:///$(id)" },
        ]),
      /attachment/,
    ],
    [() => thread.prompt([]), /^-32602 .*empty/],
    [() => thread.prompt("/hlep"), /^-32602 .*\/help/],
    [() => thread.prompt("/NEW"), /^-32602 .*Use the editor/],
    [() => thread.prompt([{ type: "image", data: "", mimeType: "image/png" }]), /^-32602 .*image/],
    [() => thread.prompt([{ type: "resource", resource: { uri: "file:///a", blob: "" } }]), /binary/],
  ];
  for (const [request, expected] of cases) {
    expect(await refusal(request())).toMatch(expected);
  }
  expect(await thread.prompt("Hi")).toBe("end_turn");
  expect(await runPlank(space, ["acp", "--continue"])).toMatchObject({ status: 2, stdout: "" });
});

test("sessions on a provider run side by side, and closing one stops its command", async () => {
  using space = workspace();
  using server = scriptedServer([call("bash", { command: "echo $$ > pid; sleep 600" }), "Second."]);
  await using editor = await startEditor(space, server.args);
  const [first, second] = [await editor.open(), await editor.open()];
  const turn = first.prompt("Wait");
  await eventually(() => existsSync(join(space.cwd, "pid")) && space.read("pid") !== "");
  expect(await second.prompt("Hi")).toBe("end_turn");
  expect([first.said(), second.said()]).toEqual(["", "Second."]);
  await first.close();
  expect(await turn).toBe("cancelled");
  expect(() => process.kill(Number(space.read("pid")), 0)).toThrow();
});

test.each([
  ["SIGTERM", (child) => child.kill("SIGTERM"), 143],
  ["the end of stdin", (child) => child.stdin.end(), 0],
])("%s during a turn stops its command and ends plank", async (_name, leave, status) => {
  using space = workspace();
  using server = scriptedServer([call("bash", { command: "echo $$ > pid; sleep 600" })]);
  const editor = await startEditor(space, server.args);
  const turn = refusal((await editor.open()).prompt("Wait"));
  await eventually(() => existsSync(join(space.cwd, "pid")) && space.read("pid") !== "");
  await leave(editor.child);
  expect(await editor.child.exited).toBe(status);
  await turn;
  expect(() => process.kill(Number(space.read("pid")), 0)).toThrow();
});

test("sessions on a local model take turns, and only one engine is ever loaded", async () => {
  using space = workspace();
  const model = await tinyModel({ kind: "dense" });
  const flags = ["-m", model, "--backend", "cpu", "-t", "1", "-n", "4", "-c", "4096", "--no-tools", "--wait"];
  await using editor = await startEditor(space, [...flags, "--temp", "0"]);
  const [first, second, third] = [await editor.open(), await editor.open(), await editor.open()];
  const turns = [first.prompt("One"), third.prompt("Never"), second.prompt("Two")];
  await eventually(() => third.said().includes("Waiting for another thread"));
  await third.cancel();
  const reasons = await Promise.all(turns);
  await second.close();
  reasons.push(await first.prompt("Again"));
  expect(reasons.map((reason) => reason === "cancelled")).toEqual([false, true, false, false]);
  // Each engine in memory holds a slot, and a second one at any moment would have made another file.
  expect(readFileSync(join(space.home, "engines", "slot-0.lock"), "utf8")).toContain("bytes");
  expect(existsSync(join(space.home, "engines", "slot-1.lock"))).toBe(false);
});

test("a subagent's approval belongs to a call that the editor is shown, and that ends", async () => {
  using space = workspace();
  const script = [
    call("agent", { task: "Make it" }),
    call("write", { path: "made", content: "x" }),
    "Made.",
    "Done.",
  ];
  using server = scriptedServer(script);
  await using editor = await startEditor(space, [...server.args, "--approve", "ask"], {
    answer: () => "once",
  });
  const thread = await editor.open();
  await thread.prompt("Go");
  const { toolCallId } = editor.questions.at(-1).toolCall;
  expect(thread.updates("tool_call")).toContainEqual(expect.objectContaining({ toolCallId, title: "write" }));
  expect(thread.updates("tool_call_update")).toContainEqual(
    expect.objectContaining({ toolCallId, status: "completed" }),
  );
});
