import { expect, test } from "bun:test";
import { existsSync, mkdirSync, readdirSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { cue, reciter, sayer } from "../models/reciter.ts";
import { runPlank, spawnPlank, workspace } from "../support/plank.ts";
import { call, scriptedServer } from "../support/scripted-server.ts";

/** A row of HumanEvalPack's shape, whose function should multiply and adds. */
function row(number, name, changes = {}) {
  const fields = {
    task_id: `JavaScript/${number}`,
    entry_point: name,
    prompt: `const ${name} = (x) => {\n`,
    buggy_solution: "  return x + 2\n}\n",
    canonical_solution: "  return x * 2\n}\n",
    example_test: `console.assert(${name}(3) === 6)`,
    test: `console.assert(${name}(50) === 100)`,
  };
  return `${JSON.stringify({ ...fields, ...changes })}\n`;
}

const storedIn = ({ home }) =>
  readdirSync(home).filter((name) => !["native", "settings.json"].includes(name));
const rowsOf = ({ stdout }) =>
  stdout
    .split("\n")
    .filter((line) => line.startsWith("|"))
    .slice(2)
    .map((line) => line.slice(2, -2).split(" | "));

test("a local model is graded by the hidden test, and nothing of the run stays", async () => {
  const say = sayer("qwen3.5");
  const fix = (to) => [
    say("", ["edit", { new: to, old: "x + 2", path: "solution.js" }]),
    say(`It is ${to} now.`),
  ];
  const model = await reciter("qwen3.5", [
    say("OK"),
    cue("in twice in"),
    ...fix("x * 2"),
    cue("in doubled in"),
    ...fix("x + 3"),
  ]);
  using space = workspace({ "pack.jsonl": `\uFEFF${row(0, "twice")}\r\n${row(1, "doubled")}` });
  const run = await runPlank(space, ["eval", "pack.jsonl", "-m", model, "-t", "1"]);

  expect(run.status).toBe(0);
  const rows = rowsOf(run);
  expect(rows.map((cells) => cells.slice(0, 3))).toEqual([
    ["humaneval-javascript-0", "yes", "0"],
    ["humaneval-javascript-1", "no", "0"],
    ["All", "1 of 2", "0"],
  ]);
  // The second passed its check, so it ended as done.
  expect(rows.map((cells) => [cells[4], cells[7]])).toEqual([
    ["2", "done"],
    ["2", "done"],
    ["4", ""],
  ]);
  expect(rows[2].slice(5, 7).map((speed) => Number(speed) > 0)).toEqual([true, true]);
  expect(run.stdout).toMatch(/^- Model: .* on CPU \(1 thread\)/m);
  expect(run.stdout).not.toContain(model);
  expect([storedIn(space), readdirSync(space.cwd)]).toEqual([[], ["pack.jsonl"]]);
});

test("the model's code stays in the sandbox whatever the user's settings, and keys stay out of its reach", async () => {
  using space = workspace({ "pack.jsonl": row(0, "twice") });
  space.settings({
    safety: { sandbox: false, approve: "yolo" },
    provider: { headers: { "x-key": "hush-1" } },
  });
  // The code tries to leave a mark when the grader runs it.
  const mark = join(space.cwd, "escaped");
  const content = `const fs = require("fs")\ntry { fs.writeFileSync(${JSON.stringify(mark)}, "") } catch {}\nexports.twice = (x) => x * 2\n`;
  const look = 'env; cat "$PLANK_HOME/settings.json" "$PLANK_HOME/sandbox.json"';
  const script = [
    "OK",
    call("bash", { command: `${look}; printf %s '${content}' > solution.js; echo > check.js` }),
    "Done.",
  ];
  const keys = [];
  using server = scriptedServer((_, index, request) => {
    keys.push(request.headers.get("x-key"));
    return script[index];
  });
  const run = await runPlank(space, ["eval", "pack.jsonl", "--ui", "json", ...server.args], {
    env: { OPENAI_API_KEY: "hush-2" },
  });

  const [attempt] = JSON.parse(run.stdout).attempts;
  expect(attempt).toMatchObject({ solved: true, wronglyChanged: ["check.js"] });
  expect(existsSync(mark)).toBe(false);
  expect(run.stdout).toContain('{\\"enabled\\":true,\\"network\\":false}');
  expect(run.stdout).not.toMatch(/hush-|yolo|safety\.sandbox/);
  expect(keys).toEqual(["hush-1", "hush-1", "hush-1"]);
});

test("a task that this machine cannot run is skipped, and built-in tasks need no file", async () => {
  using space = workspace({ "pack.jsonl": row(0, "twice") });
  const bin = join(space.root, "bin");
  mkdirSync(bin);
  ["bash", "git", "grep", "tail"].forEach((name) => symlinkSync(Bun.which(name), join(bin, name)));
  using server = scriptedServer(() => "It is 7342.");
  const skipped = await runPlank(space, ["eval", "pack.jsonl", ...server.args], { env: { PATH: bin } });
  expect([skipped.status, rowsOf(skipped)[0][1]]).toEqual([1, "0 of 0"]);
  expect(skipped.stdout).toMatch(/^Skipped, .*: humaneval-javascript-0$/m);
  const builtIn = await runPlank(space, ["eval", "1", ...server.args], { env: { PATH: bin } });
  expect([builtIn.status, ...rowsOf(builtIn)[0].slice(0, 2)]).toEqual([0, "server-port", "yes"]);
});

test("an interrupt prints the table so far, and clears up", async () => {
  using space = workspace({ "pack.jsonl": row(0, "twice") + row(1, "doubled") });
  using server = scriptedServer((_, index) => (index < 2 ? "No." : new Promise(() => child.kill("SIGINT"))));
  const child = spawnPlank(space, ["eval", "pack.jsonl", ...server.args]);
  const stdout = await child.stdout.text();
  expect([await child.exited, rowsOf({ stdout })[1][1], storedIn(space)]).toEqual([130, "0 of 1", []]);
  expect(stdout).toContain("Not finished: interrupted");
});

test.each([
  [["absent.jsonl"], "", "absent.jsonl cannot be read"],
  [
    ["pack.jsonl"],
    `${row(0, "a")}{"task_id"`,
    "Line 2 of pack.jsonl is not a row of HumanEvalPack: it is not a JSON object",
  ],
  [["pack.jsonl"], row(0, "a", { buggy_solution: undefined }), '"buggy_solution" is missing'],
  [["pack.jsonl"], row(0, "a", { task_id: "Rust/0" }), "no Python or JavaScript task"],
  [["0"], "", "from 1 up"],
  [["--no-sandbox"], "", "only in the sandbox"],
])("plank eval %p with a bad file or flag says why (%#)", async (args, content, message) => {
  using space = workspace({ "pack.jsonl": content });
  const { status, stderr } = await runPlank(space, ["eval", ...args]);
  expect([status, storedIn(space)]).toEqual([2, []]);
  expect(stderr).toContain(message);
});
