import { describe, expect, test } from "bun:test";
import { existsSync, readFileSync, readdirSync } from "node:fs";
import * as fc from "fast-check";
import { complete, extend } from "../../src/ui/repl/input/complete.ts";
import { Prompt } from "../../src/ui/repl/input/prompt.ts";
import { eventually, runPlank, workspace } from "../support/plank.ts";
import { scriptedServer } from "../support/scripted-server.ts";
import { KEY, paste, startTerminal } from "../support/terminal.ts";

const CTRL_G = "\x07";
const numbered = (_body, index) => `answer ${index + 1}`;
const lastMessage = (server) => server.requests.at(-1).messages.at(-1).content;
const linesOf = (count) => Array.from({ length: count }, (_, index) => `line ${index + 1}.\n`).join("");

describe("Tab after @", () => {
  const files = [
    "index.html",
    "src/index.ts",
    "src/ui/Button.tsx",
    "src/ui/ab/button.css",
    "src/か\u3099き.md",
  ];

  test.each([
    ["@sr", "@src/", ["src/"]],
    ["@src/ui/b", "@src/ui/Button.tsx ", ["Button.tsx"]],
    ["@index", "@index", ["index.html", "src/index.ts"]],
    ["@butt", "@butt", ["src/ui/Button.tsx", "src/ui/ab/button.css"]],
    ["@ui/a", "@src/ui/ab/", ["src/ui/ab/", "src/ui/ab/button.css"]],
    ["@btntsx", "@src/ui/Button.tsx ", ["src/ui/Button.tsx"]],
    ["见@index.html和@がき", "@src/か\u3099き.md ", ["src/か\u3099き.md"]],
    ["@zzz", "@zzz", []],
  ])("makes %j into %j", (before, word, labels) => {
    using space = workspace(Object.fromEntries(files.map((name) => [name, ""])));
    const completion = complete(before, { cwd: space.cwd, files: () => files });
    expect([extend(completion), completion.candidates.map(({ label }) => label)]).toEqual([word, labels]);
  });
});

test("a collapsed paste is sent whole or not at all, whatever is pressed", async () => {
  const long = `<${"$&\n".repeat(20)}>`;
  const names = [
    "left",
    "right",
    "backspace",
    "delete",
    "cutWordLeft",
    "cutToEnd",
    "yank",
    "up",
    "lineStart",
  ];
  const keys = [
    ...names.map((name) => ({ name })),
    { name: "text", text: "a " },
    { name: "paste", text: long },
  ];
  const property = fc.property(fc.array(fc.constantFrom(...keys), { size: "medium" }), (pressed) => {
    const prompt = new Prompt({ entries: () => [], add() {} }, () => undefined);
    pressed.forEach((key) => prompt.press(key));
    const shown = prompt.shown().text;
    expect(shown).toMatch(/^(?:[a ]|\[Pasted 21 lines\])*$/);
    expect(prompt.press({ name: "enter" }) ?? "").toBe(
      shown.replaceAll("[Pasted 21 lines]", () => long).trimEnd(),
    );
  });
  await fc.assert(property, { seed: 1, numRuns: 100 });
});

test("a mention is completed by any part, takes lines, and tells of a miss and of a cut", async () => {
  using space = workspace({
    "src/deep/ledger.ts": linesOf(30),
    "build/ledger.js": "",
    ".gitignore": "build\n",
    "long.txt": linesOf(5000),
    "wide.txt": `${"word ".repeat(500)}\n`,
  });
  using server = scriptedServer(numbered, { contextWindow: 32_768 });
  await using terminal = startTerminal(space, server.args, { columns: 120 });
  await terminal.ready();
  terminal.type("@zzz\t");
  await terminal.see("› @zzz\n  No match");
  terminal.type(`\x15请看@edge\t${KEY.backspace}:10-12的内容 @src/deep/ledger.ts#L20-L21 @gone.ts @src\r`);
  const screen = await terminal.see("answer 1");
  expect(screen).toContain("No file matches @gone.ts, @src. Sent as text. A folder needs its slash: @src/");
  expect(screen).not.toContain("was cut");
  expect(lastMessage(server).match(/(?<=line )\d+(?=\.$)/gm)).toEqual(["10", "11", "12", "20", "21"]);

  await terminal.send("@long.txt @wide.txt");
  const [, last] = /long.txt was cut after line (\d+)\./.exec(await terminal.see("answer 2"));
  expect(
    lastMessage(server)
      .match(/(?<=line )\d+(?=\.$)/gm)
      .at(-1),
  ).toBe(last);
  expect(terminal.screen().text).toContain("wide.txt was cut within line 1.");
});

test("a long paste is collapsed, and Ctrl-G edits the line without sending or losing it", async () => {
  using space = workspace({ "../editor.sh": 'cp "$1" ../seen; echo and more >>"$1"', "../tmp/keep": "" });
  using server = scriptedServer(numbered);
  const env = { EDITOR: "sh ../editor.sh", TMPDIR: `${space.root}/tmp` };
  await using terminal = startTerminal(space, server.args, { env, columns: 200 });
  await terminal.ready();
  terminal.type(`see ${paste(linesOf(120))}${paste("x".repeat(2000))}`);
  await terminal.see(/› see \[Pasted 120 lines\]\[Pasted 2,?000 characters\]\n/);
  terminal.type(KEY.backspace + CTRL_G);
  await terminal.see("  and more\n");
  expect(space.read("../seen")).toBe(`see ${linesOf(120)}`);
  expect(readdirSync(env.TMPDIR).filter((name) => existsSync(`${env.TMPDIR}/${name}/prompt.md`))).toEqual([]);

  space.write("../editor.sh", 'echo half >"$1"; touch ../open; exec sleep 600');
  terminal.type(CTRL_G);
  await eventually(() => existsSync(`${space.root}/open`));
  terminal.type(KEY.interrupt);
  const [, kept] = /kept in\s(\S+prompt\.md)/.exec(await terminal.see(/prompt\.md[^]*  and more\n/));
  expect(readFileSync(kept, "utf8")).toBe("half\n");
  expect(server.requests).toEqual([]);
  terminal.type(KEY.enter);
  await terminal.see("answer 1");
  expect(lastMessage(server)).toEndWith(`see ${linesOf(120)}and more`);
});

test("words are a first prompt, instructions can be added, and Esc twice opens /rewind", async () => {
  using space = workspace({ "package.json": "{}" });
  using server = scriptedServer(numbered);
  const args = [...server.args, "fix the tests", "--append-system-prompt", "Answer in French."];
  await using terminal = startTerminal(space, args);
  expect(await terminal.see("› fix the tests\n\nanswer 1")).not.toContain("AGENTS.md");
  expect(lastMessage(server)).toEndWith("fix the tests");
  expect(server.requests[0].messages[0].content).toMatch(/^[^]{500,}\nAnswer in French\.$/m);
  await terminal.ready();
  terminal.type(`half${KEY.escape}${KEY.escape}${KEY.interrupt}${KEY.escape}`);
  expect(await terminal.see("Press Esc again")).not.toContain("/rewind");
  terminal.type(KEY.escape);
  await terminal.see(/› \/rewind\n[^]*which prompt\?\n.*fix the tests/);
  await terminal.answer("1");
  await terminal.see("Rewound to before: fix the tests");
  await terminal.send("another way");
  await terminal.see("answer 2");
  expect(JSON.stringify(server.requests[1].messages)).not.toMatch(/fix the tests|answer 1/);
});

test("without a terminal, words are one turn, and a slip in a command is an error", async () => {
  using space = workspace();
  using server = scriptedServer(numbered);
  const run = await runPlank(space, [...server.args, "add", "tests"], { input: "piped" });
  expect([run.status, run.stdout]).toEqual([0, "answer 1\n"]);
  expect(lastMessage(server)).toEndWith("add tests\n\npiped");
  for (const [args, message] of [
    [["sesions"], '"plank sessions"'],
    [["modles", "pull", "x"], '"plank models"'],
    [["-p", "fix", "everything"], "in quotes"],
    [["--resume", "-p", "hi"], "--resume needs an id"],
  ]) {
    expect(await runPlank(space, args)).toMatchObject({
      status: 2,
      stderr: expect.stringContaining(message),
    });
  }
});

test("--resume offers this project's sessions, and returns to the chosen one's model", async () => {
  using space = workspace();
  using server = scriptedServer(numbered);
  await using none = startTerminal(space, ["--resume"]);
  await none.see("no saved sessions");
  expect(await none.exited()).toBe(1);

  await runPlank(space, [...server.args, "-p", "older"]);
  await runPlank(space, [...server.args, "-p", "newer"]);
  await using declined = startTerminal(space, ["--resume"]);
  await declined.see(/newer[^]*older/);
  declined.type(KEY.escape);
  expect(await declined.exited()).toBe(130);

  await using terminal = startTerminal(space, ["--resume", "--append-system-prompt", "Be brief."]);
  await terminal.answer(KEY.down);
  expect(await terminal.see("› older\n\nanswer 1")).toContain("--append-system-prompt is ignored");
  await terminal.send("go on");
  await terminal.see("answer 3");
  expect(JSON.stringify(server.requests.at(-1).messages)).toMatch(/older.*answer 1.*go on/);
});
