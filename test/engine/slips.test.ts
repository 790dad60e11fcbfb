import { describe, expect, test } from "bun:test";
import { existsSync, readFileSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { RECITED_FAMILIES, reciter, sayer } from "../models/reciter.ts";
import { runJson, workspace } from "../support/plank.ts";

const recite = async (space, family, lines, flags = [], metadata = {}) =>
  runJson(space, ["-m", await reciter(family, lines, metadata), "-t", "1", ...flags], ["Go"]);

describe("in Qwen's XML", () => {
  const say = sayer("qwen3.5");
  const twoWrites = say(
    "",
    ["write", { path: "a.py", content: "x = 1" }],
    ["write", { path: "b.py", content: "y = 2" }],
  );

  test.each(["x = 1</parameter>\n", "x = 1</parameter>", "x = 1\n</parameter>", "x = 1\n"])(
    "a value that ends %j does not swallow the next call",
    async (ending) => {
      using space = workspace();
      await recite(space, "qwen3.5", [twoWrites.replace("x = 1\n</parameter>\n", ending), say("Done.")]);
      expect([space.read("a.py"), space.read("b.py")]).toEqual(["x = 1", "y = 2"]);
    },
  );

  test("a value that is closed wrongly is refused, and nothing is written or run", async () => {
    using space = workspace();
    space.settings({ agent: { loopGuard: false } });
    const both = say("", ["write", { path: "a.py", content: "x = 1" }], ["bash", { command: "touch ran" }]);
    const alone = say("", ["write", { path: "a.py", content: "x = 1" }]);
    const slips = [
      both.replace("1\n</parameter>\n</function>\n", "1</parameter>\n"),
      alone.replace("1\n</parameter>\n", "1\n</parameter> \n"),
      alone.replace("1\n</parameter>\n", "1</parameter>\n\n"),
      alone.replace("1\n</parameter>\n", "1\n</content>\n"),
      alone.replace("1\n</parameter>\n", "1\n<parameter=append>true</parameter>\n"),
    ];
    const run = await recite(space, "qwen3.5", [...slips, say("Sorry.")]);
    expect(run.results.map(({ text }) => text)).toEqual(
      slips.map(() => expect.stringContaining("without its pair")),
    );
    expect([readdirSync(space.cwd), run.text, run.status]).toEqual([[], "Sorry.", 0]);
  });

  test("other agents' idioms hold for values that come as text", async () => {
    using space = workspace({ "a.txt": "One\n" });
    const calls = [
      ["search", { query: "one", ignore_case: true }],
      ["read", { path: ["a.txt"] }],
      ["bash", { command: ["bash", "-lc", "cat a.txt"], workdir: null }],
    ];
    const { results } = await recite(space, "qwen3.5", [say("", ...calls), say("Done.")]);
    expect(results).toMatchObject(calls.map(() => ({ ok: true, text: expect.stringContaining("One") })));
  });

  test("a call in inline code does not run", async () => {
    using space = workspace();
    const run = await recite(space, "qwen3.5", [
      say("You would write `", ["write", { path: "a", content: "b" }]),
    ]);
    expect([run.calls, readdirSync(space.cwd), run.ends]).toEqual([[], [], ["done"]]);
  });

  test("a file may hold the tags, and text that looks like JSON stays text", async () => {
    using space = workspace();
    const content = '<parameter=size>3</parameter> ends here\n<parameter name="b">4</parameter>\n{"a":  1}';
    const calls = [
      ["write", { path: "a.txt", content }],
      ["write", { path: "12", content: "[1,  2]" }],
    ];
    await recite(space, "qwen3.5", [say("", ...calls), say("Done.")]);
    expect([space.read("a.txt"), space.read("12")]).toEqual([content, "[1,  2]"]);
  });
});

test.each(RECITED_FAMILIES)(
  "%s: an argument that could change the meaning, or an unknown tool, is a tool error",
  async (family) => {
    using space = workspace({ "log.txt": "kept\n" });
    const say = sayer(family);
    const appending = ["write", { path: "log.txt", content: "more\n", append: true }];
    const run = await recite(space, family, [
      say("", appending),
      say("", ["teleport", { to: "Mars" }]),
      say("Sorry."),
    ]);
    expect(run.results.map(({ text }) => text)).toEqual([
      expect.stringContaining("append: no such argument"),
      expect.stringContaining('no tool named "teleport"'),
    ]);
    expect([space.read("log.txt"), run.text]).toEqual(["kept\n", "Sorry."]);
  },
);

test.each(RECITED_FAMILIES)("%s: an argument that is given twice is refused", async (family) => {
  using space = workspace({ "a.txt": "one two\n" });
  const say = sayer(family);
  const twice = say("", ["edit", { path: "a.txt", old: "one", new: "1", AGAIN: "two" }]).replace(
    "AGAIN",
    "old",
  );
  const { results } = await recite(space, family, [twice, say("Sorry.")]);
  expect([results[0].text, space.read("a.txt")]).toEqual([
    expect.stringContaining("old: given twice"),
    "one two\n",
  ]);
});

test("gpt-oss's answer under an unusual header is an answer", async () => {
  using space = workspace();
  const run = await recite(space, "gpt-oss", [
    "<|channel|>final <|constrain|>markdown<|message|>It is four.",
  ]);
  expect([run.calls, run.text]).toEqual([[], "It is four."]);
});

test("a token that wakes the grammar and breaks it does not end the turn", async () => {
  using space = workspace();
  const broken =
    "<|channel|>analysis<|message|>Look.<|end|><|start|>assistant<|channel|>analysis to: the shell<|message|>ls";
  const run = await recite(space, "gpt-oss", [broken, sayer("gpt-oss")("Sorry.")]);
  expect(run.results).toMatchObject([{ ok: false, text: expect.stringContaining("form of a tool call") }]);
  expect([run.ends, run.text.endsWith("Sorry.")]).toEqual([["done"], true]);
});

const RECORDED = join(import.meta.dir, "../../../shared/data/gpt-oss-replies.jsonl");
const OURS = {
  "repo_browser.print_tree": "list",
  "repo_browser.search": "search",
  "repo_browser.open_file": "read",
  "repo_browser.apply_patch": "apply_patch",
  "container.exec": "bash",
};

test.skipIf(!existsSync(RECORDED))(
  "gpt-oss's recorded calls reach our tools, or get a tool error (needs ../shared/data)",
  async () => {
    const replies = readFileSync(RECORDED, "utf8")
      .trim()
      .split("\n")
      .map((line) => JSON.parse(line).reply);
    // A script holds only so many pieces.
    for (let start = 0; start < replies.length - 1; start += 10) {
      using space = workspace();
      space.settings({ agent: { loopGuard: false }, permissions: { deny: ["bash(pytest*)"] } });
      const part = replies.slice(start, Math.min(start + 10, replies.length - 1));
      const run = await recite(space, "gpt-oss", [...part, replies.at(-1)], ["--think-max"]);
      const names = part.map((reply) => OURS[/ to=([\w.]+)/.exec(reply)?.[1]] ?? "unreadable");
      expect(run.calls.map(({ name }) => name)).toEqual(names);
      const refused = run.results.filter(({ text }) => /was not run|no tool named/.test(text));
      expect(refused.map(({ name }) => name)).toEqual(names.filter((name) => name === "unreadable"));
      expect([run.ends, run.text.includes("Implemented")]).toEqual([["done"], true]);
    }
  },
);
