import { expect, test } from "bun:test";
import * as fc from "fast-check";
import { filesByName, filesByStem, identifiersIn } from "../../src/features/guidance/prompt.ts";

const FILES = ["README.md", "src/app.py", "src/index.js", "lib/index.js", "deploy/staging.json", "io.c"];

test.each([
  ["Look at ./src/app.py.", ["src/app.py"]],
  ["is `app.py` right?", ["src/app.py"]],
  ["index.js is ambiguous", []],
  ["but lib/index.js is not", ["lib/index.js"]],
  ["把app.py里的上限改成8", ["src/app.py"]],
  ["src/app.pyを直して", ["src/app.py"]],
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
  expect(identifiersIn(prompt)).toEqual(["maxSize", "MAX_SIZE", "parse", "oops"]);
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
