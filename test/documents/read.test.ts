import { expect, test } from "bun:test";
import { readFileSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { fileSession } from "../files/session.ts";
import { SAMPLES, hasSamples, pdf, readAll, text } from "./pdfs.ts";

test("columns drawn row by row, tables, hyphens and turned or cropped pages read in order", async () => {
  const lines = [0, 1, 2, 3].map(
    (row) =>
      text(50, 700 - row * 12, `left words that fill up the whole of line ${row}`) +
      text(300, 700 - row * 12, `right words that fill up the whole of line ${row}`),
  );
  const cells = ["Name Size Kind", "ant 10 insect", "bee 20 insect"].flatMap((row, down) =>
    row.split(" ").map((cell, across) => text(50 + across * 90, 700 - down * 14, cell)),
  );
  const broken = text(50, 700, "this line ends in a bro-") + text(50, 688, "ken word");
  await using session = fileSession({
    "a.pdf": pdf([text(50, 760, "Title", 20) + lines.join(""), cells.join("")]),
    "b.pdf": pdf(
      [`0 1 -1 0 800 0 cm ${broken}${text(600, 700, "outside")}`],
      "/Rotate 90/CropBox[0 0 600 400]",
    ),
  });
  const shown = await readAll(session, { path: "a.pdf" });
  expect(shown).toMatch(/# Title[^]*left[^]*line 3\s+right[^]*line 3\n\[Page 2 of 2\]/);
  expect(shown).toContain("| Name | Size | Kind |\n| --- | --- | --- |\n| ant | 10 | insect |");
  expect(await readAll(session, { path: "b.pdf" })).toBe("[Page 1 of 1]\nthis line ends in a broken word");
});

test("pages convert as they are asked for, once, and cannot be edited", async () => {
  const book = pdf(Array.from({ length: 30 }, (_, page) => text(50, 700, `Leaf ${page + 1}`)));
  await using session = fileSession({ "book.pdf": book });
  const first = await session.use("read", { path: "book.pdf", max_lines: 2 });
  expect(first.text).toEndWith("[Lines 1-2, to page 1 of 30. Call more, or read with start_line=3]");
  const folder = join(session.space.home, "doc-cache/pages");
  const file = join(folder, readdirSync(folder)[0]);
  expect(readFileSync(file, "utf8")).not.toContain("Leaf 30");
  expect((await session.use("more")).text).toEndWith("60\tLeaf 30");
  await Bun.write(file, readFileSync(file, "utf8").replace("Leaf 30", "From the cache"));
  await session.restart();
  expect(await readAll(session, { path: "book.pdf" })).toEndWith("From the cache");
  const edit = await session.use("edit", { path: "book.pdf", old: "Leaf 30", new: "x" });
  expect(edit.text).toContain("is a PDF");
  expect((await session.use("write", { path: "book.pdf", content: "x" })).ok).toBe(false);
  expect(session.space.read("book.pdf")).toBe(book);
});

test("a fake, cut or empty PDF is an ordinary tool error", async () => {
  await using session = fileSession({
    "a.pdf": "<html>404</html>",
    "b.pdf": pdf([""]).slice(0, 40),
    "c.pdf": "",
  });
  expect(await readAll(session, { path: "a.pdf" })).toContain("holds HTML");
  expect(await readAll(session, { path: "b.pdf" })).toContain("damaged or truncated");
  expect(await readAll(session, { path: "c.pdf" })).toContain("it is empty");
});

test.skipIf(!hasSamples)(
  `the public samples, if ${SAMPLES} has them, give what expected.json says`,
  async () => {
    const { files } = await Bun.file(join(SAMPLES, "expected.json")).json();
    await using session = fileSession({}, { contextWindow: 1_000_000 });
    for (const [path, { phrases = [], formValues = [], error, password, empty }] of Object.entries(files)) {
      session.space.write(path, readFileSync(join(SAMPLES, path)));
      const shown = (await readAll(session, { path, password })).normalize("NFKC").replaceAll(/\s+/g, " ");
      expect(shown).toMatch(new RegExp(phrases.map((phrase) => RegExp.escape(phrase)).join(".*")));
      expect(formValues.filter((value) => !shown.includes(value))).toEqual([]);
      expect(shown === "[Page 1 of 1: no text]").toBe(Boolean(empty));
      if (error) {
        expect(await readAll(session, { path })).toMatch(
          password ? /protected by a password/ : /is not a (valid )?PDF/,
        );
      }
    }
    expect(await readAll(session, { path: "multicolumn.pdf" })).toContain(
      "| Austria | 8.9 | 83,879 | Vienna |",
    );
  },
);
