import { expect, test } from "bun:test";
import { findMentions } from "../../src/features/files/attachments.ts";
import { runJson, runPlank, workspace } from "../support/plank.ts";
import { scriptedServer } from "../support/scripted-server.ts";

const sent = (server) => JSON.stringify(server.requests.at(-1).messages);

test.each([
  ["see @a.txt, and (@src/b.ts).", ["a.txt", "src/b.ts"]],
  ["@a.txt's end? @a.txt", ["a.txt"]],
  ['@"my notes.md"', ["my notes.md"]],
  ["@my\\ notes.md", ["my notes.md"]],
  ["@src/", ["src/"]],
  ["me@a.txt @override @src @ @. @/dev/zero @a\0b", []],
])("%j mentions %j", (text, paths) => {
  using space = workspace({ "a.txt": "", "src/b.ts": "", "my notes.md": "" });
  expect(findMentions(text, space.cwd)).toEqual(paths);
});

test("a mentioned file reaches the model with the prompt, and piped data mentions nothing", async () => {
  using space = workspace({ "a.txt": "apples\n", "b.txt": "bananas\n" });
  using server = scriptedServer(["ok"]);
  await runPlank(space, [...server.args, "-p", "Sum up @a.txt"], { input: "@b.txt" });
  expect(sent(server)).toMatch(/attached a.txt.*apples.*Sum up @a.txt/);
  expect(sent(server)).not.toContain("bananas");
  expect(server.requests[0].messages.map(({ role }) => role)).not.toContain("tool");
});

test("the gate decides, as for any read", async () => {
  using space = workspace({ ".env": "TOKEN=hunter2\n", "private.txt": "diary\n" });
  space.settings({ permissions: { deny: ["read(private.txt)"] } });
  using server = scriptedServer(["ok"]);
  const run = await runJson(space, server.args, ["Look at @.env and @private.txt"]);
  expect(run.results.map(({ ok }) => ok)).toEqual([false, false]);
  expect(sent(server)).not.toMatch(/hunter2|diary/);
});

test("attachments leave room for the conversation", async () => {
  const names = ["a", "b", "c", "d", "e", "f"];
  using space = workspace(Object.fromEntries(names.map((name) => [name, "some words\n".repeat(5000)])));
  using server = scriptedServer(["ok"], { contextWindow: 16384 });
  const run = await runJson(space, server.args, [names.map((name) => `@${name}`).join(" ")]);
  expect(run.notices).toContain("No room to attach d, e, f.");
  expect(run.ends).toEqual(["done"]);
});
