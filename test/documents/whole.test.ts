import { expect, test } from "bun:test";
import { fileSession } from "../files/session.ts";
import { otherSample, pdf, readAll, text } from "./pdfs.ts";
import { scan } from "./specimens.ts";

const ROWS = [0, 1, 2, 3, 4, 5, 6, 7, 8, 9];
const NAMES = ["first", "second", "third"];
const lineOf = (name, row) => `words of the ${name} column, line ${row}`;
const columns = (top) =>
  ROWS.flatMap((row) => NAMES.map((name, at) => text(40 + at * 180, top - row * 12, lineOf(name, row)))).join(
    "",
  );
const WIDE = "A line that is long enough to cross the first gutter";

test("three columns are read one by one, though a title or a caption crosses two", async () => {
  await using session = fileSession({
    "title.pdf": pdf([
      text(400, 745, "Office") + text(40, 745, "Guide") + text(40, 724, WIDE, 12) + columns(700),
    ]),
    "caption.pdf": pdf([columns(700) + text(40, 580, WIDE, 12) + text(400, 580, lineOf("third", 10))]),
  });
  for (const path of ["title.pdf", "caption.pdf"]) {
    const shown = await readAll(session, { path });
    expect(shown.match(/words of the \w+ column, line \d\b/g)).toEqual(
      NAMES.flatMap((name) => ROWS.map((row) => lineOf(name, row))),
    );
    expect(shown).toContain(WIDE);
  }
});

test("OCR keeps a narrow column and a ruled table, and marks what it cannot read", async () => {
  const rows = [
    "Item|Qty|Price",
    "Green apples|3|12.50",
    "Brown bread|1|4.20",
    "Orange juice|7|9.90",
    "Black coffee|2|6.75",
  ].map((row) => row.split("|"));
  const cells = rows
    .flatMap((row, y) => row.map((cell, x) => text([20, 150, 230][x], 170 - y * 20, cell, 11)))
    .join("");
  const across = [0, 1, 2, 3, 4, 5].map((y) => `15 ${184 - y * 20} m 290 ${184 - y * 20} l S `);
  const down = [15, 145, 172, 290].map((x) => `${x} 184 m ${x} 84 l S `);
  const blotted = [0, 1, 2, 3, 4, 5, 6].map((x) => `${20 + x * 7} 50 5 8 re f `);
  const box = [320, 200];
  await using session = fileSession({
    "plain.pdf": scan(cells, { box }),
    "ruled.pdf": scan([cells, ...across, ...down, ...blotted].join(""), { box }),
  });
  const table = rows
    .slice(1)
    .map((row) => `| ${row.join(" | ")} |`)
    .join("\n");
  expect(await readAll(session, { path: "plain.pdf" })).toEndWith(table);
  const ruled = await readAll(session, { path: "ruled.pdf" });
  expect(ruled).toContain(table);
  expect(ruled).toContain("[unread]");
});

const [french, instructions] = ["francais.pdf", "derived-three-columns.pdf"].map(otherSample);

test.skipIf(!french || !instructions)(
  "a real scan keeps every line, and real columns their sentences",
  async () => {
    await using session = fileSession({ "scan.pdf": french, "columns.pdf": instructions });
    expect(await readAll(session, { path: "scan.pdf" })).toMatch(
      /penser a la\s\S+ de \S+ dont il\sest question/,
    );
    const shown = await readAll(session, { path: "columns.pdf" });
    expect(shown).toContain("The following tax benefits were extended through 2007.");
    expect(shown).not.toContain("| --- |");
  },
);
