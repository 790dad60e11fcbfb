import { expect, test } from "bun:test";
import * as fc from "fast-check";
import { spellMention } from "../../src/core/mentions.ts";
import { findMentions } from "../../src/features/files/mentions.ts";
import { runJson, runPlank, workspace } from "../support/plank.ts";
import { scriptedServer } from "../support/scripted-server.ts";

const NAMES = [
  "a.txt",
  "src/b.ts",
  "my notes.md",
  "shot 9.41\u202fAM.png",
  "odd:1-2",
  "src/設計.md",
  "图标@2x.png",
];
const sent = (server) => JSON.stringify(server.requests.at(-1).messages);

test.each([
  ["see @a.txt, and (@src/b.ts).", ["a.txt", "src/b.ts"]],
  ["@a.txt's end? @a.txt", ["a.txt"]],
  ['@"my notes.md"', ["my notes.md"]],
  ["@my\\ notes.md", ["my notes.md"]],
  ["@src/", ["src/"]],
  ["me@a.txt @override @src @ @. @/dev/zero @a\0b", []],
  ["@shot\\ 9.41\u202fAM.png, @a.txt\u00a0too", ["shot 9.41\u202fAM.png", "a.txt"]],
  [
    "@a.txt:10-20, (@a.txt#L3-L4) @a.txt#L7 @a.txt:9:5:",
    ["a.txt:10-20", "a.txt:3-4", "a.txt:7-7", "a.txt:9-9"],
  ],
  ['@"my notes.md"#L3:9 @a.txt:5-0 @odd:1-2', ["my notes.md:3-9", "a.txt:1-5", "odd:1-2"]],
  ["比较@a.txt和@src/b.ts:1-2。", ["a.txt", "src/b.ts:1-2"]],
  ["「@src/設計.md」と@src/の中、@图标@2x.png를", ["src/設計.md", "src/", "图标@2x.png"]],
  ["@src/不在.md @a.txt.bak @a.txtx", []],
])("%j mentions %j", (text, paths) => {
  using space = workspace(Object.fromEntries(NAMES.map((name) => [name, ""])));
  expect(findMentions(text, space.cwd).found).toEqual(paths);
});

test.each([
  ["see @gone.ts:3-4, @src/gone. @readme?", ["gone.ts", "src/gone", "readme"]],
  ['看@src/不在.md的内容 @"no such"', ["src/不在.md", "no such"]],
  ["me@gone.ts @ @. @app.route('/')", []],
  ["@Override\n * @param x\nsee @gone.ts", ["gone.ts"]],
])("%j misses %j", (text, words) => {
  using space = workspace();
  expect(findMentions(text, space.cwd).missed).toEqual(words);
});

test("whatever name is spelled as a mention is found, whatever follows it", async () => {
  const piece = fc.constantFrom("a", " ", "\u202f", "図", "@", ".b", ":1", "(", ")", "'s", "🙂");
  const name = fc.array(piece, { minLength: 1, maxLength: 6 }).map((pieces) => pieces.join(""));
  const property = fc.property(name, fc.constantFrom("", " x", "を見て", ", x"), (path, after) => {
    using space = workspace({ [path]: "" });
    expect(findMentions(`見${spellMention(path)}${after}`, space.cwd)).toEqual({ found: [path], missed: [] });
  });
  await fc.assert(property, { seed: 1, numRuns: 200 });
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
