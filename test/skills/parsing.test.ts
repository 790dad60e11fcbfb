import { expect, test } from "bun:test";
import * as fc from "fast-check";
import { Failure } from "../../src/core/failure.ts";
import { findSkillMentions } from "../../src/features/skills/feature.ts";
import { parseSkill } from "../../src/features/skills/skill-file.ts";

const names = (text) => findSkillMentions(text).map(({ name }) => name);

test.each([
  ["Use $a-b, then ($c). $a-b!", ["a-b", "c"]],
  ["$Review it", ["review"]],
  ["$HOME US$a \\$a $a/bin $a.txt $a=1 ${a} $a(1)", []],
  ["`$a` ``x ` $b`` $c", ["c"]],
  ["~~~\n$a\n~~~\n$b\n````\n```\n$c\n````\n$d\n```\n$e", ["b", "d"]],
  ["a stray ` mark\n\n$a `b`", ["a"]],
])("the mentions in %j are %j", (text, expected) => {
  expect(names(text)).toEqual(expected);
});

test("nothing in a fenced block is a mention", async () => {
  const lines = fc.array(fc.constantFrom("$a", " ", "\n", "`x`", "~~~", "text"));
  const property = fc.property(lines, (parts) => {
    expect(names(`\`\`\`\n${parts.join("")}\n\`\`\`\n$after`)).toEqual(["after"]);
  });
  await fc.assert(property, { seed: 1 });
});

test("a missing name and description come from the folder and the first line", () => {
  expect(parseSkill("# Tidy up\nDo it.", "My Skill")).toMatchObject({
    name: "my-skill",
    description: "Tidy up",
  });
});

test.each([
  ["---\nname: a\n---\n", "no instructions"],
  ["name: a\ndisable-model-invocation: true\n\nDo.", "between two ---"],
  ["---\ndescription: x\n  disable-model-invocation: true\n---\nDo.", "must start a line"],
  ["---\ndisable-model-invocation: perhaps\n---\nDo.", "expected true or false"],
  ["---\nname: ../a\n---\nDo.", "letters, digits"],
])("%j is refused", (text, cause) => {
  expect(() => parseSkill(text, "a")).toThrow(cause);
});

function isOffered(text) {
  try {
    return parseSkill(text, "a").forModel;
  } catch (error) {
    return !(error instanceof Failure);
  }
}

test("any front matter is refused, or keeps its restriction", async () => {
  const line = fc.constantFrom(
    "name: a",
    "description: b: c",
    "metadata:",
    "  x: 1",
    "- y",
    "",
    "z: [",
    "z: |",
  );
  const property = fc.property(fc.array(line), fc.constantFrom("", " ", "\t"), (lines, indent) => {
    const text = `---\n${lines.join("\n")}\n${indent}disable-model-invocation: true\n---\nDo.`;
    expect(isOffered(text)).toBe(false);
  });
  await fc.assert(property, { seed: 1, numRuns: 500 });
});
