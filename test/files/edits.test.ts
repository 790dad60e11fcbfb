import { expect, test } from "bun:test";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { RECITED_FAMILIES, reciter, sayer } from "../models/reciter.ts";
import { runJson, workspace } from "../support/plank.ts";
import { fileSession } from "./session.ts";

const BEFORE = "one\r\ntwo\r\nthree\r\ntwo\r\n";

test("several edits are made in order, and undone together", async () => {
  await using session = fileSession({ "a.txt": BEFORE });
  const edits = [
    { old: "one", new: "1\nhalf" },
    { old: "two", new: "2", all: true },
    { old: "half\n2", new: "1.5\n2" },
  ];
  const result = await session.use("edit", { path: "a.txt", edits });
  expect(session.space.read("a.txt")).toBe("1\r\n1.5\r\n2\r\nthree\r\n2\r\n");
  expect(result.ok).toBe(true);
  await session.command("/undo");
  expect(session.space.read("a.txt")).toBe(BEFORE);
});

test("a list with a fault changes nothing, and the error names it", async () => {
  await using session = fileSession({ "a.txt": BEFORE });
  const good = { old: "one", new: "1" };
  for (const [args, error] of [
    [{ edits: [good, { old: "nine", new: "9" }] }, /edit 2 of 2 failed, so none was made.*not found/],
    [{ edits: [good, { old: "two", new: "2" }] }, /edit 2 of 2 .*matches 2 places/],
    [{ edits: [good, { old: "", new: "2" }] }, /old is empty/],
    [{ edits: [good, { old: "three" }] }, /edits\.1\.new: missing/],
    [{ edits: [{ ...good, path: "b.txt" }] }, /edits\.0\.path: no such argument/],
    [{ edits: [{ ...good, oldText: "three" }] }, /given twice/],
    [{ edits: [good], old: "three", new: "3" }, /give either/],
    [{ edits: Array(101).fill(good) }, /at most 100/],
    [{ edits: [] }, /old: missing; new: missing/],
    [{ old: "one" }, /new: missing/],
  ]) {
    expect((await session.use("edit", Object.assign({ path: "a.txt" }, args))).text).toMatch(error);
  }
  expect(session.space.read("a.txt")).toBe(BEFORE);
});

test("other agents' spellings work inside the list, also when it comes as a string", async () => {
  await using session = fileSession({ "a.txt": BEFORE });
  const edits = [{ old_string: "two", new_string: "2", replace_all: true }];
  await session.use("MultiEdit", { file_path: "a.txt", edits });
  await session.use("edit", { path: "a.txt", edits: JSON.stringify([{ oldText: "one", newText: "1" }]) });
  await session.use("edit", { path: "a.txt", old: "three", new: "3", edits: [] });
  expect(session.space.read("a.txt")).toBe("1\r\n2\r\n3\r\n2\r\n");
});

test("the encoding holds even when an earlier edit removes the only sign of it", async () => {
  await using session = fileSession({ "a.txt": Buffer.from("un café noir\nun the vert\n", "latin1") });
  const edits = [
    { old: "café", new: "jus" },
    { old: "the", new: "thé" },
  ];
  await session.use("edit", { path: "a.txt", edits });
  expect(readFileSync(join(session.space.cwd, "a.txt"), "latin1")).toBe("un jus noir\nun thé vert\n");
});

test("guidance counts the lines that a list would lose", async () => {
  await using session = fileSession({ "a.txt": BEFORE }, { settings: { agent: { guidance: "on" } } });
  const result = await session.use("edit", { path: "a.txt", edits: [{ oldText: BEFORE, newText: "one" }] });
  expect(result.text).toContain("would delete 3 lines");
});

test.each(RECITED_FAMILIES)("a list passes the local engine's grammar and parser for %s", async (family) => {
  using space = workspace({ "a.txt": BEFORE });
  space.settings({ agent: { guidance: "off" }, context: { prompt: "full" } });
  const say = sayer(family);
  const edits = [
    { old: "one", new: "1" },
    { old: "three", new: "3" },
  ];
  const lines = [say("", ["edit", { path: "a.txt", edits }]), say("Done.")];
  await runJson(space, ["-m", await reciter(family, lines), "-t", "1"], ["Go"]);
  expect(space.read("a.txt")).toBe("1\r\ntwo\r\n3\r\ntwo\r\n");
});
