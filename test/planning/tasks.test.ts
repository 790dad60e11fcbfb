import { expect, test } from "bun:test";
import * as fc from "fast-check";
import { TaskList, tasksStage } from "../../src/features/planning/tasks.ts";
import { Log } from "../../src/session/log.ts";
import { Session } from "../../src/session/session.ts";
import { team } from "../subagents/support.ts";
import { startJson, workspace } from "../support/plank.ts";
import { call, scriptedServer } from "../support/scripted-server.ts";
import { batch, play, textOf, textsOf } from "./support.ts";

const add = (subject) => ({ op: "add", subject });
const newConversation = () =>
  new Session("s", new Log(""), undefined, () => ({ system: "", tools: [], project: "" }));

test("tasks are added, updated and listed, and done means completed", async () => {
  using space = workspace();
  const calls = batch(
    "task",
    add("Parse\nthe file"),
    { op: "add", tasks: ["Test", "Ship"] },
    { op: "update", id: 1, status: "done" },
    { op: "update", id: "#2", blocked_reason: "no data" },
    { op: "update", id: "3", status: "In Progress", subject: "" },
    { op: "list" },
  );
  const run = await play(space, [calls, ""], ["go", "/tasks"]);
  const list =
    "1. [completed] Parse the file\n2. [blocked] Test (blocked by: no data)\n3. [in_progress] Ship";
  expect(run.results.at(-1).text).toBe(list);
  expect(run.text).toBe(`${list}\n`);
});

test("other agents' checklists and questions work in their own shapes", async () => {
  using space = workspace();
  const todos = [{ content: "b", status: "completed", activeForm: "Doing b", priority: "high" }];
  const question = { question: "Which?", header: "Pick", options: ["a", "b"], multiSelect: false };
  const script = [
    call("update_plan", { explanation: "Start.", plan: [{ step: "a", status: "in_progress" }] }),
    call("TodoWrite", { todos, merge: false }),
    call("todo_write", { todos: [], merge: true }),
    batch("AskUserQuestion", { questions: [question] }, { questions: [question, question] }),
    "",
  ];
  const { results, text } = await play(space, script, ["go", "/tasks"]);
  expect(results.map(({ ok }) => ok)).toEqual([true, true, false, true, false]);
  expect([results[0].text, text]).toEqual(["1. [in_progress] a", "2. [completed] b\n"]);
});

test("write_tasks replaces the list, and known entries keep their ids", async () => {
  using space = workspace();
  const calls = batch(
    "write_tasks",
    { tasks: ["a", { text: "b", status: "completed" }] },
    { tasks: [{ step: "c" }, "b", { id: 1, status: "cancelled" }] },
    { tasks: [] },
  );
  const run = await play(space, [calls, ""]);
  expect(textsOf(run.results).slice(1)).toEqual([
    "3. [pending] c\n2. [completed] b\n1. [cancelled] a",
    "There are no tasks.",
  ]);
});

test("a bad call names its cause and leaves the list as it was", async () => {
  using space = workspace();
  const bad = [
    [{ op: "add", subject: " " }, "needs a subject"],
    [add("x".repeat(501)), "500"],
    [{ op: "update", id: "9", status: "done" }, "The ids are: 1."],
    [{ op: "update", id: "1" }, "needs an id, and a status"],
    [{ op: "update", id: "1", status: "soon" }, "in_progress"],
    [{ op: "clear", id: "1" }, "removes every task"],
    [{ op: "set" }, "needs tasks"],
    [{ tasks: [{ id: "1" }, { id: "1" }] }, "two entries"],
    [{ op: "add", tasks: Array.from({ length: 100 }, () => "x") }, "at most 100"],
    [{}, "op"],
  ];
  const calls = batch("task", add("keep"), ...bad.map(([args]) => args), { op: "list" });
  const run = await play(space, [calls, ""]);
  expect(run.results.slice(1, -1)).toMatchObject(
    bad.map(([, cause]) => ({ ok: false, text: expect.stringContaining(cause) })),
  );
  expect(run.results.at(-1).text).toBe("1. [pending] keep");
});

test("the list is saved before the tool answers, and follows rollback and /new", async () => {
  using space = workspace();
  using server = scriptedServer([call("task", add("first")), new Promise(() => {})]);
  {
    await using session = startJson(space, server.args);
    await session.send({ type: "prompt", text: "go" });
    await session.until((event) => event.type === "tool_result");
  }
  const prompts = ["/checkpoint one", "more", "/rollback one", "/tasks", "/new", "/tasks"];
  const run = await play(space, [call("task", add("second")), ""], prompts, ["--continue"]);
  expect(run.results[0].text).toContain("2. [pending] second");
  expect(run.text).toMatch(/1\. \[pending\] first\n(?!2\.)[^]*There are no tasks/);
});

test("open tasks are shown after a turn that changed the list, and after no other", async () => {
  using space = workspace();
  const script = [call("task", add("one")), "a", call("list"), "b", call("task", add("two")), "c"];
  const run = await play(space, script, ["go", "unrelated", "more"]);
  expect(run.notices).toEqual([
    "Stopped with 1 task open:\n1. [pending] one",
    "Stopped with 2 tasks open:\n1. [pending] one\n2. [pending] two",
  ]);
  expect((await play(space, ["d"], ["unrelated"], ["--continue"])).notices.join()).not.toContain("Stopped");
});

test("open tasks keep a turn going only with tasks.keepGoing, and only so often", async () => {
  using space = workspace();
  const script = (_, index) => (index === 0 ? call("task", add("work")) : `pause ${index}`);
  const stopped = await play(space, script);
  expect(stopped.requests).toHaveLength(2);
  expect(stopped.notices).toEqual(["Stopped with 1 task open:\n1. [pending] work"]);

  space.settings({ tasks: { keepGoing: true, maxContinuations: 2 } });
  const bounded = await play(space, script);
  expect(bounded.requests).toHaveLength(4);
  expect(textOf(bounded.requests[2])).toContain("still open");
  expect(bounded.notices.join()).toContain("1 task open");

  const finish = call("task", { op: "update", id: "1", status: "cancelled" });
  const finished = await play(space, [call("task", add("work")), "pause", finish, "end"]);
  expect([finished.requests.length, finished.ends, finished.notices]).toEqual([4, ["done"], []]);
});

test("a subagent is given its work item, and its report is linked to it", async () => {
  const delegate = call("agent", { task: "Scout.", work_item_id: 1 });
  const added = call("task", { ...add("Find the key"), blocked_reason: "no map" });
  using crew = team({ main: [added, delegate], Scout: ["Under the mat."] });
  const { text } = await crew.run(["Go.", "/tasks"]);
  expect(textOf(crew.seen.Scout[0])).toMatch(/Find the key[^]*no map/);
  expect(text).toMatch(/result: .*Under the mat/);
});

test("a work item gives its text, reason and result, and a late result lands on no other task", () => {
  const conversation = newConversation();
  const list = () => new TaskList(conversation);
  list().add([{ subject: "a", blockedReason: "b" }]);
  list().recordResult("1", "found it");
  expect(list().find("1")).toMatchObject({ subject: "a", blockedReason: "b", result: "found it" });
  list().replace([{ subject: "other" }]);
  list().recordResult("1", "late");
  expect(list().tasks).toEqual([{ id: "2", subject: "other", status: "pending" }]);
});

test("a list too long for the window survives compaction as its first open tasks", () => {
  const conversation = newConversation();
  const statusOf = (index) => (index < 50 ? "completed" : "pending");
  new TaskList(conversation).add(
    Array.from({ length: 100 }, (_, index) => ({ subject: "x".repeat(500), status: statusOf(index) })),
  );
  const text = tasksStage({}).survivesCompaction({ conversation, contextWindow: 4000 });
  expect(text).toMatch(/^Your task list:\n51\. [^]*op list/);
  expect(text.length).toBeLessThan(1400);
});

test("ids stay unique however the list is rewritten", async () => {
  const id = fc.option(fc.constantFrom("1", "2", "5", "x"), { nil: undefined });
  const drafts = fc.uniqueArray(fc.record({ id, subject: fc.constantFrom("a", "b", "c") }), {
    selector: (draft) => draft.id ?? Symbol("none"),
    maxLength: 6,
  });
  const property = fc.property(fc.array(fc.tuple(fc.constantFrom("add", "replace"), drafts)), (steps) => {
    const conversation = newConversation();
    for (const [method, entries] of steps) {
      new TaskList(conversation)[method](entries);
      const ids = new TaskList(conversation).tasks.map((task) => task.id);
      expect(ids).toEqual([...new Set(ids)]);
    }
  });
  await fc.assert(property, { seed: 8 });
});
