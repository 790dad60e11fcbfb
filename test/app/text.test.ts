import { expect, test } from "bun:test";
import * as fc from "fast-check";
import {
  estimateTokens,
  formatBytes,
  headWithin,
  nearestWord,
  plural,
  tailWithin,
} from "../../src/core/text.ts";

test.each([
  [0, "0 bytes"],
  [1, "1 byte"],
  [999, "999 bytes"],
  [1500, "2 kB"],
  [145_000_000, "145 MB"],
  [21_740_000_000, "21.7 GB"],
])("%d bytes are %s", (bytes, shown) => {
  expect(formatBytes(bytes)).toBe(shown);
});

test("a count is grouped, and only one is singular", () => {
  expect([0, 1, 12_345].map((count) => plural(count, "line"))).toEqual(["0 lines", "1 line", "12,345 lines"]);
});

test.each([
  ["resmue", "resume"],
  ["RESUME", "resume"],
  ["rollbak", "rollback"],
  ["unrelated", undefined],
])("%s is taken for %p", (word, nearest) => {
  expect(nearestWord(word, ["resume", "rollback", "new"])).toBe(nearest);
});

test("a head or a tail is the most whole characters that fit", async () => {
  const characters = fc.array(fc.constantFrom("a", "\n", "é", "語", "🪵", "\uFEFF"), { maxLength: 30 });
  const property = fc.property(characters, fc.integer({ min: -1, max: 30 }), (all, tokens) => {
    const longest = (cut) =>
      Array.from({ length: all.length + 1 }, (_, length) => cut(length).join("")).findLast(
        (text) => estimateTokens(text) <= Math.max(0, tokens),
      );
    expect(headWithin(all.join(""), tokens)).toBe(longest((length) => all.slice(0, length)));
    expect(tailWithin(all.join(""), tokens)).toBe(longest((length) => all.slice(all.length - length)));
  });
  await fc.assert(property, { seed: 1, numRuns: 500 });
});
