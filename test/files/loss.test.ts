import { expect, test } from "bun:test";
import * as fc from "fast-check";
import { findLoss } from "../../src/features/files/loss.ts";
import { linesAfterChange } from "../../src/features/files/reads.ts";
import { repairContent } from "../../src/features/files/repair.ts";

const calls = (count, name = "step") => Array.from({ length: count }, (_, index) => `${name}(${index});`);

/** The cause found when six lines in the middle of a file become `lines`. */
async function causeFor(lines, path = "a.js") {
  const [before, after] = [calls(12), calls(12).toSpliced(3, 6, lines)].map((each) => each.join("\n"));
  return (await findLoss({ path, before, after }))?.cause;
}

test.each([
  "// other routes stay the same",
  "// ...",
  "# ... 其余代码保持不变",
  "# 其余代码保持不变",
  "-- le reste est inchangé",
  "/* Остальное без изменений */",
  "<!-- ... other items -->",
  "{/* ... existing content */}",
  "... rest of the code",
  "[... omitted for brevity]",
  "function rest() { /* wie zuvor */ }",
  "...",
])("%p cannot stand in for lines", async (line) => {
  expect(await causeFor(line)).toContain(`the placeholder "${line}"`);
});

test.each([
  "",
  "...rest,",
  '..."a b".split(" "),',
  "[...existing, added]",
  "// The library does all of this.\nlibrary();",
  "/**\n * The library does all of this.\n */\nlibrary();",
  '#include "steps.h"',
  'print("... rest unchanged")',
  calls(9)
    .slice(3)
    .map((line) => `// ${line}`)
    .join("\n"),
])("%p may take their place", async (lines) => {
  expect(await causeFor(lines)).toBeUndefined();
});

test("in prose a heading is content, and an aside is not", async () => {
  expect(await causeFor("# Usage", "a.md")).toBeUndefined();
  expect(await causeFor("(el resto sigue igual)", "a.md")).toContain("placeholder");
});

test("moving, indenting and adding lines loses nothing, even of lines never seen", async () => {
  const lines = [...calls(30), "// ...", "# the rest"];
  const property = fc.asyncProperty(fc.shuffledSubarray(lines, { minLength: 32 }), async (moved) => {
    const after = ["// New.", "", ...moved].join("\n  ");
    expect(
      await findLoss({ path: "a.js", before: lines.join("\n"), after, unseen: [[1, 32]] }),
    ).toBeUndefined();
  });
  await fc.assert(property, { seed: 4, numRuns: 50 });
});

test("unseen lines stay the same lines through a change", async () => {
  const lines = calls(12);
  const property = fc.property(fc.nat(12), fc.nat(4), fc.nat(4), (at, removed, added) => {
    const after = lines.toSpliced(at, removed, ...calls(added, "other"));
    const ranges = linesAfterChange([[5, 9]], `${lines.join("\n")}\n`, `${after.join("\n")}\n`);
    const expected = lines.slice(4, 9).filter((line) => after.includes(line));
    expect(ranges.flatMap(([from, to]) => after.slice(from - 1, to))).toEqual(expected);
  });
  await fc.assert(property, { seed: 4, numRuns: 200 });
});

const repair = (path, content, before = "") =>
  repairContent(content, { path, before, reader: { messages: () => [] } }).text;

test.each([
  ["a.py", "==> a.py <==\n7\ta\n8\t\tb\nadded\n9\t\n10\tc\n", "a\n\tb\nadded\n\nc\n"],
  ["a.py", "```python\n1\ta\n2\tb\n```", "a\nb\n"],
  ["a.md", "```markdown\n# A\n```sh\nls\n```\n```\n", "# A\n```sh\nls\n```\n"],
  ["a.py", String.raw`# don't\nif a:\n\tprint('it\n')\n`, "# don't\nif a:\n\tprint('it\\n')\n"],
  ["a.py", String.raw`a = \"x\\n\"\nb = 1\n`, 'a = "x\\n"\nb = 1\n'],
])("%s: %p is repaired", (path, content, meant) => {
  expect(repair(path, content)).toBe(meant);
});

test.each([
  ["a.tsv", "1\tAda\n2\tBo\n"],
  ["a.sql", "1\tAda\n2\tBo\n3\tCy\n", "1\tAda\n2\tBo\n"],
  ["a.bas", "10\tPRINT\n20\tEND\n"],
  ["a.md", "```sh\nls\n```\n"],
  ["a.rst", "```sh\nls\n```\nThen\n```sh\npwd\n```\n"],
  ["a.json", String.raw`{"a": "1\n2\n3\n"}`],
  ["a.sh", String.raw`printf 'a\nb\n'`],
  ["a.js", String.raw`a.split(/\n/).join(b.split(/\n/))`],
  ["a.tex", String.raw`\noindent\newline`],
  ["a.txt", String.raw`C:\new\notes`],
])("%s: %p stays as it is", (path, content, before = "") => {
  expect(repair(path, content, before)).toBe(content);
});
