import { expect, test } from "bun:test";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { estimateTokens } from "../../src/core/text.ts";
import { Excerpt } from "../../src/features/shell/excerpt.ts";
import { freshShellRemark } from "../../src/features/shell/fresh-shell.ts";
import { findFailedTests } from "../../src/features/shell/test-run.ts";
import { workspace } from "../support/plank.ts";
import { bash, play } from "./support.ts";

/** What each runner printed for 600 tests, of which 40 fail. The first to fail is case 207, which gives -1. */
const fixture = readFileSync(join(import.meta.dir, "fixtures/test-runs.json.gz"));
const runs = JSON.parse(Buffer.from(Bun.gunzipSync(fixture)).toString());

/** The count, and the reason for the first failure. */
const EXPECTED = {
  bun: ["40 fail", '-   "sum": 207'],
  cargo: ["560 passed; 40 failed", "right: 207"],
  go: ["[40 tests failed]", "got -1, want 207"],
  jest: ["40 failed, 560 passed", '{"sum": 207}'],
  mocha: ["560 passing (622ms)\n  40 failing", "-   sum: 207"],
  "node-tap": ["# fail 40", "-   sum: 207"],
  pytest: ["40 failed, 560 passed", "E       AssertionError: -1 != 207"],
  tape: ["# fail  40", "expected: |-\n      207"],
  unittest: ["failures=40", "AssertionError: -1 != 207"],
  vitest: ["40 failed | 560 passed", "AssertionError: expected { sum: -1 } to deeply equal { sum: 207 }"],
};

function view(text, tokens) {
  const excerpt = new Excerpt();
  for (const piece of text.match(/(?:.*\n){1,500}/g)) {
    excerpt.add(piece);
  }
  return excerpt.render("", tokens, 0.6);
}

const logLines = (count) => Array.from({ length: count }, (_, index) => `GET /items/${index} 200\n`).join("");
const NOISE = "  ✓ warms up\nError: as expected\n    at log (src/log.js:1:1)\n";

test.each(Object.entries(EXPECTED))("%s keeps its count and its first failure", (runner, parts) => {
  const views = [800, 1500].map((tokens) => ({ tokens, text: runs[runner] }));
  views.push({ tokens: 3800, text: logLines(2000) + runs[runner] + logLines(2000) });
  for (const { tokens, text } of views) {
    const shown = view(text, tokens);
    expect(estimateTokens(shown)).toBeLessThanOrEqual(tokens);
    expect(
      parts.filter((part) => !shown.includes(part)),
      shown,
    ).toEqual([]);
  }
});

test.each(Object.keys(EXPECTED))("%s shows the user its first failure, and no library's frame", (runner) => {
  for (const tokens of [1500, 30_000]) {
    const first = findFailedTests(view(runs[runner], tokens)).first.join("\n");
    expect(first).toContain("207");
    expect(first).not.toMatch(/node:internal|node_modules|left out|FAILURES/);
  }
});

test("a command that fails after its tests have passed has no failed test", () => {
  expect(findFailedTests(`${NOISE}# pass 1\n# fail 0\nsrc/a.js:1:1 error no-undef\n`)).toBeUndefined();
});

test("they survive errors that passing tests log, and more output than is held", () => {
  for (const runner of ["mocha", "jest", "pytest"]) {
    const shown = view(NOISE.repeat(200) + logLines(12_000) + runs[runner] + logLines(25_000), 3800);
    expect(
      EXPECTED[runner].filter((part) => !shown.includes(part)),
      shown,
    ).toEqual([]);
  }
});

test.each([
  ["cd build", "folder"],
  ["mkdir -p out && cd out && ls", "folder"],
  ["pushd 'my files' >/dev/null", "folder"],
  ["cd", "folder"],
  ['cd "$(git rev-parse --show-toplevel)"; ls', "folder"],
  ["export DEBUG=1", "shell"],
  ["python3 -m venv .venv && source .venv/bin/activate", "shell"],
  ["source .venv/bin/activate && pytest", undefined],
  ["cd /project && make", undefined],
  ["echo cd build", undefined],
])("%j is told what does not persist: %s", (command, what) => {
  expect(freshShellRemark(command, "/project")?.match(/folder|shell/)[0]).toBe(what);
});

test("the model gets a run's count and first failure, every dropped table, and word that cd does not persist", async () => {
  using space = workspace({ "mocha.txt": runs.mocha, "build/a.txt": "" });
  const tables = "for n in 1 2 3 4 5 6; do echo ✓ dropped table t$n; done";
  const { texts } = await play(space, [bash("cat mocha.txt; exit 1"), bash(tables), bash("cd build")], {
    contextWindow: 16_384,
  });
  expect(texts[0]).toMatch(/560 passing.*40 failing.*case 207.*sum: 207/s);
  expect(texts[0]).not.toContain("node:internal");
  expect(texts[1].match(/dropped table/g)).toHaveLength(6);
  expect(texts.map((text) => text.includes("does not persist"))).toEqual([false, false, true]);
});
