import { expect, test } from "bun:test";
import { askTool } from "../../src/features/planning/ask.ts";
import { workspace } from "../support/plank.ts";
import { call, scriptedServer } from "../support/scripted-server.ts";
import { KEY, startTerminal } from "../support/terminal.ts";
import { savedPlans, textOf } from "./support.ts";

/** Longer than the quiet that a question needs before it takes a key. */
const PAUSE_MS = 500;
const exit = (plan) => call("ExitPlanMode", { plan });
const write = call("write", { path: "new.txt", content: "x" });
const lastResult = (request) => request.messages.findLast(({ role }) => role === "tool").content;
const options = ["Red", { label: "Green", description: "like grass" }, "Blue"];
const ask = (multi) => call("ask", { header: "Colour", question: "Which one?", options, multi });

test("a plan is rejected, revised after feedback, and approved; only then do edits run", async () => {
  using space = workspace();
  const tasks = {
    calls: [
      { name: "write_tasks", arguments: { tasks: [] } },
      ...call("task", { op: "add", subject: "a" }).calls,
    ],
  };
  using server = scriptedServer([
    exit("Plan one"),
    write,
    exit("Plan two"),
    exit("Plan three"),
    tasks,
    write,
    "Built.",
  ]);
  await using terminal = startTerminal(space, [...server.args, "--plan"]);
  await terminal.see("plan mode");
  await terminal.send("go");
  await terminal.see(/Plan one[^]*Approve this plan/);
  await terminal.answer("n");
  await terminal.see(/Plan two[^]*Approve this plan/);
  expect(lastResult(server.requests[2])).toContain("refused in plan mode");

  // Feedback that is typed straight at the question starts like "Yes", and must not approve.
  await Bun.sleep(PAUSE_MS);
  terminal.type("you forgot the tests");
  await terminal.see("● Say what to change");
  await terminal.answer("");
  await terminal.see(/Type what should change[^]*› you forgot the tests/);
  terminal.type(KEY.enter);
  await terminal.see(/Plan three[^]*Approve this plan/);
  expect(server.requests[3].messages.at(-1).content).toBe("you forgot the tests");

  await terminal.answer("y");
  await terminal.see(/Built\.[^]*tasks 0\/1/);
  expect(terminal.screen().text.trimEnd().split("\n").at(-1)).not.toContain("plan mode");
  expect(textOf(server.requests.at(-1))).toContain("an empty list is refused");
  expect([space.read("new.txt"), savedPlans(space).length]).toEqual(["x", 3]);
});

test("Esc at the question leaves plan mode on, and only an answer shaped like a plan is saved", async () => {
  using space = workspace();
  using server = scriptedServer([exit("A plan"), write, "It parses."]);
  await using terminal = startTerminal(space, [...server.args, "--plan"]);
  await terminal.send("go");
  await terminal.see("Approve this plan?");
  terminal.type(KEY.escape);
  await terminal.see("Interrupted.");
  await terminal.send("again");
  await terminal.see("It parses.");
  await terminal.ready();
  expect(lastResult(server.requests[2])).toContain("refused in plan mode");
  expect(savedPlans(space)).toEqual(["A plan\n"]);
});

test("a typed plan is reviewed in plan mode, then carried into a fresh session", async () => {
  using space = workspace();
  using server = scriptedServer(["Looks fine.", write, "Built."]);
  await using terminal = startTerminal(space, server.args);
  await terminal.send("/plan Split the parser");
  await terminal.answer("s");
  await terminal.see("Looks fine.");
  expect(textOf(server.requests[0])).toMatch(/Plan mode is on[^]*Split the parser/);
  await terminal.send("/plan use");
  await terminal.answer("f");
  await terminal.see("Built.");
  expect(textOf(server.requests[1])).toContain("Split the parser");
  expect(textOf(server.requests[1])).not.toMatch(/Looks fine|Plan mode is/);
  expect(space.read("new.txt")).toBe("x");
});

test("a question takes one answer, several, or a talk that stops the step's other calls", async () => {
  using space = workspace();
  const talk = { calls: [...ask(false).calls, ...write.calls] };
  using server = scriptedServer([ask(false), "First.", ask(true), "Second.", talk, "Third."]);
  await using terminal = startTerminal(space, server.args);
  for (const [keys, ending] of [
    ["2", "First."],
    ["13", "Second."],
    ["chat", "Type what you want"],
  ]) {
    await terminal.send("go");
    await terminal.answer(keys);
    await terminal.see(ending);
  }
  await terminal.send("None of them");
  expect(await terminal.see("Third.")).toContain("Colour: Which one?");
  expect(
    server.requests[5].messages.filter(({ role }) => role === "tool").map(({ content }) => content),
  ).toEqual([
    "The user chose: Green",
    "The user chose: Red; Blue",
    expect.stringContaining("talk this over"),
    expect.stringContaining("was not run"),
  ]);
});

test("a dumb terminal takes several numbers on one line", async () => {
  using space = workspace();
  using server = scriptedServer([ask(true), "Noted."]);
  await using terminal = startTerminal(space, server.args, { env: { TERM: "dumb" } });
  await terminal.see(">");
  terminal.type("go\n");
  await terminal.see(/4\. Chat about this[^]*Type numbers/);
  await Bun.sleep(PAUSE_MS);
  terminal.type("3, 2\n");
  await terminal.see("Noted.");
  expect(lastResult(server.requests[1])).toBe("The user chose: Green; Blue");
});

test("a UI that offers one choice at a time is asked until the user stops", async () => {
  const answers = ["Blue", "Red", undefined];
  const offered = [];
  const choose = async (_, choices) => answers[offered.push(choices.length) - 1];
  const tool = askTool({ person: { present: true, choose }, settings: { "ask.maxOptions": 7 } });
  const staged = await tool.bind({ question: "Which?", options, multi: true }).stage({ turn: {} });
  expect([(await staged.run()).text, offered]).toEqual(["The user chose: Blue; Red", [4, 3, 2]]);
});
