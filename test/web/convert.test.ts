import { expect, test } from "bun:test";
import * as fc from "fast-check";
import iconv from "iconv-lite";
import { Pager } from "../../src/core/page.ts";
import { decodePage } from "../../src/features/web/convert/decode.ts";
import { htmlToMarkdown } from "../../src/features/web/convert/html.ts";
import { formatJson } from "../../src/features/web/convert/json.ts";
import { pagesOfText } from "../../src/features/web/visit.ts";

const RUSSIAN =
  "Съешь ещё этих мягких французских булок, да выпей же чаю. Это обычный русский текст. ".repeat(4);

test.each([
  ["shift_jis", "text/html; charset=Shift_JIS", "日本語のページ"],
  ["gbk", "text/html", '<meta http-equiv="Content-Type" content="text/html; charset=gb2312">中文'],
  ["koi8-r", "text/html; charset=nonsense", "<meta charset=koi8-r>Привет"],
  ["iso-8859-2", "application/xml", '<?xml version="1.0" encoding="ISO-8859-2"?>Łódź'],
  ["utf-16", "text/plain; charset=utf-8", "the mark wins ✓"],
  ["utf-8", "text/plain", "<meta charset=koi8-r> is only quoted ✓"],
  ["windows-1251", "text/plain", RUSSIAN],
])("decodes %s sent as %s", async (encoding, type, text) => {
  expect(await decodePage(iconv.encode(text, encoding), type)).toBe(text);
});

test("JSON changes only in its spacing", async () => {
  expect(formatJson('{"2":12345678901234567890,"1":[ ]}')).toBe(
    '{\n  "2": 12345678901234567890,\n  "1": []\n}',
  );
  expect(formatJson("{broken,")).toBe("{broken,");
  const property = fc.property(fc.jsonValue({ maxDepth: 5 }), (value) => {
    expect(formatJson(JSON.stringify(value))).toBe(JSON.stringify(value, null, 2));
  });
  await fc.assert(property, { seed: 1 });
});

test.each([
  ["<p>Only a fragment &amp; no more", "Only a fragment & no more"],
  ["<!doctype html><title>T</title><h1>Bare</h1><p>No body tag", "No body tag"],
  ["<html><head><title>T</title></head><p>No body tag</html>", "No body tag"],
  [
    '<head><base href="/v2/"></head><body><p>See <a href="x">the page</a> now.</p></body>',
    "(https://a.test/v2/x)",
  ],
  [`<body>${"<p><i>a</i> &lt; b</p>".repeat(16_000)}<script>unseen</script><p>end`, "a < b\na < b\nend"],
])("loose or huge HTML keeps its text %#", async (html, wanted) => {
  expect(await htmlToMarkdown(html, "https://a.test/")).toContain(wanted);
});

test("the pages of a text join up to that text", async () => {
  const texts = fc.array(fc.string({ unit: "grapheme" }), { minLength: 2 }).map((lines) => lines.join("\n"));
  const property = fc.asyncProperty(texts, fc.integer({ min: 1, max: 90 }), async (text, most) => {
    const turn = { pager: new Pager() };
    let joined = "";
    for (let next = pagesOfText("", text, most); next !== undefined; next = turn.pager.take()) {
      const page = await next(undefined, { resultTokens: 60, turn });
      expect(page.isWellFormed()).toBe(true);
      joined += page.replace(/\n\[\d+ more characters?\. Call more to read them\]$/, "");
    }
    expect(joined).toBe(text);
  });
  await fc.assert(property, { seed: 1 });
});

test("a short list at the end of an article is kept", async () => {
  const prose = `<p>${"Words about the library and how it is used in practice. ".repeat(8)}</p>`;
  const release =
    "<h2>1.2.0</h2><p>Released March 3, 2024</p><ul><li>Fix crash</li><li>Drop Node 16</li></ul>";
  const text = await htmlToMarkdown(`<main>${prose}${release}</main>`, "http://127.0.0.1/");
  expect(text).toEndWith("- Fix crash\n- Drop Node 16");
});
