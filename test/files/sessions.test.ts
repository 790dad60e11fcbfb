import { join } from "node:path";
import { expect, test } from "bun:test";
import { nobody } from "../../src/core/person.ts";
import { readEntry } from "../../src/platform/files/entry.ts";
import { memoryConversation } from "../../src/session/memory.ts";
import { workspace } from "../support/plank.ts";
import { call } from "../support/scripted-server.ts";
import { fileSession } from "./session.ts";
import { undoIn } from "./undo-host.ts";

const edit = (path, old, text) => call("edit", { path, old, new: text });

test("reads and changes follow a resumed session, and not a new one", async () => {
  await using session = fileSession({ a: "1\n", b: "1\n" });
  await session.turn(call("read", { path: "b" }), edit("a", "1", "2"));
  await session.restart("--continue");
  expect((await session.use("write", { path: "b", content: "2\n" })).ok).toBe(true);
  expect(await session.command("/undo")).toBe("Restored b\n");
  expect(await session.command("/diff")).toContain("-1\n+2");
  await session.command("/new");
  expect(await session.command("/undo")).toBe("Nothing to undo.\n");
  expect((await session.use("write", { path: "b", content: "3\n" })).text).toContain("you have not read it");
});

test("a headless /rollback keeps the files and says that /undo restores them", async () => {
  await using session = fileSession({ a: "1\n" });
  await session.turn(edit("a", "1", "2"));
  await session.command("/checkpoint safe");
  await session.turn(edit("a", "2", "3"));
  await session.turn(edit("a", "3", "4"), call("write", { path: "b", content: "b\n" }));
  expect(await session.command("/rollback safe")).toContain(
    "2 files changed since that point (a, b). Use /undo",
  );
  expect(session.space.read("a")).toBe("4\n");
  expect(await session.command("/undo")).toBe("Restored a\nRemoved b\n");
  expect(session.space.read("a")).toBe("2\n");
  await session.command("/undo");
  expect(session.space.read("a")).toBe("1\n");
});

test("a rollback past an /undo offers the undone change back", async () => {
  await using session = fileSession({ a: "1\n" });
  await session.turn(edit("a", "1", "2"));
  await session.command("/checkpoint safe");
  await session.command("/undo");
  await session.command("/rollback safe");
  await session.command("/undo");
  expect(session.space.read("a")).toBe("2\n");
});

test("a person who accepts the offer gets back each file that nobody else has changed", async () => {
  using space = workspace({ a: "1", b: "1" });
  const [abandoned, current] = [memoryConversation({}), memoryConversation({})];
  const changes = ["a", "b"].map((name) => {
    const path = join(space.cwd, name);
    return { path, before: readEntry(path, name), after: { kind: "file", bytes: Buffer.from("2") } };
  });
  undoIn(space, abandoned).commit(changes);
  space.write("b", "mine");
  const said = [];
  const person = { ...nobody, confirm: async (question) => said.push(question) > 0 };
  const emit = ({ text }) => said.push(text);
  await undoIn(space, current, { person, emit }).afterRollback(abandoned);
  expect(said[0]).toBe("2 files changed since that point (a, b). Restore?");
  expect(said[1]).toStartWith("Restored a\nSkipped: b has other changes too");
  expect([space.read("a"), space.read("b")]).toEqual(["1", "mine"]);
});
