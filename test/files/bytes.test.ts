import { expect, test } from "bun:test";
import * as fc from "fast-check";
import iconv from "iconv-lite";
import { TextFile } from "../../src/platform/files/text-file.ts";
import { locate } from "../../src/features/files/match/locate.ts";

const unicode = ["é", "日本", "😀", "😁", "“", "\ufeff"];
/** `opening` is enough real text to tell the encoding by. `stray` is bytes that are not valid in it. */
const formats = [
  { encoding: "utf8", bom: "", opening: "x", letters: unicode },
  { encoding: "utf8", bom: "efbbbf", opening: "x", letters: unicode },
  { encoding: "utf8", bom: "", opening: "é".repeat(60), letters: unicode, stray: ["ff", "e282", "c0"] },
  { encoding: "utf16le", bom: "fffe", opening: "x", letters: unicode },
  { encoding: "utf16be", bom: "feff", opening: "x", letters: unicode },
  { encoding: "utf16le", bom: "", opening: "plain ".repeat(40), letters: unicode },
  {
    encoding: "win1252",
    bom: "",
    opening: "Grüße für die Straße und das Café",
    letters: ["ü ", "é "],
    stray: ["8120"],
  },
  // The stray code is valid, but is a second spelling of a character: encoding it again would change it.
  {
    encoding: "sjis",
    bom: "",
    opening: "これは日本語のテキストです。".repeat(3),
    letters: ["表", "ソ", "ｱ"],
    stray: ["8790"],
  },
  { encoding: "eucjp", bom: "", opening: "これは日本語のテキストです。".repeat(3), letters: ["表", "ソ"] },
  {
    encoding: "gb18030",
    bom: "",
    opening: "这是一个中文的文件，我们在这里。".repeat(3),
    letters: ["中", "😀"],
  },
  { encoding: "euckr", bom: "", opening: "이것은 한국어로 된 파일입니다. ".repeat(3), letters: ["한", "글"] },
  {
    encoding: "win1251",
    bom: "",
    opening: "Это обычный текст на русском языке. ".repeat(6),
    letters: ["ж", "я"],
  },
];

function scenarios(format) {
  const encode = (text) => iconv.encode(text, format.encoding);
  const pieces = ["a", "b", " ", "\t", "$&", "\\", ...format.letters];
  const strays = (format.stray ?? []).map((hex) => Buffer.from(hex, "hex"));
  const outside = fc.array(fc.constantFrom(...[...pieces, "\n", "\r\n", "\r"].map(encode), ...strays));
  const inside = fc.array(fc.constantFrom(...pieces, "\n")).map((parts) => `<${parts.join("")}>`);
  return fc.record({
    head: outside.map((parts) =>
      Buffer.concat([Buffer.from(format.bom, "hex"), encode(`${format.opening}\n`), ...parts]),
    ),
    tail: outside.map((parts) => Buffer.concat(parts)),
    old: inside,
    replacement: inside,
    ending: fc.constantFrom("\n", "\r\n"),
  });
}

test.each(formats)("an edit leaves every byte outside the match: $encoding $bom", async (format) => {
  const property = fc.asyncProperty(scenarios(format), async ({ head, tail, old, replacement, ending }) => {
    const spell = (text) => iconv.encode(`${text}\n`.replaceAll("\n", ending), format.encoding);
    const file = await TextFile.decode(Buffer.concat([head, spell(old), tail]));
    const { splices, exact } = locate(file.text, { old, new: replacement }, false);
    expect([splices.length, exact]).toEqual([1, true]);
    expect(file.splice(splices)).toEqual(Buffer.concat([head, spell(replacement), tail]));
  });
  await fc.assert(property, { seed: 4, numRuns: 200 });
});

test("any bytes that count as text survive an edit beside them", async () => {
  const noise = fc.uint8Array({ min: 9, maxLength: 40, size: "max" });
  const property = fc.asyncProperty(noise, noise, async (head, tail) => {
    const around = (word) => Buffer.concat([Buffer.from("x"), head, Buffer.from(`\n ${word} \n`), tail]);
    const file = await TextFile.decode(around("MARK"));
    fc.pre(file !== undefined);
    const { splices } = locate(file.text, { old: "MARK", new: "other words" }, false);
    expect(file.splice(splices)).toEqual(around("other words"));
  });
  await fc.assert(property, { seed: 4, numRuns: 1000 });
});

test("replacing all of a text gives that text, whatever its line endings", async () => {
  const text = (...endings) =>
    fc.array(fc.constantFrom("a", "b", "😀", "😁", ...endings), { size: "medium" });
  const property = fc.asyncProperty(text("\n", "\r\n"), text("\n"), async (before, after) => {
    const file = await TextFile.decode(Buffer.from(before.join("")));
    const bytes = file.splice([{ start: 0, end: file.text.length, text: after.join("") }]);
    expect(bytes.toString().replaceAll("\r\n", "\n")).toBe(after.join(""));
  });
  await fc.assert(property, { seed: 4, numRuns: 1000 });
});

test.each([
  ["latin1", "n=1\n# ü\n"],
  ["latin1", "Müller größe\n"],
  ["latin1", "déjà été à côté\n"],
  ["win1252", "“quoted” costs 5€\n"],
  ["sjis", "n=1\n# 日本語\n"],
  ["sjis", "# こんにちは\n"],
  ["eucjp", "# こんにちは\n"],
  ["euckr", "# 안녕하세요\n"],
  ["gbk", "# 你好世界\n"],
  ["win1251", "# Привет, это комментарий\n"],
])("a short %s file is read as written: %p", async (encoding, text) => {
  expect((await TextFile.decode(iconv.encode(text, encoding))).text).toBe(text);
});

test("a file with bare carriage returns keeps them", async () => {
  const file = await TextFile.decode(Buffer.from("a\rb\rc"));
  expect(file.splice(locate(file.text, { old: "a\nb", new: "a\nx\ny" }, false).splices).toString()).toBe(
    "a\rx\ry\rc",
  );
});
