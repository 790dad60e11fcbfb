import { expect, test } from "bun:test";
import * as fc from "fast-check";
import { filesByName, filesByStem, identifiersIn, intentOf } from "../../src/features/guidance/prompt.ts";

test.each([
  ["Fix the typo", "change"],
  ["In app.py, change the limit to 5", "change"],
  ["It crashes. Could you please fix that?", "change"],
  ["ok, now rename it", "change"],
  ["Create a .env.example", "change"],
  ["Add a greeting to hello.c", "change"],
  ["Run the tests", "run"],
  ["How do I fix this?", undefined],
  ["What does remove() do?", undefined],
  ["Write a commit message", undefined],
  ["Add more detail to your answer", undefined],
  ["Create a list of the endpoints", undefined],
  ["Don't delete the log", undefined],
  ["Fix the plan, but do not change any files", undefined],
  ["Explain how to build, run and update it", undefined],
  ["set(x) returns what?", undefined],
  ["update.py does what?", undefined],
  ["Summarise this:\n```\nremove the old files\n```", undefined],
  ["What does this do?\nset -e\nmake", undefined],
  ["Explain this error:\nThe lock is held. Delete it to go on", undefined],
  ["Summarise\n~~~\nremove the old files\n~~~", undefined],
  ['What does "Locked. Delete the lock" mean?', undefined],
  ["Fix this error:\nNo such file", "change"],
  ['Create "a.txt"', "change"],
  ["Fix the bug in your head. Don’t make any changes", undefined],
  [`Fix the bug. ${"It is odd. ".repeat(100)}Do not change anything yet`, undefined],
  ["Corrige le bogue", undefined],
])("the intent of %p is %p", (prompt, intent) => {
  expect(intentOf(prompt)).toBe(intent);
});

const FILES = ["README.md", "src/app.py", "src/index.js", "lib/index.js", "deploy/staging.json", "io.c"];

test.each([
  ["Look at ./src/app.py.", ["src/app.py"]],
  ["is `app.py` right?", ["src/app.py"]],
  ["index.js is ambiguous", []],
  ["but lib/index.js is not", ["lib/index.js"]],
  ["../README.md is elsewhere", []],
])("%p names %p", (prompt, files) => {
  expect(filesByName(prompt, FILES)).toEqual(files);
});

test("a stem counts if it is long and only one file has it", () => {
  expect(filesByStem("The readme, the index, some io and staging", FILES)).toEqual([
    "README.md",
    "deploy/staging.json",
  ]);
});

test("identifiers are told from words", () => {
  const prompt = 'Why do maxSize, MAX_SIZE, parse() and the function calc print "teh end" or "oops"?';
  expect(identifiersIn(prompt)).toEqual(["maxSize", "MAX_SIZE", "parse", "calc", "oops"]);
});

test("whatever the prompt, only the project's files and plain words come out", async () => {
  const piece = fc.oneof(
    fc.string({ unit: "grapheme" }),
    fc.constantFrom(...FILES, " ", "../", "--a_b", "`"),
  );
  const property = fc.property(fc.array(piece), (pieces) => {
    const prompt = pieces.join("");
    const named = [...filesByName(prompt, FILES), ...filesByStem(prompt, FILES)];
    return (
      named.every((file) => FILES.includes(file)) && identifiersIn(prompt).every((word) => /^\w+$/.test(word))
    );
  });
  await fc.assert(property, { seed: 12 });
});
