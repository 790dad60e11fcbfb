import { expect, test } from "bun:test";
import * as fc from "fast-check";
import { capResult, moreTool, resultTokenLimit } from "../../src/agent/cap.ts";
import { Pager } from "../../src/core/page.ts";
import { estimateTokens } from "../../src/core/text.ts";

const MARKER = /\n\[([\d,]+) characters? left out; call more to read them\]/;

async function more(pager, resultTokens, count) {
  const staged = await moreTool.bind({ count }).stage({ turn: { pager }, resultTokens });
  return (await staged.run()).text;
}

/** A marker stands on a line of its own, so the break before it is the text's only if the text has one there. */
function withoutMarker(shown, expected) {
  const [body] = shown.split(MARKER);
  return MARKER.test(shown) && expected.startsWith(`${body}\n`) ? `${body}\n` : body;
}

test.each([
  [4096, 512],
  [65_536, 8192],
  [Infinity, 12_000],
])("a window of %d allows a result of %d tokens", (window, tokens) => {
  expect(resultTokenLimit(window)).toBe(tokens);
});

test("a result that fits is left alone, with nothing to continue", async () => {
  const pager = new Pager();
  expect(capResult("x".repeat(300), 100, pager)).toBe("x".repeat(300));
  await expect(more(pager, 100)).rejects.toThrow("nothing to continue");
});

test("a cut falls between lines, and more takes a count of lines", async () => {
  const pager = new Pager();
  const text = Array.from({ length: 100 }, (_, index) => `line ${index}\n`).join("");
  expect(capResult(text, 48, pager)).toBe(
    "line 0\nline 1\nline 2\n[753 characters left out; call more to read them]\nline 98\nline 99\n",
  );
  expect(await more(pager, 48, 2)).toBe("line 3\nline 4\n[739 characters left out; call more to read them]");
});

test("the head, the pages and the tail are the whole text, each within the limit and well formed", async () => {
  const piece = fc.constantFrom("a", "word ", "\n", "\r\n", "é", "語", "🪵", "x".repeat(90));
  const texts = fc.array(piece, { minLength: 200, maxLength: 400 }).map((pieces) => pieces.join(""));
  const count = fc.option(fc.integer({ min: 1, max: 9 }), { nil: undefined });
  const limit = fc.integer({ min: 40, max: 120 });
  const property = fc.asyncProperty(texts, limit, count, async (text, tokens, lines) => {
    const pager = new Pager();
    const capped = capResult(text, tokens, pager);
    const tail = capped.split(MARKER)[2].slice(1);
    const size = (shown) => Number(MARKER.exec(shown)?.[1].replaceAll(",", "") ?? 0);
    const end = text.length - tail.length;
    expect(text.slice(end)).toBe(tail);
    for (let shown = capped, at = 0; ; shown = await more(pager, tokens, lines)) {
      const page = text.slice(at, end - size(shown));
      expect(estimateTokens(shown)).toBeLessThanOrEqual(tokens);
      expect([shown.isWellFormed(), page === ""]).toEqual([true, false]);
      expect(withoutMarker(shown, page)).toBe(page);
      at += page.length;
      if (at === end) {
        break;
      }
    }
    expect(pager.take()).toBeUndefined();
  });
  await fc.assert(property, { seed: 1, numRuns: 60 });
});
