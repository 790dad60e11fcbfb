import { expect, test } from "bun:test";
import { existsSync, mkdirSync, readFileSync, readdirSync, renameSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { reciter, sayer } from "../models/reciter.ts";
import { runJson, startJson, workspace } from "../support/plank.ts";
import { call, scriptedServer } from "../support/scripted-server.ts";
import { fileSession } from "./session.ts";

const linesOf = (count, line) => Array.from({ length: count }, (_, index) => `${line(index + 1)}\n`).join("");
const routes = linesOf(90, (number) => `app.get("/${number}", show);`);
const patching = { settings: { tools: { applyPatch: true } } };
const envelope = (...lines) => ({ patch: ["*** Begin Patch", ...lines, "*** End Patch"].join("\n") });

test("a cut read outlines the rest, and a write cannot lose what was never shown", async () => {
  const long = linesOf(200, (number) => `def step${number}():\n    return ${number}\n`);
  await using session = fileSession({ "a.py": long }, { contextWindow: 16384 });
  const { text } = await session.use("read", { path: "a.py" });
  const shown = Number(/\[Lines 1-(\d+) of 600/.exec(text)[1]);
  const [, line, number] = /\n\[Further on, by line: (\d+) step(\d+), /.exec(text).map(Number);
  expect([line, line > shown && line <= shown + 3]).toEqual([3 * number - 2, true]);
  await session.use("edit", { path: "a.py", old: "def step1():", new: "import os\ndef step1():" });
  await session.restart("--continue");
  const content = session.space.read("a.py").split("\n", 400).join("\n");
  const write = async () => (await session.use("write", { path: "a.py", content })).text;
  expect(shown).toBeLessThan(399);
  expect(await write()).toContain("134 lines that you have not seen, from line 401 on");
  await session.use("read", { path: "a.py", start_line: 401, max_lines: 99 });
  expect(await write()).toContain("from line 500 on");
  expect(session.space.read("a.py")).toBe(`import os\n${long}`);
  await session.use("more");
  expect(await write()).toStartWith("Updated a.py");
});

test("every tool refuses a loss in any language, until the model gives its size", async () => {
  await using session = fileSession({ "a.js": routes }, patching);
  await session.use("read", { path: "a.js" });
  const first = 'app.get("/1", list);\n';
  for (const rest of ["// other routes stay the same\n", "// ...\n", "# ... 其余代码保持不变\n", ""]) {
    const result = await session.use("write", { path: "a.js", content: first + rest, confirm_loss: 1 });
    expect(result.text).toEndWith("confirm_loss=90.");
  }
  const old = routes.split("\n", 5);
  const edit = { path: "a.js", old: old.join("\n"), new: "// wie bisher" };
  const patch = envelope(
    "*** Update File: a.js",
    "*** Move to: b.js",
    ...old.map((line) => `-${line}`),
    "+// ...",
  );
  expect((await session.use("edit", edit)).text).toEndWith("confirm_loss=5.");
  expect((await session.use("apply_patch", patch)).text).toEndWith("confirm_loss=5.");
  expect(session.space.read("a.js")).toBe(routes);
  await session.use("edit", { ...edit, confirm_loss: 5 });
  expect(session.space.read("a.js")).toStartWith('// wie bisher\napp.get("/6"');
});

test("a loss can be confirmed through the local engine's grammar", async () => {
  using space = workspace({ "a.js": routes });
  space.settings({ agent: { guidance: "off" }, context: { prompt: "full" } });
  const say = sayer("qwen3.5");
  const write = { path: "a.js", content: "serve();" };
  const lines = [
    say("", ["read", { path: "a.js" }], ["write", write]),
    say("", ["write", { ...write, confirm_loss: 90 }]),
    say("Done."),
  ];
  const { results } = await runJson(space, ["-m", await reciter("qwen3.5", lines), "-t", "1"], ["Go"]);
  expect([results.map(({ ok }) => ok), space.read("a.js")]).toEqual([[true, false, true], "serve();"]);
});

test("what a model wraps around content is taken off with a remark, or refused", async () => {
  await using session = fileSession({ notes: "one\ntwo\nthree\n", "a.py": "x = 1\n" });
  const part = (await session.use("read", { path: "notes", max_lines: 2 })).text;
  expect((await session.use("write", { path: "copy", content: part })).text).toContain("is read's notice");
  for (const [path, content, stored, remark] of [
    ["copy", "1\tone\n2\t2\n", "one\n2\n", "line numbers"],
    ["a.yml", "```yaml\na: 1\n```\n", "a: 1\n", "code fence"],
    ["a.sh", String.raw`#!/bin/sh\nprintf "a\n"\n`, '#!/bin/sh\nprintf "a\\n"\n', "line break"],
  ]) {
    expect((await session.use("write", { path, content })).text).toContain(remark);
    expect(session.space.read(path)).toBe(stored);
  }
  await session.use("edit", { path: "a.py", old: "x = 1", new: "1\tx = 2\n2\ty = 3" });
  expect(session.space.read("a.py")).toBe("x = 2\ny = 3\n");
});

test("an edit shows its lines, is made once, and needs no perfect context", async () => {
  await using session = fileSession({
    "a.py": 'n = 3\ndef f(user):\n    """Saves."""\n    store(user)\n    done()\n',
  });
  const edit = async (old, text) => (await session.use("edit", { path: "a.py", old, new: text })).text;
  const made = "This edit was already made, so a.py stays as it is.";
  await edit("= 3", "= 30");
  expect(await edit("store(user)", "store(user)\nnotify()")).toContain(
    "no indentation. Check it.\n4\t    store(user)\n5\tnotify()\n6\t    done()",
  );
  expect(await edit("= 3", "= 30")).toBe(made);
  await edit("notify()\n", "");
  expect(await edit("notify()\n", "")).toBe(made);
  expect(await edit("def f(user):\n    store(user)", "def f(user):\n    keep(user)")).toEndWith(
    'was replaced.\n3\t    """Saves."""\n4\t    keep(user)\n5\t    done()',
  );
  expect(await edit("def f(user):\n    keep(user)", "def f(user):\n    keep(user)\n    log()")).toEndWith(
    "[You left out line 3]",
  );
  expect(session.space.read("a.py")).toBe(
    'n = 30\ndef f(user):\n    """Saves."""\n    keep(user)\n    done()\n',
  );
});

test("the values of secret files reach the model by no tool, and a mask replaces none", async () => {
  const config = "db: postgres://app:hunter222@db\nport: 1\n";
  await using session = fileSession({
    ".env":
      "DB_PASSWORD=postgres\nSIGNING=several plain words\nPORT=3000\nAPI_KEY=your-key-goes-right-here\n",
    ".env.example": "API_KEY=your-key-goes-right-here\n",
    "api/prod.env": "DB_PASS=hunter222\n",
    ".env-local": "MAIL_KEY=local-value-1\n",
    ".npmrc": "save-exact=true\n//npm.example/:_authToken=registry-value-1\n",
    "config.yml": config,
    "a.py": "MAX_TOKEN = 100_000_000\nSECRET_KEY = sha256_digest\nimport postgres\n",
  });
  const [printed, code, found, read] = await session.turn(
    call("bash", { command: "cat .env .env-* api/* config.yml" }),
    call("bash", { command: "cat a.py" }),
    call("search", { query: "=" }),
    call("read", { path: "config.yml" }),
  );
  expect(printed.text).toContain("DB_PASSWORD=[secret]\nSIGNING=[secret]\nPORT=3000\nAPI_KEY=your-key");
  expect(code.text).toEndWith(session.space.read("a.py").trimEnd());
  expect(found.text).toContain(".npmrc:1:save-exact=true\n.npmrc:2://npm.example/:_authToken=[secret]");
  expect([printed, found, read].map(({ text }) => text.includes("in place of a real value"))).toEqual([
    true,
    true,
    true,
  ]);
  expect(JSON.stringify(session.server.requests)).not.toMatch(/hunter222|-value-1|plain words/);
  const content = config.replace("hunter222", "[secret]");
  const [written, edited, copied, echoed] = await session.turn(
    call("write", { path: "config.yml", content }),
    call("edit", { path: "config.yml", old: "[secret]@db", new: "[secret]@db2" }),
    call("write", { path: "copy.yml", content }),
    call("bash", { command: "echo 'a: [secret]' > other.yml" }),
  );
  expect(written.text).toContain("would replace the real value");
  expect([edited, copied, echoed].map(({ text }) => text.includes("plank's mask"))).toEqual([
    true,
    true,
    true,
  ]);
  expect(session.space.read("config.yml")).toBe(config);
});

test("what several planks report at once is on disk", async () => {
  using space = workspace({ f: linesOf(60, (number) => `old ${number};`) });
  const keys = ["agent.maxSteps", "agent.schemaRetries", "undo.maxGb"];
  await using running = new AsyncDisposableStack();
  const planks = keys.map((_, own) => {
    const calls = Array.from({ length: 20 }, (__, index) => 3 * index + own + 1).map((number) => ({
      name: "edit",
      arguments: { path: "f", old: `old ${number};`, new: `new ${number};` },
    }));
    return running.use(startJson(space, running.use(scriptedServer([{ calls }, "Done."])).args));
  });
  const saveAll = (value) =>
    Promise.all(planks.map((plank, own) => plank.ask(`/config ${keys[own]} ${value}`)));
  for (const value of [3, 4, 5, 6]) {
    await saveAll(value);
    const { agent, undo } = JSON.parse(readFileSync(join(space.home, "settings.json"), "utf8"));
    expect([agent.maxSteps, agent.schemaRetries, undo.maxGb]).toEqual([value, value, value]);
  }
  const results = (await Promise.all(planks.map((plank) => plank.ask("Go")))).flatMap((turn) => turn.results);
  expect(results).toHaveLength(60);
  expect(space.read("f").match(/new/g)).toHaveLength(results.filter(({ ok }) => ok).length);
});

test("no ghost is made of a project that has moved", async () => {
  await using session = fileSession({ a: "1\n" });
  const { cwd } = session.space;
  await session.use("read", { path: "a" });
  renameSync(cwd, `${cwd}-moved`);
  const [written, ran] = await session.turn(
    call("write", { path: "src/b", content: "b\n" }),
    call("bash", { command: "touch c" }),
  );
  expect(written.text).toContain("was moved or deleted");
  expect([ran.ok, existsSync(cwd)]).toEqual([false, false]);
});

// macOS allows no such name.
test.skipIf(process.platform === "darwin")("nor of one whose name is not UTF-8", async () => {
  using space = workspace();
  using server = scriptedServer([call("write", { path: "a", content: "a\n" }), "Done."]);
  const folder = Buffer.concat([Buffer.from(`${space.cwd}/caf`), Buffer.of(0xe9)]);
  mkdirSync(folder);
  const cwd = join(space.root, "link");
  symlinkSync(folder, cwd);
  const { stdout, stderr } = await runJson({ ...space, cwd }, server.args, ["Go"]);
  expect(stdout + stderr).toContain("not valid UTF-8");
  expect(readdirSync(space.cwd)).toHaveLength(1);
});

test("a path that differs only by spaces that cannot be typed back means the one that exists", async () => {
  const files = {
    "API文档/v2说明.md": "one\n",
    "at 9\u202fAM.txt": "shot\n",
    myfile: "",
    "a图/x": "",
    "a  图/x": "",
  };
  await using session = fileSession(files, patching);
  const [read, , , found, ambiguous] = await session.turn(
    call("read", { path: "API 文档/v2 说明.md", paths: ["at 9 AM.txt"] }),
    call("write", { path: "API 文档/新 a.md", content: "new\n" }),
    call("apply_patch", envelope("*** Update File: API 文档/v2 说明.md", "-one", "+two")),
    call("search", { query: "two", path: "API 文档" }),
    call("read", { path: "a 图/x" }),
    call("write", { path: "my file", content: "other\n" }),
    call("apply_patch", envelope("*** Update File: at 9\u202fAM.txt", "*** Move to: at 9 AM.txt")),
  );
  expect(read.text).toMatch(/1\tone[^]*1\tshot\n\[The path was taken to mean API文档\/v2说明.md\]/);
  expect([found.text.split("\n")[0], ambiguous.ok]).toEqual(["API文档/v2说明.md:1:two", false]);
  expect(session.space.read("API文档/新 a.md")).toBe("new\n");
  expect(readdirSync(session.space.cwd).sort()).toEqual([
    "API文档",
    "a  图",
    "at 9 AM.txt",
    "a图",
    "my file",
    "myfile",
  ]);
});
