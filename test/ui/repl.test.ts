import { describe, expect, test } from "bun:test";
import { existsSync, statSync } from "node:fs";
import { join } from "node:path";
import { eventually, runPlank, workspace } from "../support/plank.ts";
import { call, chunk, eventStream, scriptedServer } from "../support/scripted-server.ts";
import { KEY, paste, startTerminal } from "../support/terminal.ts";

const never = () => new Promise(() => {});
const lastMessage = (server) => server.requests.at(-1).messages.at(-1).content;
const numbered = (_body, index) => `answer ${index + 1}`;

/** A script whose first reply waits until the test opens the gate. */
function gated(first, ...later) {
  const { promise, resolve } = Promise.withResolvers();
  return { open: () => resolve(first), script: (_body, index) => (index === 0 ? promise : later[index - 1]) };
}

describe("input", () => {
  test("a paste is one prompt, sent only on Enter, however it is split", async () => {
    using space = workspace();
    using server = scriptedServer(numbered, { contextWindow: 1e6 });
    await using terminal = startTerminal(space, server.args);
    await terminal.ready();
    terminal.type("\x1b[20");
    await Bun.sleep(150);
    terminal.type("0~/quit\r/help\rthird\x1b[2");
    await Bun.sleep(150);
    terminal.type("01~");
    await terminal.see("  third");
    expect(server.requests).toEqual([]);
    terminal.type(KEY.enter);
    await terminal.see("answer 1");
    expect(lastMessage(server)).toEndWith("/quit\n/help\nthird");

    const large = "0123456789 東京 abc\n".repeat(10_000).trimEnd();
    await terminal.send(paste(large));
    await terminal.see("answer 2");
    expect(lastMessage(server)).toBe(large);
  });

  test("wide characters are edited whole, in ten columns", async () => {
    using space = workspace();
    using server = scriptedServer(["ok"]);
    await using terminal = startTerminal(space, server.args, { columns: 10 });
    await terminal.ready();
    terminal.type(`東京🙂e\u0301${KEY.left}${KEY.left}xy${KEY.backspace}`);
    await terminal.see("› 東京x🙂\n  e\u0301\n");
    const { lines, cursor } = terminal.screen();
    expect([lines[cursor.row], cursor.column]).toEqual(["› 東京x🙂", 7]);
    terminal.type(KEY.enter);
    await eventually(() => server.requests.length > 0);
    expect(lastMessage(server)).toEndWith("東京x🙂e\u0301");
  });

  test("history is private and outlives the run, and Tab completes", async () => {
    using space = workspace({ "my notes/plan.txt": "the plan\n" });
    using server = scriptedServer(numbered);
    await using first = startTerminal(space, server.args);
    await first.send("one\\\rtwo @my\tp\t");
    await first.see("answer 1");
    expect(lastMessage(server)).toContain("the plan");
    await first.send("/qui\t");
    expect(await first.exited()).toBe(0);
    expect(statSync(join(space.home, "prompts.jsonl")).mode & 0o777).toBe(0o600);

    await using second = startTerminal(space, server.args);
    await second.send(KEY.up + KEY.up);
    await second.see("answer 2");
    expect(lastMessage(server)).toEndWith("one\ntwo @my\\ notes/plan.txt");
  });
});

describe("during a turn", () => {
  test("a sent line joins the next step, and a half-typed one is kept", async () => {
    using space = workspace({ "a.txt": "a\n" });
    const gate = gated(call("read", { path: "a.txt" }), "done");
    using server = scriptedServer(gate.script);
    await using terminal = startTerminal(space, server.args);
    await terminal.send("start");
    await eventually(() => server.requests.length > 0);
    terminal.type("also this\r/help\rhalf");
    await terminal.see(/\/quit[^]*› also this \(queued\)/);
    gate.open();
    await terminal.see("● read a.txt · 1 line\n\n› also this\n\ndone\n\n› half\n");
    expect(lastMessage(server)).toBe("also this");
  });

  test.each(["interrupt", "escape"])("the %s key stops it, and hands back what was queued", async (key) => {
    using space = workspace();
    using server = scriptedServer((_body, index) => (index === 0 ? never() : "again"));
    await using terminal = startTerminal(space, server.args);
    await terminal.send("start");
    await eventually(() => server.requests.length > 0);
    terminal.type(`later\r${KEY[key]}`);
    await terminal.see("Interrupted.\n\n› later\n");
    expect(server.requests).toHaveLength(1);
    terminal.type(KEY.enter);
    await terminal.see("again");
  });

  test("a question shows the exact change, ignores keys typed ahead, and is followed by more input", async () => {
    using space = workspace();
    const write = (path) => call("write", { path, content: "safe\x1b[2K\u202eline\n" });
    const gate = gated(write("a.txt"), write("b.txt"), "finished", "more");
    using server = scriptedServer(gate.script);
    await using terminal = startTerminal(space, [...server.args, "--approve", "ask"]);
    await terminal.send("start");
    await eventually(() => server.requests.length > 0);
    terminal.type("y\r\r\r");
    await terminal.see("y (queued)");
    gate.open();
    await terminal.see("+safe^[[2K<U+202E>line");
    await terminal.decline();
    await terminal.see("Create b.txt");
    await terminal.answer("y");
    await terminal.see("finished");
    expect(["a.txt", "b.txt"].map((name) => existsSync(join(space.cwd, name)))).toEqual([false, true]);
    await terminal.send("next");
    await terminal.see("› next\n\nmore");
  });

  test("a sentence typed at a question goes to the prompt, even one that starts with y", async () => {
    using space = workspace();
    using server = scriptedServer([call("write", { path: "a.txt", content: "a" })]);
    await using terminal = startTerminal(space, [...server.args, "--approve", "ask"]);
    await terminal.send("start");
    await terminal.see("Always");
    await Bun.sleep(500);
    terminal.type("y");
    await Bun.sleep(50);
    terminal.type("ou should not\r");
    terminal.type(KEY.interrupt);
    await terminal.see("Interrupted.\n\n› you should not\n");
    expect(existsSync(join(space.cwd, "a.txt"))).toBe(false);
  });

  test("the letter that answers a question stays out of the next prompt", async () => {
    using space = workspace();
    const write = (path) => call("write", { path, content: "a" });
    using server = scriptedServer([write("a.txt"), write("b.txt")]);
    await using terminal = startTerminal(space, [...server.args, "--approve", "ask"]);
    await terminal.send("start");
    await terminal.answer("y\rhi");
    await terminal.see(/Create b\.txt[^]*└$/);
    await Bun.sleep(500);
    terminal.type("y");
    await terminal.see(/● Yes[^◇]*└$/);
    await Bun.sleep(1600);
    terminal.type(`ho${KEY.escape}`);
    await terminal.see(/Interrupted.\n\n› .*ho/);
    expect(terminal.screen().text).toContain("› hi\n");
    expect(terminal.screen().text).toContain("› ho\n");
  });

  test("a new file streams while it is written", async () => {
    using space = workspace();
    const piece = {
      index: 0,
      id: "c",
      function: { name: "write", arguments: '{"path":"a.py","content":"one\\ntw' },
    };
    const start = (stream) => stream.enqueue(`data: ${JSON.stringify(chunk({ tool_calls: [piece] }))}\n\n`);
    const headers = { "content-type": "text/event-stream" };
    using server = scriptedServer([new Response(new ReadableStream({ start }), { headers })]);
    await using terminal = startTerminal(space, server.args);
    await terminal.send("start");
    expect(await terminal.see("  tw\n")).toContain("○ write a.py · 2 lines\n  one\n  tw\n");
  });
});

describe("the terminal", () => {
  const hostile = () =>
    eventStream(
      ["a\x1b]52", ";c;aGk=\x07b\x1b", "[31mc\u202e\x9b2Jd\x07"]
        .map((content) => chunk({ content }))
        .concat(chunk({}, "stop")),
    );

  test.each([[[]], [["-p", "hi"]]])("gets no control codes from the model, with flags %j", async (flags) => {
    using space = workspace();
    using server = scriptedServer(hostile);
    await using terminal = startTerminal(space, [...server.args, ...flags]);
    terminal.type(flags.length === 0 ? "hi\r" : "");
    await terminal.see("abcd");
    expect(terminal.output()).not.toMatch(/\]52|\[31m|\u202e|\x9b|\x07/);
  });

  test("gets styled Markdown and highlighted code, where a string may span lines", async () => {
    using space = workspace();
    using server = scriptedServer([
      '**bold** a*b*c __init__.py\n```python\nx = """\n\nreturn\n"""\nreturn x\n```\nend',
    ]);
    await using terminal = startTerminal(space, server.args);
    await terminal.send("hi");
    await terminal.see("```\nend");
    expect(terminal.output()).toContain("\x1b[1mbold\x1b[22m a*b*c __init__.py");
    expect(terminal.output()).toContain("\x1b[36mreturn\x1b[39m\r");
    expect(terminal.output()).toContain("\x1b[32mreturn\x1b[39m x");
  });

  test("gets none from a typed command, and no colour under NO_COLOR", async () => {
    using space = workspace();
    using server = scriptedServer(["# Title\n```js\nlet a = 1;\n```"]);
    await using terminal = startTerminal(space, server.args, { env: { NO_COLOR: "1" } });
    await terminal.send(String.raw`!printf 'x\033[1my\033]0;t\007z'`);
    await terminal.see("xyz");
    await terminal.send("hi");
    await terminal.see("let a = 1;\n```");
    expect(terminal.output()).not.toMatch(/\x1b\[[\d;]*m|\x1b\]/);
  });

  test.each([
    ["Ctrl-D", 0, (terminal) => terminal.type(KEY.leave)],
    ["Ctrl-C twice", 130, (terminal) => terminal.type(KEY.interrupt.repeat(2))],
    ["SIGTERM", 143, (terminal) => terminal.type("!!kill $(cat pid)\r")],
  ])("is restored after %s", async (_name, status, leave) => {
    using space = workspace();
    using server = scriptedServer([]);
    const script = `stty -g >before; sh -c 'echo $$ >pid; exec "$@"' - "$@"; status=$?; stty -g >after; exit $status`;
    const wrap = (argv) => ["sh", "-c", script, "-", ...argv];
    await using terminal = startTerminal(space, [...server.args, "--no-sandbox"], { wrap });
    await terminal.ready();
    leave(terminal);
    expect(await terminal.exited()).toBe(status);
    expect(space.read("after")).toBe(space.read("before"));
    expect(terminal.output().match(/\x1b\[\?2004./g)).toEqual(["\x1b[?2004h", "\x1b[?2004l"]);
    expect(terminal.screen().text).not.toMatch(/›$|% of/m);
  });

  test("a dumb one gets no escape sequence, and can answer a question", async () => {
    using space = workspace();
    const write = (path) => call("write", { path, content: "a\n" });
    using server = scriptedServer([write("a.txt"), write("b.txt"), "**done**"]);
    await using terminal = startTerminal(space, [...server.args, "--approve", "ask"], {
      env: { TERM: "dumb" },
    });
    await terminal.see(/>$/);
    terminal.type("start\r");
    await terminal.see("1. Yes");
    await Bun.sleep(500);
    terminal.type("1\r");
    await terminal.see(/b\.txt[^]*1\. Yes/);
    await Bun.sleep(500);
    terminal.type("3\r");
    await terminal.see("Say what to do instead");
    terminal.type("call it c\r");
    await terminal.see("**done**\n\nChanged 1 file: a.txt (new).\n\n>");
    expect(lastMessage(server)).toContain("said: call it c");
    terminal.type(KEY.leave);
    expect(await terminal.exited()).toBe(0);
    expect(space.read("a.txt")).toBe("a\n");
    expect(terminal.output()).not.toContain("\x1b");
  });

  test("with none, --ui repl takes a prompt from each line", async () => {
    using space = workspace();
    using server = scriptedServer(numbered);
    const { stdout, status } = await runPlank(space, [...server.args, "--ui", "repl"], { input: "a\nb\n" });
    expect(stdout).toContain("› a\n\nanswer 1\n\n› b\n\nanswer 2\n");
    expect(status).toBe(0);
  });
});

test("a resumed session opens with its last exchange, once", async () => {
  using space = workspace();
  using server = scriptedServer(numbered);
  await runPlank(space, [...server.args, "-p", "earlier"]);
  await using terminal = startTerminal(space, [...server.args, "--continue"]);
  await terminal.see("› earlier\n\nanswer 1");
  await terminal.send("/fork");
  await terminal.see("› /fork");
  await terminal.send("later");
  expect((await terminal.see("answer 2")).match(/answer 1/g)).toHaveLength(1);
  expect(terminal.screen().text.match(/earlier/g)).toHaveLength(1);
});

test("a finished job starts a turn, but not over a half-typed line", async () => {
  using space = workspace();
  space.settings({ tools: { bashNotify: true } });
  const job = call("bash", { command: "until [ -e go ]; do sleep 0.05; done", background: true });
  using server = scriptedServer([job, "started", "it ended"]);
  await using terminal = startTerminal(space, [...server.args, "--no-sandbox", "--approve", "yolo"]);
  await terminal.send("start");
  await terminal.see("started");
  await terminal.ready();
  terminal.type("half");
  await terminal.see(/› half\n.*1 job/);
  space.write("go", "");
  await terminal.see((screen) => !screen.includes("1 job"));
  expect(server.requests).toHaveLength(2);
  terminal.type(KEY.interrupt);
  await terminal.see("it ended");
});

test("a closed terminal ends plank", async () => {
  using space = workspace();
  using server = scriptedServer(never);
  await using terminal = startTerminal(space, server.args);
  await terminal.send("start");
  await eventually(() => server.requests.length > 0);
  terminal.child.terminal.close();
  expect(await terminal.child.exited).toBe(129);
});

test("a model that does not load is one line, and the REPL stays open", async () => {
  using space = workspace();
  await using terminal = startTerminal(space, ["-m", "missing.gguf"], { columns: 200 });
  await terminal.see("missing.gguf");
  await terminal.send("/help");
  expect(await terminal.see("/quit")).toContain("/model");
});
