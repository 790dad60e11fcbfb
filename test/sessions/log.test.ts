import { readFileSync, readdirSync, rmSync, statSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { expect, test } from "bun:test";
import * as fc from "fast-check";
import { listSessions } from "../../src/session/catalog.ts";
import { SessionKeeper, createSession, forkSession, openSession } from "../../src/session/keeper.ts";
import { Log } from "../../src/session/log.ts";
import { Session } from "../../src/session/session.ts";
import { workspace } from "../support/plank.ts";
import { assistant, onlyLog, plantLog, prefix, readCall, result, storeIn, user } from "./logs.ts";

const fixture = readFileSync(join(import.meta.dir, "fixtures/version-1.jsonl"), "utf8");

async function saved(space, messages) {
  const session = createSession(storeIn(space));
  for (const message of messages) {
    session.append(message);
  }
  await session.journal.close();
  return onlyLog(space);
}

function load(bytes) {
  const log = new Log("");
  log.append(Buffer.from(bytes));
  return new Session("id", log, undefined, () => prefix);
}

test("a log gives the same lines from either end, wherever its blocks and its file end", async () => {
  using space = workspace();
  const length = fc.oneof(fc.nat(3), fc.integer({ min: 65_533, max: 65_537 }), fc.nat(150_000));
  const property = fc.property(fc.array(length, { maxLength: 5 }), fc.nat(), (lengths, cut) => {
    const lines = [...lengths.map((bytes) => "é".repeat(bytes >> 1) + "x".repeat(bytes % 2)), "last"];
    const bytes = Buffer.from(lines.join("\n"));
    const stored = cut % (bytes.length + 1);
    using log = new Log(plantLog(space, "aaaaaaaaaaaa", bytes.subarray(0, stored))).load();
    log.append(bytes.subarray(stored));
    expect([...log.lines()].map(({ text }) => text)).toEqual(lines);
    expect([...log.linesBackward()].reverse()).toEqual([...log.lines()]);
    expect(Buffer.concat([...log.blocks(0)]).equals(bytes)).toBe(true);
  });
  await fc.assert(property, { seed: 3, numRuns: 150 });
});

test("a version 1 log opens, with its branches, rebuilds and state", () => {
  const session = load(fixture);
  expect(session.prefix().system).toBe("Be briefer.");
  expect(session.messages()).toEqual([{ type: "note", text: "a.txt says apples." }, user("Thanks.")]);
  expect(session.state("tasks")).toBeUndefined();
  session.rollback("before");
  expect(session.prefix().project).toBe("Use tabs.");
  expect(session.state("tasks")).toEqual(["count"]);
  expect(session.messages().map(({ type }) => type)).toEqual(["user", "assistant", "result"]);
  expect(session.messages()[1].trace).toEqual({ key: "k", offset: 0, framed: [1, 2], sampled: [3] });
});

const text = fc.oneof(fc.string({ unit: "binary" }), fc.constantFrom("\ud83d", "a\r\nb\u2028", "\0"));
const json = fc.jsonValue({ maxDepth: 2 }).map((value) => JSON.parse(JSON.stringify(value)));
const tokens = fc.array(fc.nat());
const message = fc.oneof(
  text.map(user),
  fc.tuple(text, tokens, tokens, json).map(([words, framed, sampled, value]) => ({
    ...assistant(words),
    trace: { key: "k", offset: 3, framed, sampled },
    wire: { value },
    fieldOfALaterRelease: value,
  })),
);
const name = fc.constantFrom("a", "b");
const operation = fc.oneof(
  fc.tuple(fc.constant("append"), message),
  fc.tuple(fc.constant("state"), json),
  fc.tuple(fc.constant("rebuild"), fc.array(message, { maxLength: 2 }), fc.option(text, { nil: undefined })),
  fc.tuple(fc.constantFrom("checkpoint", "rollback"), name),
  fc.tuple(fc.constantFrom("reopen", "fork")),
);

test("any run of appends, rebuilds, rollbacks, forks and restarts keeps every field exactly", async () => {
  using space = workspace();
  const store = storeIn(space);
  const property = fc.asyncProperty(
    fc.array(operation, { maxLength: 25, size: "max" }),
    async (operations) => {
      let session = createSession(store);
      session.append(user("first"));
      let expected = { prefix, messages: [user("first")], history: [user("first")], state: undefined };
      const marks = new Map();
      for (const [kind, value, system] of [...operations, ["reopen"]]) {
        if (kind === "append") {
          session.append(value);
          expected = {
            ...expected,
            messages: [...expected.messages, value],
            history: [...expected.history, value],
          };
        } else if (kind === "state") {
          session.setState("key", value);
          expected = { ...expected, state: value };
        } else if (kind === "rebuild") {
          const next = system === undefined ? undefined : { ...prefix, system };
          session.rebuild("test", value, next);
          expected = { ...expected, messages: value, prefix: next ?? expected.prefix };
        } else if (kind === "checkpoint") {
          session.checkpoint(value);
          marks.set(value, expected);
        } else if (kind === "rollback" && marks.has(value)) {
          expect(session.rollback(value).state("key")).toEqual(expected.state);
          expected = marks.get(value);
        } else if (kind !== "rollback") {
          await session.journal.close();
          session = await (kind === "fork" ? forkSession(store, session) : openSession(store, session.id));
        }
        const actual = {
          prefix: session.prefix(),
          messages: session.messages(),
          history: [...session.history()],
          state: session.state("key"),
        };
        expect(actual).toStrictEqual(expected);
      }
      await session.journal.close();
    },
  );
  await fc.assert(property, { seed: 1, numRuns: 30 });
  expect(store.notices).toEqual([]);
});

test("changing a state value in place does not reach a checkpoint", () => {
  const session = load(fixture);
  const list = ["one"];
  session.setState("list", list);
  session.checkpoint("here");
  list.push("two");
  session.state("list").push("three");
  session.rollback("here");
  expect(session.state("list")).toEqual(["one"]);
});

test("a log cut at any byte loses only the record that was cut", async () => {
  using space = workspace();
  const messages = [user("東京"), assistant("one"), user("🙂"), assistant("two")];
  const bytes = Buffer.from((await saved(space, messages)).text);
  for (let length = bytes.indexOf("\n"); length <= bytes.length; length++) {
    const wholeLines = bytes.toString("utf8", 0, length + 1).split("\n").length - 1;
    expect(load(bytes.subarray(0, length)).messages()).toEqual(
      messages.slice(0, Math.max(0, wholeLines - 2)),
    );
  }
});

test("damage anywhere loses only the records that it touches", async () => {
  using space = workspace();
  const messages = Array.from({ length: 8 }, (_, index) => user(`message ${index}`));
  const log = (await saved(space, messages)).text;
  const property = fc.property(fc.nat(log.length - 1), fc.integer({ min: 1, max: 150 }), (start, length) => {
    const end = Math.min(start + length, log.length);
    const untouched = messages.filter((kept) => {
      const inside = log.indexOf(kept.text);
      return log.indexOf("\n", inside) < start || log.lastIndexOf("\n", inside) + 1 >= end;
    });
    const loaded = load(Buffer.from(log).fill(0, start, end)).messages();
    expect(loaded).toEqual(expect.arrayContaining(untouched));
    expect(loaded).toEqual(messages.filter((kept) => loaded.some((found) => found.text === kept.text)));
  });
  await fc.assert(property, { seed: 2, numRuns: 300 });
});

test("every call gets one result, and a result whose call is lost becomes a note", async () => {
  using space = workspace();
  const first = assistant("lost", [readCall("a")]);
  const second = assistant("", [readCall("b"), readCall("c")]);
  const log = await saved(space, [user("go"), first, result("a", "A"), second, result("b", "B"), user("on")]);
  const messages = load(log.text.replace('"lost"', "lost")).messages();
  expect(messages.map(({ type, callId }) => callId ?? type)).toEqual([
    "user",
    "note",
    "assistant",
    "b",
    "c",
    "user",
  ]);
  expect(messages[1].text).toEndWith("\nA");
  expect(messages[4]).toMatchObject({ ok: false, text: expect.stringContaining("interrupted") });
});

test("nothing is written before the first message, and then only privately", async () => {
  using space = workspace();
  const session = createSession(storeIn(space));
  session.setState("mode", "plan");
  session.journal.sync();
  expect(readdirSync(space.home)).toEqual([]);
  session.append(user("hello"));
  const { path, text: stored } = onlyLog(space);
  expect(load(stored).state("mode")).toBe("plan");
  expect([path, dirname(path)].map((entry) => statSync(entry).mode & 0o777)).toEqual([0o600, 0o700]);
  await session.journal.close();
});

test("a session left while it could not be saved still catches up", async () => {
  using space = workspace();
  const store = storeIn(space);
  const keeper = new SessionKeeper(store);
  writeFileSync(join(space.home, "sessions"), "in the way");
  keeper.current().append(user("one"));
  keeper.current().append(user("two"));
  await keeper.startNew();
  rmSync(join(space.home, "sessions"));
  await keeper.close();
  expect(load(onlyLog(space).text).messages()).toEqual([user("one"), user("two")]);
  expect(store.notices).toEqual([
    expect.stringContaining("in memory"),
    expect.stringContaining("saved again"),
  ]);
});

test("the listing finds a title behind a long prefix, and skips what is not this project's", () => {
  using space = workspace();
  plantLog(space, "aaaaaaaaaaaa", fixture.replace("Use tabs.", "x".repeat(100_000)));
  plantLog(space, "bbbbbbbbbbbb", fixture.replace('"/project"', '"/elsewhere"'));
  plantLog(space, "cccccccccccc", "written by something else");
  plantLog(space, "other-name", fixture);
  expect([...listSessions(space.home, "/project")]).toMatchObject([
    { id: "aaaaaaaaaaaa", title: "What is in a.txt?" },
  ]);
});
