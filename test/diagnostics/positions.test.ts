import { fileURLToPath } from "node:url";
import { expect, test } from "bun:test";
import * as fc from "fast-check";
import { locator } from "../../src/features/diagnostics/check.ts";
import { pathOf, uriOf } from "../../src/features/diagnostics/protocol.ts";

const textOf = (...units) => fc.string({ unit: fc.constantFrom(...units), minLength: 1 });

test("a position becomes the line that read shows, and a column in characters", async () => {
  const text = textOf("a", "é", "😀", "\t", "\n", "\ra");
  const property = fc.property(text, text, (before, after) => {
    const rows = before.split(/[\r\n]/);
    const lines = before.split("\n");
    const found = locator(before + after)({ line: rows.length - 1, character: rows.at(-1).length });
    expect(found).toEqual({ line: lines.length, column: Array.from(lines.at(-1)).length + 1 });
  });
  await fc.assert(property, { seed: 1 });
  expect(locator("ab")({ line: 9, character: 2 ** 31 })).toEqual({ line: 1, column: 3 });
});

test("any path survives as an address", async () => {
  const property = fc.property(textOf("a", " ", "%41", "#", "?", "é", "😀", "\n", "+", "[", "'"), (name) => {
    const path = `/x/${name}`;
    expect([pathOf(uriOf(path)), fileURLToPath(uriOf(path))]).toEqual([path, path]);
  });
  await fc.assert(property, { seed: 1 });
});
