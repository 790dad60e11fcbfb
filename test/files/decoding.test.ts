import { expect, test } from "bun:test";
import iconv from "iconv-lite";
import { decodeDeclared, decodeTypedText } from "../../src/platform/files/codec.ts";

test.each(["utf-8", "utf-16le", "utf-16be"])(
  "a typed file loads in %s, with or without a mark",
  (encoding) => {
    for (const text of ["# Notes\nCafé\n", "# 这是一个中文文件我们在这里写说明"]) {
      for (const addBOM of [true, false]) {
        const bytes = iconv.encode(text.replaceAll("\n", "\r\n"), encoding, { addBOM });
        expect(decodeTypedText(bytes)).toBe(text);
      }
    }
  },
);

test("a typed file that is not Unicode is Western, and one stray byte spoils only itself", () => {
  expect(decodeTypedText(iconv.encode("Café — €5", "windows-1252"))).toBe("Café — €5");
  expect(decodeTypedText(Buffer.concat([Buffer.from("Łódź "), Buffer.of(0xff)]))).toBe("Łódź \ufffd");
});

test("an undeclared page that ends inside a character is still read in its encoding", async () => {
  const text = "これは日本語のページです。今日は天気がとても良いので、公園へ散歩に行きました。".repeat(4);
  const bytes = iconv.encode(text, "shift_jis").subarray(0, -1);
  expect(await decodeDeclared(bytes, [])).toStartWith(text.slice(0, -1));
});
