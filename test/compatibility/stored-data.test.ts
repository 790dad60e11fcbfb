import { describe, expect, test } from "bun:test";
import { existsSync, readFileSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { runJson, runPlank, startJson } from "../support/plank.ts";
import { call, scriptedServer } from "../support/scripted-server.ts";
import { KEY, startTerminal } from "../support/terminal.ts";
import { FIXTURES, MENU, WORKTREE, piecesOf, restore } from "./fixture.ts";

describe.each(readdirSync(FIXTURES))("what %s stored", (release) => {
  function open(script = []) {
    const model = scriptedServer(script);
    const space = restore(release, model.url);
    const run = (prompts, args = [], env = {}) => runJson(space, [...model.args, ...args], prompts, { env });
    return {
      model,
      space,
      run,
      resume: (kind, prompts) => run(prompts, ["--resume", space.sessions[kind].id]),
      lastSent: () => piecesOf(model.requests.at(-1)).join("\n"),
      [Symbol.dispose]() {
        model[Symbol.dispose]();
        space[Symbol.dispose]();
      },
    };
  }

  const KINDS = ["plain", "compacted", "planning", "tasks", "subagent", "forked", "worktree", "changes"];

  test.each(KINDS)("a %s session is sent whole, and its log only grows", async (kind) => {
    using old = open(["Yes."]);
    const { id, tools, pieces } = old.space.sessions[kind];
    const log = () => readFileSync(join(old.space.home, "sessions", `${id}.jsonl`), "utf8");
    const before = log();
    const run = await old.resume(kind, ["Go on"]);
    expect(run.ends).toEqual(["done"]);
    expect(run.notices.join("\n")).not.toMatch(/damaged|skipped|ignored/);
    expect(old.model.requests[0].tools.map((tool) => tool.function.name)).toEqual(tools);
    // Today's date, and other notes, may come between them.
    let rest = old.lastSent();
    // The release wrote some notes only on resuming, with the date of that day.
    const isStored = (paragraph) => {
      const note = /^<context>\n(Date: .*\nFolder: .*)\n<\/context>$/.exec(paragraph)?.[1];
      return note === undefined || before.includes(JSON.stringify(note));
    };
    for (const paragraph of pieces.flatMap((piece) => piece.split("\n\n")).filter(isStored)) {
      expect(rest).toContain(paragraph);
      rest = rest.slice(rest.indexOf(paragraph) + paragraph.length);
    }
    expect(old.lastSent()).not.toMatch(/Dropped answer|Point 30 concerns/);
    expect(log()).toStartWith(before);
  });

  test("every session is listed, with its title and the origin of a fork", async () => {
    using old = open();
    const { stdout } = await runPlank(old.space, ["sessions"]);
    for (const { id } of Object.values(old.space.sessions)) {
      expect(stdout).toContain(id);
    }
    expect(stdout).toMatch(/First thought \(fork of [0-9a-f]{12}\)/);
  });

  test("plan mode is still on, and the plan is still there", async () => {
    using old = open([call("write", { path: "a.txt", content: "a" }), "Refused."]);
    const plans = readdirSync(join(old.space.cwd, ".plank/plans")).map((name) => `/plan show ${name}`);
    const run = await old.resume("planning", ["Write", ...plans]);
    expect(run.results).toMatchObject([{ ok: false, text: expect.stringMatching(/plan mode/i) }]);
    expect(run.text).toContain("Fetch a ladder");
  });

  test("tasks keep their status, and usage its count", async () => {
    using old = open([call("task", { op: "list" }), "Listed."]);
    const run = await old.resume("tasks", ["/usage", "List them"]);
    expect(run.text).toContain("3 requests");
    expect(run.results[0].text).toMatch(/completed.*Fetch a ladder\n.*pending.*Climb it/);
  });

  test("a checkpoint can be returned to", async () => {
    using old = open(["Yes."]);
    await old.resume("plain", ["/rollback early", "Go on"]);
    expect(old.lastSent()).toContain("What does @notes.txt say?");
    expect(old.lastSent()).not.toContain("Tidied.");
  });

  test("a session returns to its worktree", async () => {
    using old = open([call("write", { path: "a.txt", content: "apart" }), "Written."]);
    await old.resume("worktree", ["Write"]);
    expect(old.space.read(`.plank/worktrees/${WORKTREE}/a.txt`)).toBe("apart");
  });

  test("/undo brings the bytes back, a turn at a time", async () => {
    using old = open();
    const menu = () => readFileSync(join(old.space.cwd, "menu.txt"));
    const first = await old.resume("changes", ["/diff", "/undo"]);
    expect(first.text).toContain("+price: 4");
    expect(old.space.read("old.sh")).toBe("echo old\n");
    expect(existsSync(join(old.space.cwd, "bin"))).toBe(false);
    expect(menu()).not.toEqual(MENU);
    await old.resume("changes", ["/undo"]);
    expect(menu()).toEqual(MENU);
  });

  test("/rewind returns files and conversation to before a stored prompt", async () => {
    using old = open();
    await old.resume("changes", ["/rewind 2"]);
    expect(readFileSync(join(old.space.cwd, "menu.txt"))).toEqual(MENU);
    expect([old.space.read("old.sh"), existsSync(join(old.space.cwd, "bin"))]).toEqual(["echo old\n", false]);
  });

  test("memory is listed, logged and put in a new session's prompt", async () => {
    using old = open(["Yes."]);
    const list = await old.run(["/memory list"]);
    const log = await old.run(["/memory log", "Hello"]);
    expect(list.text).toContain("[pinned]");
    for (const fact of ["answers in haiku", "the runbook is in the wiki", "releases are cut on Fridays"]) {
      expect(list.text).toContain(fact);
      expect(log.text).toContain(fact);
      expect(old.lastSent()).toContain(fact);
    }
  });

  test("a turn that was queued for memory is read", async () => {
    const verdicts = [{ action: "add", type: "user", text: "drinks oolong" }];
    using old = open([JSON.stringify({ verdicts })]);
    await using plank = startJson(old.space, old.model.args);
    await plank.ask("/jobs");
    await plank.until(({ type, text }) => type === "notice" && /^(The )?memory/.test(text));
    expect(old.lastSent()).toContain("I always drink oolong");
    expect(readFileSync(join(old.space.home, "MEMORY.md"), "utf8")).toContain("drinks oolong");
  });

  test("settings are in force", async () => {
    using old = open([call("read", { path: "keys.vault" }), "Refused."]);
    old.space.write("keys.vault", "closed\n");
    const run = await old.run(["Read it"]);
    expect(old.model.requests[0].temperature).toBe(0.25);
    expect(run.events.find(({ type }) => type === "session").context_window).toBe(48 * 1024);
    expect(run.results).toMatchObject([{ ok: false, text: expect.stringContaining("read(*.vault)") }]);
  });

  test("trust holds for the project's settings, hooks and MCP servers, until they change", async () => {
    using old = open([call("mcp__mock__echo", { word: "up" }), "Yes."]);
    const run = await old.run(["/config lsp.enabled", "Hello"], [], { HOOK_SAYS: "the hook ran" });
    expect(run.text).toMatch(/lsp\.enabled\W+true/);
    expect(old.lastSent()).toContain("the hook ran");
    expect(run.results).toMatchObject([{ ok: true, text: expect.stringContaining('echo {"word":"up"}') }]);

    for (const path of [".plank/settings.json", ".plank/hooks.json", ".mcp.json"]) {
      old.space.write(path, `${old.space.read(path)}\n`);
    }
    const changed = await old.run(["/jobs"]);
    expect(changed.notices.filter((text) => text.includes("trust"))).toHaveLength(3);
  });

  test("the REPL asks nothing again, and recalls the last prompt", async () => {
    using old = open();
    await using terminal = startTerminal(old.space, old.model.args);
    const opening = await terminal.see(/[›◆]/);
    expect(opening).not.toContain("◆");
    await terminal.ready();
    terminal.type(KEY.up);
    expect(await terminal.see(/answers in haiku|◆/)).not.toContain("◆");
  });
});
