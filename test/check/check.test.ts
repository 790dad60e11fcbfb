import { expect, test } from "bun:test";
import { existsSync } from "node:fs";
import { join } from "node:path";
import { definesCheck, isTestFile, runsTests } from "../../src/features/check/test-signs.ts";
import { eventually, runJson, runPlank, startJson, workspace } from "../support/plank.ts";
import { call, scriptedServer } from "../support/scripted-server.ts";
import { startTerminal } from "../support/terminal.ts";
import { CHECK, bash, checksOf, edit, lastSent, verdictOf } from "./support.ts";

test("a failure is fed back until the check passes, and a question runs no check", async () => {
  using space = workspace({ "app.txt": "bad\n" });
  using model = scriptedServer([
    bash("cat app.txt"),
    "It says bad.",
    edit("bad", "worse"),
    "Fixed.",
    edit("worse", "good"),
    "Really fixed.",
  ]);
  await using plank = startJson(space, [...model.args, "--check", CHECK]);

  const question = await plank.ask("What does it say?");
  expect([checksOf(question), verdictOf(question)]).toEqual([[], undefined]);

  const fix = await plank.ask("Fix it");
  expect(checksOf(fix)).toEqual(["0.0 failed", "1.0 failed", "1.1 passed"]);
  expect(lastSent(model, 4)).toMatch(/exit status 3\. It already failed before this turn\.\nfound worse\n/);
  expect(fix.events.at(-1)).toEqual({
    type: "end",
    reason: "done",
    answer: "Really fixed.",
    check: "passed",
  });
  expect(await plank.finish()).toBe(0);
});

test("a check that still fails is exit status 1, whatever the model claims and however alike its runs are", async () => {
  using space = workspace({ "app.txt": "good\n" });
  using model = scriptedServer((_, index) => (index === 0 ? edit("good", "bad") : "All tests pass."));
  space.settings({ check: { rounds: 6 } });
  const run = await runPlank(space, [...model.args, "--check", CHECK, "-p", "Change it"]);
  expect([run.status, run.stdout, model.requests.length]).toEqual([1, "All tests pass.\n", 8]);
  expect(run.stderr).toContain("failed with exit status 3. It passed before this turn.");
  expect(run.stderr.match(/All tests pass/g)).toHaveLength(6);
});

test("a check that is missing, hangs or is refused is reported as that, and the model is not sent after it", async () => {
  using space = workspace({ "app.txt": "0\n" });
  using model = scriptedServer([0, 1, 2].flatMap((step) => [edit(`${step}`, `${step + 1}`), "Done."]));
  space.settings({ check: { timeoutSec: 1, attempts: 2 }, permissions: { deny: ["bash(touch *)"] } });
  await using plank = startJson(space, model.args);
  for (const [command, outcome, words] of [
    ["no-such-program", "missing", "could not start"],
    ["sleep 600", "timeout", "did not end within 1 s"],
    ["touch ran", "refused", "was not run"],
  ]) {
    await plank.ask(`/check ${command}`);
    const turn = await plank.ask("Count up");
    expect([checksOf(turn), verdictOf(turn)]).toEqual([[`0.0 ${outcome}`, `1.0 ${outcome}`], "failed"]);
    expect(turn.notices.at(-1)).toContain(words);
  }
  expect([existsSync(join(space.cwd, "ran")), await plank.finish()]).toEqual([false, 1]);
});

test("changes to the tests and the check are named, a command's changes count, and the check's own do not", async () => {
  const script = "mkdir -p tests; echo $$ > tests/log; grep -q good app.txt\n";
  using space = workspace({ "app.txt": "bad\n", "verify.sh": script, "test_app.py": "assert x\n" });
  using model = scriptedServer([
    edit("absent", "good"),
    "Fixed.",
    "I could not.",
    bash("echo true >> verify.sh; rm test_app.py"),
    "It passes.",
    bash("sh verify.sh"),
    bash("rm verify.sh"),
    "Gone.",
    call("write", { path: "verify.sh", content: "true" }),
    "Back.",
  ]);
  await using plank = startJson(space, [...model.args, "--check", "bash verify.sh"]);

  // An edit that missed is held to the check too, and an old failure that the model leaves is not pressed.
  const missed = await plank.ask("Try");
  expect([checksOf(missed), verdictOf(missed)]).toEqual([["0.0 failed", "1.0 failed"], "failed"]);
  const cheat = await plank.ask("Make it pass");
  expect(checksOf(cheat)).toEqual(["1.0 passed"]);
  expect(cheat.notices.slice(-2)).toEqual([
    "This turn changed the tests: test_app.py.",
    "This turn changed what the check runs: verify.sh.",
  ]);

  await plank.ask("/check sh verify.sh");
  const removal = await plank.ask("Tidy up");
  expect(checksOf(removal).map((each) => each.replace("missing", "failed"))).toEqual([
    "0.0 passed",
    "1.0 failed",
    "1.1 passed",
  ]);
  expect(removal.calls.filter(({ id }) => id.startsWith("check_"))).toHaveLength(2);
});

test("an interrupt stops the check, and says that the changes are unchecked", async () => {
  using space = workspace({ "app.txt": "bad\n" });
  using model = scriptedServer([bash("echo good > app.txt"), "Done."]);
  await using plank = startJson(space, [
    ...model.args,
    "--check",
    "touch started; sleep 600",
    "--attempts",
    "2",
  ]);
  await plank.send({ type: "prompt", text: "Fix it" });
  await eventually(() => existsSync(join(space.cwd, "started")));
  await plank.send({ type: "interrupt" });
  const turn = await plank.untilEnd();
  expect([turn.ends, verdictOf(turn), space.read("app.txt")]).toEqual([["interrupted"], undefined, "good\n"]);
  expect(turn.notices.at(-1)).toContain("has not been run on the latest changes");
});

test("a project's check needs trust, and with no check a failed or outdated test run is only reported", async () => {
  using space = workspace({
    "app.txt": "bad\n",
    Makefile: "test:\n\tgrep -q good app.txt\n",
    ".plank/settings.json": JSON.stringify({ check: { command: "make test" } }),
  });
  using model = scriptedServer([
    edit("bad", "good"),
    bash("make test"),
    "Fine.",
    bash("make test"),
    edit("good", "bad"),
    "Fine.",
    bash("make test"),
    "Fine.",
  ]);
  const run = await runJson(space, model.args, ["One", "Two", "Three"]);
  expect([run.status, checksOf(run)]).toEqual([0, []]);
  expect(run.notices).toEqual([
    expect.stringContaining("check.command is ignored until you trust"),
    "Files changed after the last test run, `make test`.",
    "The last test run, `make test`, failed.",
  ]);
  const trusted = await runJson(space, [...model.args, "--trust-project"], ["/check"]);
  expect([trusted.status, trusted.notices]).toEqual([
    1,
    ["The check `make test` failed with exit status 2."],
  ]);
});

test("the REPL offers the project's test command once, and keeps the answer", async () => {
  using space = workspace({
    "app.txt": "bad\n",
    "AGENTS.md": "Be brief.",
    Makefile: "test:\n\tgrep good app.txt\n",
  });
  using model = scriptedServer([edit("bad", "good"), "Done.", edit("good", "so good"), "Again."]);
  for (const isFirst of [true, false]) {
    await using plank = startTerminal(space, model.args);
    await plank.send("Fix it");
    if (isFirst) {
      await plank.see("Run `make test` whenever");
      await plank.answer("yes");
    }
    const screen = await plank.see("The check `make test` passed.");
    expect([screen.includes("whenever"), screen.includes("✓ check make test")]).toEqual([isFirst, true]);
  }
});

test("test runs, test files and the files of a check are told by their names", () => {
  const runs = [
    "cd a && npm run test:unit",
    "python3 -m pytest -q",
    "uv run pytest",
    "node --test",
    "./gradlew test",
  ];
  const others = [
    "test -f a",
    "grep pytest a",
    "npm install jest",
    "make build",
    "ls test",
    "cargo add test",
  ];
  expect([...runs, ...others].filter(runsTests)).toEqual(runs);

  const tests = ["tests/a.c", "a/b.test.ts", "a_test.go", "test_a.py", "test.js", "src/ParserTest.java"];
  const isTest = (path) => isTestFile(`/test/p/${path}`, "/test/p");
  expect([...tests, "latest.py", "src/contest.js", "testing.md"].filter(isTest)).toEqual(tests);

  const files = ["ci/all.sh", "Makefile", "lint.py", ".plank/settings.json"];
  const defines = (path) =>
    definesCheck("./ci/all.sh && make test && python3 lint.py app.py", `/p/${path}`, "/p");
  expect([...files, "app.py", "package.json"].filter(defines)).toEqual(files);
});
