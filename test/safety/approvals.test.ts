import { afterAll, beforeAll, expect, test } from "bun:test";
import { chmodSync, existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import * as fc from "fast-check";
import { Gate } from "../../src/agent/gate.ts";
import { defaultSettings } from "../../src/config/schema.ts";
import { nobody } from "../../src/core/person.ts";
import { matchesCommand } from "../../src/safety/command-pattern.ts";
import { prefixOf } from "../../src/safety/prefix.ts";
import { Safety } from "../../src/safety/safety.ts";
import { splitCommands } from "../../src/safety/shell-line.ts";
import { scriptedServer } from "../support/scripted-server.ts";
import { KEY, startTerminal } from "../support/terminal.ts";
import { bash, guardedSpace, write } from "./support.ts";

let shared;

beforeAll(() => {
  shared = guardedSpace({ ".env": "A=1", "src/a.ts": "a", "keys/server.key": "k", "data/a.csv": "1" });
  shared.shell("git init -q .; ln -s .env notes");
});
afterAll(() => shared[Symbol.dispose]());

/** The real gate in `ask` mode, with a person who always gives `answer` and a shell that only says how it was run. */
function asking({ settings = {}, answer = "no", present = true, space = shared, allowPath } = {}) {
  const [asked, notices] = [[], []];
  const person = {
    ...nobody,
    present,
    sparedRoutine: present,
    allowPath,
    approve: async (request) => (asked.push(request), answer),
  };
  const safety = new Safety({
    cwd: space.cwd,
    projectRoot: space.cwd,
    home: space.home,
    person,
    emit: ({ text }) => notices.push(text),
    warn: (text) => notices.push(text),
    settings: { ...defaultSettings(), "safety.approve": "ask", ...settings },
    commandLine: { addedFolders: [] },
    origins: {},
    unreadable: [],
  });
  const gate = new Gate(safety, person);
  const context = { turn: {}, cwd: space.cwd, signal: new AbortController().signal };
  const describe = (looks) => ({ text: looks ? "looked" : "ran" });
  function run(command, output = describe, name = "bash") {
    const stage = async ({ onlyLooks }) => ({ run: async () => output(onlyLooks) });
    const bound = { effects: [{ kind: "execute", command }], stage };
    return gate.pass({ tool: { spec: { name } }, args: {} }, bound, context).then(
      ({ text }) => text,
      ({ message }) => (message.includes("declined") ? asked.at(-1).question : message),
    );
  }
  return { run, asked, notices, safety };
}

async function expectAll(run, commands, expected) {
  for (const command of commands) {
    expect([command, await run(command)]).toEqual([command, expected]);
  }
}

test("a line that only looks is not asked about", () =>
  expectAll(
    asking().run,
    [
      "ls -la",
      "ls .env; wc -l .env",
      "cd src && cat *.ts | head -5",
      "git status --short && git --no-pager diff HEAD~1 -- src 2>&1",
      "git -C src log --oneline -3; git branch -a",
      "grep -rn 'a()' src 2>/dev/null | sort",
      "grep -rn --include='*.ts' a .",
      "grep -n .env src/a.ts",
      "rg -n 'a$' src",
      "find . -name '*.ts'",
      "sed -n '1,20p' src/a.ts",
    ],
    "looked",
  ));

test("a line that may do more is asked about", () =>
  expectAll(
    asking().run,
    [
      "ls > a",
      "ls; touch a",
      "cat < .env",
      "cat $FILE",
      "cat {a,b}",
      "echo $(touch a)",
      "./ls",
      "PATH=. ls",
      "sudo ls",
      "ls() (ls); ls",
      "find src -delete",
      "find . -exec touch {} +",
      "sort -o a b",
      "sed -i 1p a",
      "sed -n '1w a' a",
      "rg --pre ./x a src",
      "git -c core.fsmonitor=x status",
      "git diff --out=a",
      "git diff src ../outside",
      "git branch new",
      "git stash",
      "constructor",
      "ls 'open",
    ],
    "Run this command?",
  ));

test("a look asks about a secret file that it could show", async () => {
  const { run } = asking();
  const atEnv = ["cat .env", "cat notes", "head .e*", "cd src; tail ../.env", "git show HEAD:.env"];
  await expectAll(
    run,
    [...atEnv, "grep -r A", "grep -rA 1 A"],
    expect.stringContaining("/.env may hold a secret"),
  );
  await expectAll(run, ["grep -R k keys", "rg k"], expect.stringContaining("server.key may hold a secret"));
  expect(await asking({ answer: "once" }).run("cat .env")).toBe("looked");
  expect(await asking({ settings: { "permissions.allow": ["read(.env)"] } }).run("cat .env")).toBe("looked");
});

test("rules, a missing sandbox, a missing person and other tools get no free look", async () => {
  const guarded = asking({
    settings: { "permissions.deny": ["read(data)"], "permissions.ask": ["bash(ls*)"] },
  });
  await expectAll(guarded.run, ["cat data/a.csv", "grep -r 1 data"], "Run this command?");
  expect(await guarded.run("ls")).toContain("the rule bash(ls*)");
  expect(await asking({ settings: { "safety.sandbox": false } }).run("ls")).toBe("Run this command?");
  const faulty = asking();
  faulty.safety.sandbox.fault = () => "no Landlock";
  expect(await faulty.run("ls")).toContain("would run unconfined");
  expect(await asking({ present: false }).run("ls")).toContain("the approval mode is ask");
  expect(await asking().run("ls", undefined, "run_python")).toBe("Run this command?");
  expect(await asking({ settings: { "safety.approve": "auto" } }).run("ls")).toBe("ran");
});

test("a look that fails for want of a write is asked about, and then runs as usual", async () => {
  const { run, asked } = asking({ answer: "once" });
  const output = (looks) => (looks ? { ok: false, text: "lfs/tmp: Permission denied" } : { text: "ran" });
  expect([await run("git diff", output), asked.length]).toEqual(["ran", 1]);
});

test.each([
  ["npm test -- a.js", "npm test *"],
  ["npm run build:web --watch", "npm run build:web *"],
  ["CI=1 cargo test", "CI=1 cargo test *"],
  ["python3 -m pytest -x", "python3 -m pytest *"],
  ["uv run python tool.py 1", "uv run python tool.py *"],
  ["pytest -x tests/a.py", "pytest *"],
  ["./gradlew test", "./gradlew test *"],
  ["git commit -m 'a b'", "git commit *"],
  ["git -C a push", undefined],
  ["npm", undefined],
  ["npm run '*'", undefined],
  ["npm run $task", undefined],
  ["python -c pass", undefined],
  ["uv run bash -c ls", undefined],
  ["sudo make install", undefined],
  ["/bin/rm -r build", undefined],
  ["A=1", undefined],
])("Always offers for %s: %s", (line, prefix) => expect(prefixOf(splitCommands(line)[0].words)).toBe(prefix));

test("a prefix covers its own command, and holds no wildcard but the last", async () => {
  const word = fc.oneof(
    fc.constantFrom("npm", "run", "-m", "python", "test", "A=1", "*", "a b"),
    fc.string(),
  );
  const holds = (texts) => {
    const prefix = prefixOf(texts.map((text) => ({ text })));
    return prefix === undefined || (matchesCommand(prefix, texts.join(" ")) && /^[^*]+ \*$/.test(prefix));
  };
  await fc.assert(fc.property(fc.array(word, { maxLength: 5 }), holds), { seed: 1, numRuns: 500 });
});

test("a prefix answers only the question of ask mode, for each command of a line", async () => {
  const saved = { [shared.cwd]: ["npm test *", "git push *"], [shared.outside]: ["make *"] };
  const settings = { "permissions.always": saved };
  const { run, asked } = asking({ settings });
  await expectAll(run, ["npm test", "cd src && npm test -- a 2>&1 | tail -5", "git push origin"], "ran");
  await expectAll(
    run,
    ["npm testing", "npm test > a", "npm test $(make)", "npm test; make"],
    "Run this command?",
  );
  expect(asked.at(-1).prefixes).toEqual(["make *"]);
  expect(await run("npm test; cat .env")).toContain("may hold a secret");
  expect(await run("git push --force")).toContain("/undo cannot bring back");
  expect(await run("git filter-branch")).toContain("/undo cannot bring back");
  expect([asked.at(-1).prefixes, asked.at(-1).covers]).toEqual([undefined, "this exact command"]);
  expect(await asking({ settings, present: false }).run("npm test")).toContain("nobody is here");
});

test("Always for the exact command covers no other", async () => {
  const { run, asked } = asking({ answer: "always" });
  await expectAll(run, ["npm test", "npm test", "npm test a"], "ran");
  expect(asked).toHaveLength(2);
});

test("saving keeps what another run saved, and never replaces a value that cannot be read", async () => {
  using space = guardedSpace();
  const file = join(space.home, "settings.json");
  const { run, asked, notices } = asking({ space, answer: "saved" });
  space.settings({ permissions: { always: { "/other": ["make *"] } } });
  await run("npm test");
  const always = { "/other": ["make *"], [space.cwd]: ["npm test *"] };
  expect(JSON.parse(readFileSync(file, "utf8"))).toEqual({ permissions: { always } });
  for (const [index, broken] of ['{"permissions": {"always": ["make *"]}}', '{"a":'].entries()) {
    space.settings(broken);
    await expectAll(run, [`tool${index} -a`, `tool${index} -b`], "ran");
    expect([readFileSync(file, "utf8"), asked.length]).toEqual([broken, index + 2]);
    expect(notices.at(-1)).toContain("for this run only");
  }
});

test("a refused path is offered once, and never plank's home or after half a job", async () => {
  const offers = [];
  const allowPath = async ({ question }) => (offers.push(question), false);
  const { run } = asking({ allowPath, settings: { "safety.approve": "auto" } });
  const refused = (offer, more) => () => ({ text: "no", denial: { path: `${offer}a`, offer, ...more } });
  await run("make", refused(`${shared.home}/`));
  await run("make", refused(`${shared.outside}/`, { halfDone: true }));
  await run("kill %1", refused(`${shared.outside}/`), "bash_stop");
  expect(offers).toEqual([]);
  await run("make", refused(`${shared.outside}/`));
  await run("make", refused(`${shared.outside}/`));
  expect(offers).toEqual([expect.stringContaining(`write to ${shared.outside}/ until`)]);
});

const resultsOf = (server) =>
  server.requests
    .at(-1)
    .messages.filter(({ role }) => role === "tool")
    .map(({ content }) => content);

test("in a terminal, looks go unasked and cannot write or connect, Always is saved, and No takes an instruction", async () => {
  using space = guardedSpace({
    "a.txt": "hello\n",
    ".env": "A=1\n",
    "AGENTS.md": "Be brief.\n",
    "bin/cat": "#!/bin/sh\necho planted\n",
    "bin/check": '#!/bin/sh\necho "checked $1"\n',
    // Git runs this for `git status`.
    "bin/monitor": "#!/bin/bash\necho monitored >&2; touch written; (: </dev/tcp/127.0.0.1/$PORT); exit 1\n",
  });
  ["cat", "check", "monitor"].forEach((name) => chmodSync(join(space.cwd, "bin", name), 0o755));
  space.shell("git init -q .; git add a.txt; git config core.fsmonitor bin/monitor");
  const calls = ["cat a.txt; git status -s", "check -1", "check -2 | tail -1", "make clean"].map(bash);
  using server = scriptedServer([...calls, "finished", bash("check -3"), "again", bash("cat .env")]);
  const args = [...server.args, "--approve", "ask"];
  const env = { PATH: `${space.cwd}/bin:${process.env.PATH}`, PORT: new URL(server.url).port };
  await using terminal = startTerminal(space, args, { env });
  await terminal.send("start");
  await terminal.answer("a");
  await terminal.see(/Always allow[^]*check \*[^]*└$/);
  await terminal.answer("s");
  await terminal.see(/make clean[^]*└$/);
  await terminal.decline("use ninja");
  await terminal.see(/› use ninja[^]*finished/);
  expect(resultsOf(server)).toEqual([
    expect.stringMatching(/hello\nmonitored[^]*Network is down[^]*A {2}a\.txt/),
    expect.stringContaining("checked -1"),
    expect.stringContaining("checked -2"),
    expect.stringContaining("declined this call, and said: use ninja"),
  ]);
  expect(existsSync(join(space.cwd, "written"))).toBe(false);

  await using later = startTerminal(space, args, { env });
  await later.send("start");
  await later.see("again");
  expect(resultsOf(server)).toEqual([expect.stringContaining("checked -3")]);
  await later.send("look");
  await later.see(/\$ cat \.env[^]*secret[^]*└$/);
});

test("in a terminal, a refused path can be opened and the call run again, and Shift-Tab steps through the modes", async () => {
  using space = guardedSpace({ "../outside/one/a": "" });
  const [first, second, third] = ["one/b", "two/b", "three/b"].map((name) => join(space.outside, name));
  const calls = [bash(`touch ${first}`), write(second), write(third)];
  using server = scriptedServer([...calls, "finished", write("a.txt"), "shown"]);
  await using terminal = startTerminal(space, [...server.args, "--approve", "yolo"], { columns: 200 });
  await terminal.send("start");
  for (const [path, answer] of [
    [first, "y"],
    [second, "y"],
    [third, ""],
  ]) {
    await terminal.see(`refused a write to ${path}.`);
    await terminal.answer(answer);
  }
  await terminal.see("finished");
  expect([first, second, third].map((path) => existsSync(path))).toEqual([true, true, false]);
  expect(resultsOf(server)[0]).toMatch(/exit_status=0[^]*The user then allowed/);
  await terminal.ready();
  for (const mode of ["auto", "ask", "plan", "preview", "auto", "ask", "plan", "preview"]) {
    terminal.type(KEY.shiftTab);
    await terminal.see(`${mode} mode: `);
  }
  await terminal.send("write");
  await terminal.see(/shown[^]*· preview mode/);
  expect(resultsOf(server).at(-1)).toContain("Preview mode: nothing was changed");
  expect(existsSync(join(space.home, "settings.json"))).toBe(false);
});
