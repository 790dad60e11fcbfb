import { expect, test } from "bun:test";
import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import ocrBundle from "../../native/bundles/ocr.ts";
import { fileSession } from "../files/session.ts";
import { readAll, text } from "./pdfs.ts";
import { encrypted, form, scan, unicode } from "./specimens.ts";

const LINES = [
  "The harbour opens at seven every morning.",
  "Small boats must wait beside the northern wall.",
];
const letter = LINES.map((line, row) => text(30, 170 - row * 16, line, 12)).join("");
const box = [320, 320];
const flat = (shown) => shown.replaceAll(/\s+/g, " ");

test.each([
  ["upright", "1 0 0 1 0 0"],
  ["skewed", "0.9976 0.0698 -0.0698 0.9976 10 0"],
  ["skewed the other way", "0.9877 -0.1564 0.1564 0.9877 -10 30"],
  ["sideways and skewed", "-0.0698 0.9976 -0.9976 -0.0698 320 10"],
  ["sideways", "0 1 -1 0 320 0"],
  ["upside down", "-1 0 0 -1 320 320"],
])("a scan that is %s is read by OCR", async (_, matrix) => {
  await using session = fileSession({ "a.pdf": scan(`${matrix} cm ${letter}`, { box }) });
  expect(flat(await readAll(session, { path: "a.pdf" }))).toBe(`[Page 1 of 1, by OCR] ${LINES.join(" ")}`);
});

test("the start of a long scan comes back at once, and a picture has no text", async () => {
  await using session = fileSession({
    "long.pdf": scan(letter, { box, pages: 50 }),
    "picture.pdf": scan("0.5 g 50 50 200 200 re f", { box }),
  });
  expect((await session.use("read", { path: "long.pdf" })).text).toContain("to page 2 of 50. Call more");
  expect(await readAll(session, { path: "picture.pdf" })).toBe("[Page 1 of 1: no text]");
});

test("documents.languagesFolder supplies the OCR data, and bad data is named", async () => {
  await using session = fileSession({
    "a.pdf": scan(letter, { box }),
    "data/own.traineddata": Bun.gunzipSync(readFileSync((await ocrBundle())[1])),
    "data/bad.traineddata": "not a model",
  });
  const readWith = async (language, folder = "data") => {
    session.space.settings({ documents: { languagesFolder: join(session.space.cwd, folder), language } });
    await session.restart();
    return readAll(session, { path: "a.pdf" });
  };
  expect(await readWith("own")).toContain(LINES[0]);
  expect(await readWith("bad")).toContain("bad.traineddata is not usable OCR language data");
  expect(await readWith("deu")).toContain("Available: eng, bad, own.");
  expect(await readWith("own", "gone")).toContain("documents.languagesFolder");
});

test("a form's values stand beside their labels, except a password", async () => {
  const labels = ["Name:", "Country:", "Agreed:", "Posted:", "Secret:"];
  await using session = fileSession({
    "a.pdf": form(labels.map((label, row) => text(50, 700 - row * 30, label)).join(""), [
      "/FT/Tx/V(Quince)",
      "/FT/Ch/Ff 131072/Opt[(Chile)(Peru)]/V(Peru)",
      "/FT/Btn/V/Yes/AS/Yes/AP<</N<</Yes 2 0 R>>>>",
      "/FT/Btn/V/Off/AS/Off/AP<</N<</Yes 2 0 R>>>>",
      "/FT/Tx/Ff 8192/V(hidden)",
    ]),
  });
  expect(flat((await readAll(session, { path: "a.pdf" })).replaceAll(/[|-]/g, "")).trim()).toBe(
    "[Page 1 of 1] Name: Quince Country: Peru Agreed: [x] Posted: [ ] Secret:",
  );
});

test("an encrypted file opens only with its password, and stays out of the cache", async () => {
  await using session = fileSession({ "a.pdf": encrypted(letter, "sesame") });
  const read = (password) => readAll(session, { path: "a.pdf", password });
  expect(await read()).toContain("a.pdf is protected by a password");
  expect(await read("barley")).toContain("The password for a.pdf is wrong");
  expect(await read("sesame")).toContain(LINES[1]);
  expect(await read()).toContain("a.pdf is protected by a password");
  expect(existsSync(join(session.space.home, "doc-cache"))).toBe(false);
});

test("right-to-left and vertical text come out in reading order", async () => {
  const drawn = (words) => words.split("").toReversed().join("");
  await using session = fileSession({
    "hebrew.pdf": unicode("H", [[300, 700, `${drawn("ספרים חדשים")} 125 ${drawn("בחנות יש")}`]]),
    "arabic.pdf": unicode("H", [[300, 700, `${drawn("كل يوم")} Linux ${drawn("نحن نستخدم")}`]]),
    "japanese.pdf": unicode("V", [
      [470, 700, "川の水はとても冷たい。"],
      [485, 700, "山の上に白い雲がある。"],
      [500, 700, "今日は朝から天気がよい。"],
    ]),
  });
  const read = async (path) => (await readAll(session, { path })).split("\n").slice(1).join("");
  expect([await read("hebrew.pdf"), await read("arabic.pdf"), await read("japanese.pdf")]).toEqual([
    "בחנות יש 125 ספרים חדשים",
    "نحن نستخدم Linux كل يوم",
    "今日は朝から天気がよい。山の上に白い雲がある。川の水はとても冷たい。",
  ]);
});
