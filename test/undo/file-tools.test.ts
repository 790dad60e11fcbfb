import { expect, test } from "bun:test";
import { appendFileSync, chmodSync, mkdirSync, readdirSync, readlinkSync, rmSync } from "node:fs";
import { statSync, symlinkSync, utimesSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { runJson } from "../support/plank.ts";
import { call, scriptedServer } from "../support/scripted-server.ts";
import { fileSession } from "../files/session.ts";

const edit = (path, old, text) => call("edit", { path, old, new: text });

test("/undo reverts a turn at a time and tells the model; /diff shows what is left", async () => {
  await using session = fileSession({ a: "one\n", "run.sh": "go\n" });
  const at = (path) => join(session.space.cwd, path);
  chmodSync(at("run.sh"), 0o755);
  symlinkSync("a", at("link"));
  await session.turn(edit("a", "one", "two"), edit("a", "two", "three"));
  await session.turn(
    call("write", { path: "new/deep/b", content: "b\n" }),
    call("write", { path: "new/c", content: "c\n" }),
    call("delete", { path: "run.sh" }),
    call("delete", { path: "link" }),
  );
  await session.turn(call("read", { path: "a" }));
  expect(await session.command("/diff new/deep")).toBe(
    "--- /dev/null\n+++ b/new/deep/b\n@@ -0,0 +1,1 @@\n+b\n",
  );
  expect(await session.command("/undo")).toBe(
    "Removed new/deep/b\nRemoved new/c\nRestored run.sh\nRestored link\n",
  );
  expect(readdirSync(session.space.cwd).sort()).toEqual(["a", "link", "run.sh"]);
  expect([statSync(at("run.sh")).mode & 0o777, readlinkSync(at("link"))]).toEqual([0o755, "a"]);
  expect(await session.command("/diff")).toBe("--- a/a\n+++ b/a\n@@ -1,1 +1,1 @@\n-one\n+three\n");
  expect(await session.command("/undo")).toBe("Restored a\n");
  expect(session.space.read("a")).toBe("one\n");
  expect(await session.command("/undo")).toBe("Nothing to undo.\n");
  expect(await session.command("/diff")).toBe("No changes.\n");
  expect((await session.use("write", { path: "a", content: "x" })).text).toContain("has changed since");
  expect(JSON.stringify(session.server.requests.at(-1))).toContain(
    "The user undid your changes to these files: a.",
  );
});

test("/undo never overwrites a change made after the turn or during it", async () => {
  await using session = fileSession({ after: "1\n", during: "1\n", plain: "1\n" });
  const append = (path) => appendFileSync(join(session.space.cwd, path), "mine\n");
  const contents = () => ["after", "during", "plain"].map((path) => session.space.read(path));
  await session.turn(
    ...["after", "during", "plain"].map((path) => edit(path, "1", "2")),
    () => append("during"),
    edit("during", "2", "3"),
  );
  append("after");
  expect(await session.command("/undo")).toMatch(
    /^Restored plain\nSkipped: after has other.*\nSkipped: during has other.* Your edit of it is in /,
  );
  expect(contents()).toEqual(["2\nmine\n", "3\nmine\n", "1\n"]);
  expect(await session.command("/redo")).toBe("Restored plain\n");
  await session.command("/undo force");
  expect(contents()).toEqual(["1\n", "1\n", "1\n"]);
  await session.command("/redo");
  expect(contents()).toEqual(["2\nmine\n", "3\nmine\n", "2\n"]);

  await session.turn(edit("plain", "2", "3"));
  append("plain");
  expect(await session.command("/undo")).toMatch(/^Nothing was undone.\nplain has other.*\n.*skip/);
  expect(await session.command("/undo skip")).toStartWith("Skipped: plain");
  expect(await session.command("/undo all")).toStartWith("Usage: /undo");
  expect(contents()[2]).toBe("3\nmine\n");
});

test("a second instance leaves the first one's copies alone, and a missing copy deletes nothing", async () => {
  await using session = fileSession({ a: "1\n", b: "1\n" });
  await session.turn(edit("a", "1", "2"));
  await session.turn(edit("a", "2", "3"));
  using server = scriptedServer([edit("b", "1", "2"), "Done."]);
  await runJson(session.space, [...server.args, "--no-session"], ["Go on."]);
  expect(await session.command("/undo")).toBe("Restored a\n");
  expect([session.space.read("a"), session.space.read("b")]).toEqual(["2\n", "2\n"]);
  rmSync(join(session.space.home, "undo"), { recursive: true });
  expect(await session.command("/undo")).toContain("The saved copy of a is missing or damaged.");
  expect(session.space.read("a")).toBe("2\n");
});

test("copies past undo.maxGb go oldest first, and never those of the latest turn", async () => {
  const filling = "x".repeat(10_000);
  await using session = fileSession({ a: `${filling} 0\n` }, { settings: { undo: { maxGb: 35_000 / 1e9 } } });
  const folder = join(session.space.home, "undo");
  const raise = (number) => edit("a", ` ${number}`, ` ${number + 1}`);
  for (const number of [0, 1, 2, 3, 4]) {
    await session.turn(raise(number));
    expect(readdirSync(folder).filter((name) => name.length === 64).length).toBeLessThanOrEqual(4);
  }
  await session.turn(...[5, 6, 7, 8, 9].map(raise));
  expect(await session.command("/undo")).toBe("Restored a\n");
  expect(await session.command("/undo")).toBe("Restored a\n");
  expect(session.space.read("a")).toBe(`${filling} 4\n`);
});

test("--no-session leaves no copies, and old ones are pruned", async () => {
  await using session = fileSession({ a: "1\n" }, { args: ["--no-session"] });
  const folder = join(session.space.home, "undo");
  const [old, recent] = ["0".repeat(64), "1".repeat(64)];
  mkdirSync(folder);
  for (const name of [old, recent, "not-ours"]) {
    writeFileSync(join(folder, name), "");
  }
  for (const name of [old, "not-ours"]) {
    utimesSync(join(folder, name), 1, 1);
  }
  await session.turn(edit("a", "1", "2"));
  expect(await session.command("/undo")).toBe("Restored a\n");
  await session.finish();
  expect(readdirSync(folder).sort()).toEqual([old, recent, "not-ours"]);
  using server = scriptedServer([edit("a", "1", "2"), "Done."]);
  await runJson(session.space, server.args, ["Go on."]);
  expect([old, recent, "not-ours"].filter((name) => readdirSync(folder).includes(name))).toEqual([
    recent,
    "not-ours",
  ]);
});
