import { expect, test } from "bun:test";
import * as fc from "fast-check";
import { estimateTokens } from "../../src/core/text.ts";
import { Excerpt, condense } from "../../src/features/shell/excerpt.ts";
import { Lines, PlainText } from "../../src/features/shell/plain-text.ts";
import { endsInAmpersand } from "../../src/features/shell/gpu-yield.ts";
import { readFrames } from "../../src/platform/keeper.ts";

const seeded = { seed: 4, numRuns: 200 };
const sizes = fc.array(fc.integer({ min: 1, max: 9 }), { minLength: 1 });

function split(bytes, lengths) {
  const chunks = [];
  for (let start = 0; start < bytes.length; start += chunks.at(-1).length) {
    chunks.push(bytes.subarray(start, start + lengths[chunks.length % lengths.length]));
  }
  return chunks;
}

function clean(chunks) {
  const plain = new PlainText();
  const lines = new Lines();
  return (
    chunks.map((chunk) => lines.add(plain.decode(chunk))).join("") + lines.add(plain.end()) + lines.end()
  );
}

test.each([
  ["\x1b[1;31mred\x1b[0m\x1b[2K\x1b(B", "red"],
  ["\x1b]0;title\x07a \x1b]8;;http://x\x1b\\link\x1b]8;;\x1b\\", "a link"],
  ["\x1b]an unended title\nnext", "an unended title\nnext"],
  ["a\r\nb\r\r\n1%\r50%\r100%\r", "a\nb\n100%"],
  ["bell\x07\ttab\x9b", "bell\ttab"],
  ["a\0b\0c\0d\0e\0f\0g\0h\0i\0", "a␀b␀c␀d␀e␀f␀g␀h␀i␀"],
  [`before\n\x7fELF\x02\x01\x01${"\0".repeat(9)}\nafter`, "before\n[binary or non-UTF-8 data]\nafter"],
])("%j reads as %j", (written, read) => {
  expect(clean([Buffer.from(written)])).toBe(read);
});

test("text comes out the same wherever its chunks end", async () => {
  const piece = fc.constantFrom(
    "a",
    "é",
    "🙂",
    "東",
    "\n",
    "\r",
    "\r\n",
    "\x1b[31m",
    "\x1b]0;t\x07",
    "\x1b]8;;u\x1b\\",
  );
  const property = fc.property(fc.array(piece, { maxLength: 40, size: "max" }), sizes, (pieces, lengths) => {
    const bytes = Buffer.from(pieces.join(""));
    expect(clean(split(bytes, lengths))).toBe(clean([bytes]));
  });
  await fc.assert(property, seeded);
});

test("any bytes become well-formed text with no control codes", async () => {
  const property = fc.property(fc.uint8Array({ maxLength: 300, size: "max" }), sizes, (bytes, lengths) => {
    const text = clean(split(bytes, lengths));
    expect(text.isWellFormed()).toBe(true);
    expect(text.replaceAll(/[\n\t]/g, "")).not.toMatch(/\p{Cc}/u);
  });
  await fc.assert(property, seeded);
});

test("a line with no end is passed on in pieces that split no word", () => {
  const lines = new Lines();
  const pieces = Array.from({ length: 9 }, () => lines.add("d wor".repeat(4000))).filter(Boolean);
  expect(pieces.map((piece) => piece.slice(-6))).toEqual([" word ", " word "]);
  expect(pieces.join("") + lines.end()).toBe("d wor".repeat(36_000));
});

test("an excerpt fits its room, splits no character, and shows both ends", async () => {
  const part = fc.tuple(fc.constantFrom("🙂", "é", "word ", "🙂x\n"), fc.integer({ min: 1, max: 60_000 }));
  const room = fc.integer({ min: 150, max: 3000 });
  const property = fc.property(
    fc.array(part, { maxLength: 8 }),
    room,
    fc.constantFrom(0.1, 0.6),
    (parts, tokens, share) => {
      const excerpt = new Excerpt();
      for (const text of ["first\n", ...parts.map(([unit, count]) => unit.repeat(count)), "\nlast"]) {
        excerpt.add(text);
      }
      const view = excerpt.render("", tokens, share);
      expect(estimateTokens(view)).toBeLessThanOrEqual(tokens);
      expect([view.isWellFormed(), view.slice(0, 5), view.slice(-4)]).toEqual([true, "first", "last"]);
    },
  );
  await fc.assert(property, { ...seeded, numRuns: 40 });
});

const numbered = (count, line) => Array.from({ length: count }, (_, index) => line(index + 1)).join("\n");

test.each([
  [(n) => `  ✓ adds ${n} (2 ms)`, "  ✕ divides\nTests: 1 failed, 8 passed"],
  [(n) => `(pass) adds ${n} [0.1ms]`, "(fail) divides"],
  [(n) => `test math::adds_${n} ... ok`, "test math::divides ... FAILED"],
  [(n) => `test_adds_${n} (t.Math) ... ok`, "test_divides (t.Math) ... FAIL"],
  [(n) => `t.py::test_adds[${n}] PASSED   [ 50%]`, "t.py::test_divides FAILED [100%]"],
  [
    (n) => (n % 2 ? `=== RUN   TestAdds${n}` : `--- PASS: TestAdds${n} (0.00s)`),
    "=== RUN   TestDivides\n--- FAIL: TestDivides (0.00s)",
  ],
  [(n) => `ok ${n} - adds`, "not ok 7 - divides"],
])("passing tests are counted and the failure stays: %#", (passing, failure) => {
  const few = numbered(2, passing);
  expect(condense(`${numbered(6, passing)}\n${failure}\n${few}`)).toBe(
    `[6 lines of passing tests]\n${failure}\n${few}`,
  );
});

test.each([
  numbered(6, (n) => `✓ dropped table t${n}`),
  numbered(6, (n) => `PASS disk ${n}`),
  numbered(6, (n) => `ok ${n} # SKIP no database`),
  numbered(6, (n) => `ok ${n} - later # TODO`),
  numbered(6, (n) => `=== RUN   TestHangs${n}`),
  `${numbered(6, (n) => `✓ dropped table t${n}`)}\n  ✓ adds\n  1 passing (2ms)`,
])("what is not a passing test is not folded: %#", (text) => {
  expect(condense(text)).toBe(text);
});

test("a repeated warning keeps three examples, while errors and search hits all stay", () => {
  const warning = (n) => `a.py:${n}:80: E501 line too long`;
  expect(condense(numbered(9, warning))).toBe(`${numbered(3, warning)}\n[the same message in 6 more places]`);
  for (const line of [(n) => `a.c:${n}:1: error: unknown type`, (n) => `a.py:${n}:    return None`]) {
    expect(condense(numbered(9, line))).toBe(numbered(9, line));
  }
});

test("frames are read wherever their chunks end", async () => {
  const frame = (letter, value) =>
    Buffer.concat([Buffer.from(letter), new Uint8Array(BigUint64Array.of(BigInt(value)).buffer)]);
  const bytes = Buffer.concat([
    frame("p", 7),
    frame("o", 12),
    Buffer.from("epos and pol"),
    frame("s", 2 ** 40),
    frame("e", 0),
  ]);
  const property = fc.asyncProperty(sizes, async (lengths) => {
    const events = await Array.fromAsync(readFrames(split(bytes, lengths)));
    expect(Buffer.concat(events.flatMap((event) => event.bytes ?? [])).toString()).toBe("epos and pol");
    expect(events.filter((event) => event.type !== "output")).toEqual([
      { type: "started", pid: 7 },
      { type: "skipped", count: 2 ** 40 },
      { type: "ended", exitStatus: 0 },
    ]);
  });
  await fc.assert(property, seeded);
});

test("only a final & puts a command in the background", () => {
  expect(["a &", "a&\n", "a &&", "a \\&", "a & b", "a 2>&1"].map(endsInAmpersand)).toEqual([
    true,
    true,
    false,
    false,
    false,
    false,
  ]);
});
