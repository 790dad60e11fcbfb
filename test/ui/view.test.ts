import { expect, test } from "bun:test";
import * as fc from "fast-check";
import { showsNotifications } from "../../src/ui/repl/bell.ts";
import { Transcript } from "../../src/ui/repl/view/transcript.ts";
import { guardedSpace } from "../safety/support.ts";
import { eventually, runJson, runPlank, workspace } from "../support/plank.ts";
import { call, scriptedServer } from "../support/scripted-server.ts";
import { startTerminal } from "../support/terminal.ts";

const EXPAND = "\x0f";
const bash = (command, more = {}) => call("bash", { command, refresh_sec: 100, ...more });
const together = (...replies) => ({ calls: replies.flatMap(({ calls }) => calls) });
const waitFor = (file) => `until [ -e ${file} ]; do sleep 0.05; done`;
const numbers = (count) => Array.from({ length: count }, (_, index) => `n${index + 1}\n`).join("");
const untimed = (text) => text.replaceAll(/ · [\d.]+s/g, " · TIME");
const rows = (...lines) => lines.join("\n");

test("a command shows its tail while it runs, then its last lines, and Ctrl-O all of it", async () => {
  const failing = `seq -f 'line %g' 30; printf '10%%\\r60%%'; ${waitFor("go")}; echo; echo 3 failed; exit 1`;
  using space = workspace({ "fail.sh": failing, "a.txt": numbers(3) });
  const script = [bash("sh fail.sh"), "red", call("read", { path: "a.txt" }), bash("seq 9"), "green"];
  using server = scriptedServer(script);
  await using terminal = startTerminal(space, server.args, { columns: 60 });
  await terminal.ready();
  terminal.type(EXPAND);
  await terminal.see("There is no result to show yet.");
  await terminal.send("go");
  await terminal.see(/○ bash sh fail\.sh.*\n {2}│ line 27\n(.*\n){3} {2}│ 60%\n/);
  space.write("go", "");
  const failed = untimed(await terminal.see("\nred\n"));
  expect(failed).toContain(
    rows("✗ bash sh fail.sh · exit 1 · TIME", "  │ … Ctrl-O shows the rest", "  │ line 23"),
  );
  expect(failed).toContain(rows("  │ line 30", "  │ 60%", "  │ 3 failed", "", "red"));
  expect(failed).not.toContain("○");

  await terminal.send("again");
  expect(untimed(await terminal.see("green"))).toContain(
    rows("✓ bash seq 9 · TIME", "  │ … Ctrl-O shows the rest", "  │ 6", "  │ 7", "  │ 8", "  │ 9"),
  );
  terminal.type(`draft${EXPAND}`);
  await terminal.see("s\n1\n2\n3\n4\n");
  terminal.type(EXPAND);
  await terminal.see(/● read a.txt · 3 lines\n.*n1\n.*n2\n/);
  terminal.type(EXPAND);
  await terminal.see(/line 1\nline 2\n[^]*\n3 failed\n\n› draft\n/);
});

test("a failed test run shows its first failure and its counts, and plank's check is told from the model's run", async () => {
  const passes = (first) => `seq -f 'ok %g fine' ${first} ${first + 19}`;
  const failure = "not ok 21 sums\n  expected: 3\n  actual: 4\n  at: sum.js:2:1\n";
  const ending = "# pass 40\n# fail 1\nnotice 1\nnotice 2\nnotice 3\n";
  const failing = `${passes(1)}; cat failure; ${passes(22)}; cat ending; exit 1`;
  using space = workspace({ "t.sh": `[ -e fixed ] && echo all fine && exit; ${failing}`, failure, ending });
  using server = scriptedServer([bash("sh t.sh"), call("write", { path: "fixed", content: "" }), "Fixed."]);
  await using terminal = startTerminal(space, [...server.args, "--check", "sh t.sh"], { columns: 60 });
  await terminal.send("go");
  const screen = untimed(await terminal.see("passed."));
  const lines = `${failure}… Ctrl-O shows the rest\n${ending}`.replaceAll(/^(?=.)/gm, "  │ ");
  expect(screen).toContain(`› go\n\n✗ bash sh t.sh · exit 1 · TIME\n${lines}\n`);
  expect(screen).toContain(rows("✓ check sh t.sh · TIME", "", "The check `sh t.sh` passed."));
});

test("a hung command says how long it has been silent, and Ctrl-O does not call it a job", async () => {
  using space = workspace();
  using server = scriptedServer([bash("echo waiting; sleep 600")]);
  await using terminal = startTerminal(space, server.args);
  await terminal.send("go");
  await terminal.see(/○ bash .* · silent for \d+s\n {2}│ waiting/);
  terminal.type(EXPAND);
  await terminal.see(/○ bash .* · silent for \d+s\nwaiting\n/);
});

test("output that floods, redraws itself or holds escape sequences stays text within the tail", async () => {
  const hostile = String.raw`printf '\033[2J\033[9Aup\033]52;c;aGk=\007\342\200\256\007 a://u:hunter22@h\n'`;
  const flood = `yes | head -c 6000000; head -c 300000 /dev/zero | tr '\\0' x; echo; ${hostile}; ${waitFor("go")}`;
  using space = workspace({ "flood.sh": flood });
  using server = scriptedServer([bash("sh flood.sh"), "over"]);
  await using terminal = startTerminal(space, server.args, { columns: 30 });
  await terminal.send("go");
  await terminal.see("  │ up a://u:[secret]@h\n");
  space.write("go", "");
  expect((await terminal.see("over")).split("\n").length).toBeLessThan(22);
  expect(terminal.screen().text).toContain("✓ bash sh flood.sh");
  expect(terminal.output()).not.toMatch(/\[2J|\]52|\u202e|\x07|hunter22|x{31}/);
});

test("reads show their range, the checklist is drawn once for a batch, and warnings reach the user", async () => {
  const many = Object.fromEntries(
    Array.from({ length: 200 }, (_, index) => [`many/${"x".repeat(60)}${index}`, ""]),
  );
  using space = guardedSpace({ "a.txt": numbers(50), "b.txt": "b\n", "a.json": "{}\n", ...many });
  const add = (subject) => call("task", { op: "add", subject });
  const script = [
    together(call("read", { path: "a.txt", start_line: 10, max_lines: 5 }), call("more", { count: 2 })),
    call("read", { path: "a.txt", paths: ["b.txt", "c.txt"] }),
    together(add("Find it"), add("Fix it")),
    call("edit", { path: "a.json", old: "{}", new: "{,}" }),
    call("task", { op: "update", id: "1", status: "completed" }),
    bash("touch ../outside/new || true"),
    call("write", { path: "../outside/new", content: "x" }),
    bash("sleep 600", { timeout_sec: 0.1 }),
    bash("sleep 600", { background: true }),
    "over",
  ];
  space.settings({ tasks: { keepGoing: false }, agent: { guidance: "off" } });
  using server = scriptedServer(script, { contextWindow: 24_000 });
  await using terminal = startTerminal(space, server.args, { columns: 200 });
  await terminal.send("look at @many/");
  await terminal.see("The sandbox refused a write");
  await terminal.answer("n");
  await terminal.see("\nover\n");
  const text = untimed(terminal.screen().text);
  expect(text).toMatch(
    /● read many\/ · entries 1-(\d+) of 200\n\nmany\/ was cut after \1 of its 200 entries/,
  );
  expect(text).toContain(rows("● read a.txt · lines 10-14 of 50", "● more 2 · lines 15-16 of 50"));
  expect(text).toMatch(/ {2}a\.txt · 50 lines\n {2}b\.txt · 1 line\n {2}! .*c\.txt/);
  expect(text.match(/● Tasks.*(\n {2}.*)*/g)).toEqual([
    rows("● Tasks · 0 of 2 finished", "  [ ] Find it", "  [ ] Fix it"),
    rows("● Tasks · 1 of 2 finished", "  [x] Find it", "  [ ] Fix it"),
  ]);
  expect(text).toContain("  ! This left a syntax error at a.json:1:2");
  expect(text).toContain(`  ! The sandbox does not let commands write to ${space.outside}/new.`);
  expect(text).toMatch(/✗ write \.\.\/outside\/new\n {2}! [^✗]*allow/);
  expect(text).toContain(
    rows("✗ bash sleep 600 · timed out · TIME", "● bash sleep 600 · TIME · runs on as job 3"),
  );
});

test("the end of a long turn and a question call the user back, as the settings say", async () => {
  using space = workspace();
  space.settings({ ui: { notifyAfterSec: 3600 } });
  using server = scriptedServer(["quick", "muted", call("write", { path: "a", content: "a" }), "slow"]);
  const env = { TERM_PROGRAM: "iTerm.app" };
  await using terminal = startTerminal(space, [...server.args, "--approve", "ask"], { env });
  const signals = () => terminal.output().match(/(\x1b\]9;[^\x07]*)?\x07/g) ?? [];
  const send = async (text, sign) => {
    await terminal.send(text);
    await terminal.see(sign);
  };
  await send("one", "quick");
  await send("/config ui.notify off", /ui\.notify off\n\n.*ui\.notify/);
  await send("/config ui.notifyAfterSec 0", /Sec 0\n\n.*ui\.notifyAfterSec/);
  await send("two", "muted");
  await send("/config ui.notify bell", /ui\.notify bell\n\n.*ui\.notify/);
  await send("/config ui.notify auto", /ui\.notify auto\n\n.*ui\.notify/);
  await send("three", "Always");
  await terminal.answer("y");
  await eventually(() => signals().length >= 4);
  const notices = ["has finished", "has a question", "has finished"].map(
    (text) => `\x1b]9;plank ${text}\x07`,
  );
  expect(signals()).toEqual(["\x07", ...notices]);
});

test.each([
  [{ TERM: "xterm-kitty" }, true],
  [{ TERM_PROGRAM: "Apple_Terminal" }, false],
  [{ TERM_PROGRAM: "iTerm.app", TMUX: "/tmp/tmux" }, false],
  [{ TERM_PROGRAM: "WezTerm", TERM: "dumb" }, false],
])("a terminal with %j shows notifications: %p", (environment, expected) => {
  expect(showsNotifications(environment)).toBe(expected);
});

test("a pipe gets the last lines, with no control code and no word of a key", async () => {
  using space = workspace();
  space.settings({ ui: { notifyAfterSec: 0 } });
  using server = scriptedServer([bash("seq 6; sleep 0.3"), "over"]);
  const { stdout } = await runPlank(space, [...server.args, "--ui", "repl"], { input: "go\n" });
  expect(untimed(stdout)).toContain(rows("✓ bash seq 6; sleep 0.3 · TIME", "  │ …", "  │ 3", "  │ 4"));
  expect(stdout).not.toMatch(/[\x07\x1b○]/);
});

test("a dumb terminal gets a command's last lines as text", async () => {
  using space = workspace({ "a.sh": String.raw`printf '\033[2J\033[31m10%%\r99%%\n'; sleep 0.3; exit 1` });
  using server = scriptedServer([bash("sh a.sh"), "over"]);
  await using terminal = startTerminal(space, [...server.args, "go"], { env: { TERM: "dumb" } });
  expect(untimed(await terminal.see("over"))).toContain(rows("✗ bash sh a.sh · exit 1 · TIME", "  │ 99%"));
  expect(terminal.output()).not.toMatch(/[\x1b○]/);
});

test("a script gets the final answer in the end event, and no event for the tail", async () => {
  using space = workspace();
  using server = scriptedServer([{ text: "First a look.", ...bash("echo a; sleep 0.3") }, "It is **fine**."]);
  const { events } = await runJson(space, server.args, ["go", "/jobs"]);
  expect(events.filter(({ type }) => type === "end")).toEqual([
    { type: "end", reason: "done", answer: "It is **fine**." },
    { type: "end", reason: "done" },
  ]);
  expect(events.map(({ type }) => type)).not.toContain("tool_progress");
});

function open(columns) {
  const printed = [];
  const page = { expands: true, columns: () => columns, print: (added) => printed.push(...added) };
  return { transcript: new Transcript(page), printed };
}

const JOB = {
  id: 1,
  seconds: 75,
  quietSeconds: 0,
  tail: "",
  cut: false,
  outputFile: "/missing",
  alive: true,
};

test("a command that has gone silent says so, and Ctrl-O shows it while it runs", async () => {
  const { transcript, printed } = open(60);
  transcript.show({ type: "tool_call", id: "c", name: "bash", arguments: { command: "npm test" } });
  transcript.show({ type: "tool_progress", id: "c", job: { ...JOB, quietSeconds: 42, tail: "a\n\nb" } });
  expect(transcript.live().map(Bun.stripANSI)).toEqual([
    "○ bash npm test · 1m 15s · silent for 42s",
    "  │ a",
    "  │ b",
  ]);
  await transcript.expand();
  expect(printed.slice(1)).toEqual(["a", "", "b"]);
});

test("in a narrow window, a failure loses its rules and padding before its words", () => {
  const { transcript, printed } = open(40);
  const tail = `${"=".repeat(36)} FAILURES ${"=".repeat(34)}\nFAILED tests/test_items.py::test_drop - assert 1 == 2\nmkdir: cannot create /opt/a: Permission denied\n`;
  const job = { ...JOB, alive: false, tail };
  transcript.show({ type: "tool_result", id: "c", name: "bash", ok: false, exitStatus: 1, text: "", job });
  expect(printed.slice(1).map(Bun.stripANSI)).toEqual([
    "  │ === FAILURES ===",
    "  │ FAILED tests/test_items.py::test_dro",
    "  │ p - assert 1 == 2",
    "  │ mkdir: cannot create /opt/a:",
    "  │ Permission denied",
  ]);
});

test("in a narrow window, a change at the end of a line is in sight", () => {
  const { transcript, printed } = open(24);
  const line = "const limit = 60 * 60 * ";
  const hunks = `@@ -1,3 +1,3 @@\n ${line}1;\n-${line}2;\n+${line}3;\n+${"x".repeat(99)}\n`;
  const display = { kind: "diff", files: [{ path: "a", change: "update", added: 2, removed: 1, hunks }] };
  transcript.show({ type: "tool_result", id: "c", name: "edit", ok: true, text: "", display });
  expect(printed.slice(1).map(Bun.stripANSI)).toEqual([
    "  1  const limit = 60 *…",
    "  2 -const limit = 60 * ",
    "    60 * 2;",
    "  2 +const limit = 60 * ",
    "    60 * 3;",
    `  3 +${"x".repeat(19)}`,
    `    ${"x".repeat(20)}`,
    `    ${"x".repeat(19)}…`,
  ]);
});

test("a long checklist shows the part that is in hand", () => {
  const { transcript } = open(60);
  const status = (index) => (index < 20 ? "completed" : index === 20 ? "in_progress" : "pending");
  const checklist = Array.from({ length: 40 }, (_, index) => ({
    subject: `t${index}`,
    status: status(index),
  }));
  transcript.show({ type: "tool_result", id: "c", name: "task", ok: true, text: "", checklist });
  const drawn = transcript.live().map(Bun.stripANSI);
  expect(drawn.slice(1, 5)).toEqual(["  … 18 earlier", "  [x] t18", "  [x] t19", "  [>] t20"]);
  expect(drawn.at(-1)).toBe("  … 12 later");
});

test("whatever a result holds, its rows fit the window and are only text", async () => {
  const pieces = [
    "\x1b[2J",
    "\x1b]0;",
    "\x07",
    "\r",
    "\n",
    "\t",
    "\u202e",
    "\x9b",
    "東京",
    "word ",
    "x".repeat(90),
  ];
  const hostile = fc.array(fc.constantFrom(...pieces), { maxLength: 30 }).map((parts) => parts.join(""));
  const property = fc.property(hostile, fc.integer({ min: 10, max: 120 }), (text, columns) => {
    const { transcript, printed } = open(columns);
    const job = { ...JOB, tail: text, quietSeconds: 9 };
    const extent = { path: text, unit: "lines", first: 2, last: 3, total: 9 };
    const checklist = [{ subject: text, status: "blocked", blockedReason: text }];
    const fields = { job, extents: [extent, extent], checklist, warnings: [text], denial: { text } };
    transcript.show({ type: "tool_call", id: "c", name: "bash", arguments: { command: text } });
    transcript.show({ type: "tool_progress", id: "c", job });
    const live = transcript.live();
    transcript.show({
      type: "tool_result",
      id: "c",
      name: "bash",
      ok: false,
      exitStatus: 1,
      text,
      ...fields,
    });
    transcript.show({ type: "end", reason: "done" });
    for (const row of [...live, ...printed]) {
      expect(row.replaceAll(/\x1b\[\d+m/g, "")).not.toMatch(/[\p{Cc}\u202e]/u);
      expect(Bun.stringWidth(row)).toBeLessThanOrEqual(columns);
    }
  });
  await fc.assert(property, { seed: 1, numRuns: 100 });
});
