import { expect, test } from "bun:test";
import { existsSync, rmSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { Gate } from "../../src/agent/gate.ts";
import { Safety } from "../../src/safety/safety.ts";
import { defaultSettings } from "../../src/config/schema.ts";
import { nobody } from "../../src/core/person.ts";
import { failedCall } from "../../src/core/tool.ts";
import { workspace } from "../support/plank.ts";
import { call } from "../support/scripted-server.ts";
import { bash, guardedSpace, play, write } from "./support.ts";

/** The real gate, with a person who gives these answers and a tool that only records that it ran. */
async function gateWith(space, settings, answer) {
  const asked = [];
  const person = { ...nobody, present: true, approve: async (request) => answer(asked.push(request)) };
  const place = { cwd: space.cwd, projectRoot: space.cwd, home: space.home, person, emit() {}, warn() {} };
  const safety = new Safety({
    ...place,
    settings: { ...defaultSettings(), ...settings },
    commandLine: { addedFolders: [] },
    origins: {},
    unreadable: [],
  });
  const gate = new Gate(safety, person);
  const context = { turn: {}, cwd: space.cwd, signal: new AbortController().signal, mayRead: () => true };
  const preview = { kind: "diff", files: [] };
  const pass = (effect, stage = async () => ({ preview, run: async () => ({ text: "ran" }) })) =>
    gate.pass({ id: "1", tool: { spec: { name: "tool" } } }, { effects: [effect], stage }, context).then(
      ({ text }) => text,
      (error) => error.message,
    );
  return { gate, context, pass, asked, preview };
}

test("ask shows the staged change; no refuses it, once covers one call and always the rest", async () => {
  using space = workspace();
  const { pass, asked, preview } = await gateWith(
    space,
    { "safety.approve": "ask" },
    (count) => ["no", "once", "always"][count - 1],
  );
  expect(await pass({ kind: "write", path: "a" })).toContain("declined");
  for (const path of ["a", "a", "b"]) {
    expect(await pass({ kind: "write", path })).toBe("ran");
  }
  expect(asked).toHaveLength(3);
  expect(asked[0]).toEqual({
    callId: "1",
    tool: "tool",
    question: "Make this change?",
    preview,
    covers: "all edits",
  });
});

test("a command that runs again for the GPU is approved once, and a later call anew", async () => {
  using space = workspace();
  const { gate, context, asked } = await gateWith(space, { "safety.approve": "ask" }, () => "once");
  const stage = async () => ({ run: async () => ({ text: "ran" }) });
  const pass = (args) =>
    gate.pass(
      { id: "1", tool: { spec: { name: "bash" } }, args },
      { effects: [{ kind: "execute", command: args.command }], stage },
      context,
    );
  const args = { command: "draw" };
  await pass(args);
  await pass(args);
  expect(asked).toHaveLength(1);
  await pass({ ...args });
  expect(asked).toHaveLength(2);
  await pass(Object.assign(args, { command: "erase" }));
  expect(asked).toHaveLength(3);
});

test("plank's home is granted on request, though it lies in a temp folder", async () => {
  using space = workspace();
  const { pass, asked } = await gateWith(space, {}, (count) => (count === 1 ? "no" : "always"));
  const effect = { kind: "write", path: join(space.home, "skills/a") };
  expect([await pass(effect), await pass(effect), await pass(effect)]).toEqual([
    expect.stringContaining("declined"),
    "ran",
    "ran",
  ]);
  expect(asked.map(({ question }) => question)).toEqual(
    Array(2).fill(expect.stringContaining("plank's own folder")),
  );
});

test("a yes opens the rest of the repository for the run, and a no opens nothing", async () => {
  using space = guardedSpace({ "app/a": "" });
  space.shell("git init -q .");
  const inApp = { ...space, cwd: join(space.cwd, "app") };
  const { pass, asked } = await gateWith(inApp, {}, (count) => (count === 1 ? "no" : "once"));
  const [pull, edit] = [
    { kind: "execute", command: "git pull" },
    { kind: "write", path: "../b" },
  ];
  expect([await pass(pull), await pass(edit)]).toEqual([
    expect.stringContaining("declined"),
    expect.stringContaining("escapes"),
  ]);
  expect([await pass(pull), await pass(edit), await pass(pull)]).toEqual(["ran", "ran", "ran"]);
  expect(asked.map(({ question }) => question)).toEqual(
    Array(2).fill(expect.stringContaining(`write in all of ${space.cwd} until`)),
  );
});

test("a refusal by the sandbox carries its path, and what to open", async () => {
  using space = workspace();
  const { gate, context } = await gateWith(space, {}, () => "no");
  const bound = { effects: [{ kind: "write", path: "/srv/data/a" }] };
  const output = await gate.pass({ tool: { spec: { name: "write" } } }, bound, context).catch(failedCall);
  expect(output).toMatchObject({
    error: { code: "refused" },
    denial: { path: "/srv/data/a", offer: "/srv/data/" },
  });
});

test("a path that is redirected while the person decides is not written", async () => {
  using space = workspace({ "folder/a": "" });
  const { pass } = await gateWith(space, { "safety.approve": "ask" }, () => {
    rmSync(join(space.cwd, "folder"), { recursive: true });
    symlinkSync(space.home, join(space.cwd, "folder"));
    return "once";
  });
  expect(await pass({ kind: "write", path: "folder/a" })).toContain("a path changed");
});

test("headless, ask refuses with its reason and preview changes nothing", async () => {
  using space = workspace({ a: "one\n" });
  const calls = [
    call("edit", { path: "a", old: "one", new: "two" }),
    bash("touch b"),
    call("read", { path: "a" }),
  ];
  const asking = await play(space, calls, { args: ["--approve", "ask"] });
  expect(asking.oks).toEqual([false, false, true]);
  expect(asking.texts[0]).toMatch(/^Tool error: the approval mode is ask.*nobody is here/);
  const previewing = await play(space, calls, { args: ["--approve", "preview"] });
  expect(previewing.texts[0]).toMatch(/nothing was changed.*-one\n\+two/s);
  expect(previewing.texts[1]).toContain("touch b");
  expect([space.read("a"), existsSync(join(space.cwd, "b"))]).toEqual(["one\n", false]);
});

test("a secret reaches the model by no file tool, unless a rule allows it", async () => {
  using space = workspace({ ".env": "WORD=swordfish\n", "server.key": "WORD=swordfish\n" });
  symlinkSync(".env", join(space.cwd, "notes"));
  const calls = [
    call("read", { path: ".env" }),
    call("read", { path: "notes" }),
    call("search", { query: "WORD" }),
    call("edit", { path: ".env", old: "WORD=swordfist", new: "" }),
  ];
  const { texts } = await play(space, calls);
  expect(texts).toHaveLength(4);
  expect(texts.join()).not.toContain("swordfish");
  const previewed = await play(space, [call("delete", { path: ".env" })], { args: ["--approve", "preview"] });
  expect(previewed.texts[0]).toContain("may hold a secret");
  space.settings({ permissions: { allow: ["read(.env)"] } });
  expect((await play(space, calls.slice(0, 1))).texts[0]).toContain("swordfish");
});

test("the user's and the project's rules both hold, in yolo too", async () => {
  using space = workspace({
    ".plank/settings.json": '{"permissions": {"deny": ["edit(*.lock)"], "ask": "bash(touch *)"}}',
  });
  space.settings({ permissions: { deny: ["bash(rm *)"] } });
  const calls = [bash("true && rm a"), write("a.lock"), bash("touch a"), bash("true")];
  const { oks, texts } = await play(space, calls, { args: ["--approve", "yolo"] });
  expect(oks).toEqual([false, false, false, true]);
  expect(texts[0]).toContain("the permission rule bash(rm *) denies");
});

test.each([
  '{"permissions": {"deny": ["bash(rm*"]}}',
  '{"permissions": {"deny": [1]}}',
  '{"permissions": {"deny": ["read(a)"]',
])("with the settings %s, every call needs approval", async (settings) => {
  using space = workspace({ a: "", "../home/.plank/settings.json": settings });
  const run = await play(space, [bash("rm a"), call("read", { path: "a" })], { args: ["--approve", "yolo"] });
  expect(run.oks).toEqual([false, false]);
  expect(run.notices[0]).toContain(join(space.home, "settings.json"));
});
