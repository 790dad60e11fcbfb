import { expect, test } from "bun:test";
import { existsSync, readdirSync, truncateSync, utimesSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { fileSession } from "../files/session.ts";
import { eventually, runJson, startJson, workspace } from "../support/plank.ts";
import { call, scriptedServer } from "../support/scripted-server.ts";
import { startTerminal } from "../support/terminal.ts";
import { png } from "../vision/pictures.ts";
import { pdf, readAll, text } from "./pdfs.ts";
import { scan } from "./specimens.ts";

const SENTENCE = "Small boats must wait beside the northern wall until the harbour opens. ";
const rows = (count, line) => Array.from({ length: count }, (_, row) => line(row)).join("");
/** Some 4,000 words, which take OCR many times longer than a test waits. */
const dense = scan(rows(95, (row) => text(10, 785 - row * 8, SENTENCE.repeat(3), 6)));
const note = pdf([text(50, 700, "A short note")]);

test("an interrupt stops OCR, and the next read works", async () => {
  using space = workspace({ "dense.pdf": dense, "note.pdf": note });
  const replies = [call("read", { path: "dense.pdf" }), call("read", { path: "note.pdf" }), "Done."];
  using server = scriptedServer(() => replies.shift());
  await using plank = startJson(space, server.args);
  await plank.send({ type: "prompt", text: "Read it" });
  const unpacked = join(space.home, "native");
  await eventually(
    () => existsSync(unpacked) && readdirSync(unpacked).some((name) => name.startsWith("ocr-")),
  );
  await plank.send({ type: "interrupt" });
  const stopped = await plank.untilEnd();
  expect(stopped.ends).toEqual(["interrupted"]);
  expect(JSON.stringify(stopped.results)).not.toContain("boats");
  expect((await plank.ask("The other")).results[0].text).toContain("A short note");
  await plank.finish();
  expect(await plank.stderr).toBe("");
});

test("the progress of OCR is not shown as bytes", async () => {
  using space = workspace({ "dense.pdf": dense });
  using server = scriptedServer([call("read", { path: "dense.pdf" })]);
  await using terminal = startTerminal(space, server.args);
  await terminal.send("Read it");
  expect(await terminal.see("Recognising text on page 1 of 1")).not.toMatch(/\d B of/);
});

test("a page that takes too long is an error that names the setting", async () => {
  await using session = fileSession({ "dense.pdf": dense }, { settings: { documents: { timeoutSec: 1 } } });
  expect(await readAll(session, { path: "dense.pdf" })).toContain("over 1 second (documents.timeoutSec)");
  expect(await session.finish()).toBe(0);
});

test("too many bytes, pages or characters are refused, and the limit is named", async () => {
  const crowded = rows(210, (row) => text(0, 790 - row * 3, `${row} ${SENTENCE.repeat(14)}`, 1));
  await using session = fileSession({
    "large.pdf": note,
    "long.pdf": pdf(Array(5001).fill("")),
    "crowded.pdf": pdf([text(50, 700, "Before"), crowded, text(50, 700, "After")]),
  });
  truncateSync(join(session.space.cwd, "large.pdf"), 100_000_001);
  expect(await readAll(session, { path: "large.pdf" })).toMatch(/large\.pdf.*limit of 100/);
  expect(await readAll(session, { path: "long.pdf" })).toMatch(/5,?001 pages, over the limit of 5,?000/);
  expect(await readAll(session, { path: "crowded.pdf" })).toMatch(
    /Before[^]*limit of 200,?000 characters[^]*After/,
  );
});

test("a huge page is drawn small, and a huge image is refused", async () => {
  const poster = pdf(["0.5 g 9000 9000 90000 900 re f"]).replace("[0 0 600 800]", "[0 0 200000 20000]");
  using space = workspace({ "a.pdf": poster, "a.png": png(1, 1, () => [0, 0, 0, 255], [10_001, 10_000]) });
  const replies = [call("read", { path: "a.pdf" }), call("view_image", { path: "a.png" }), "Done."];
  using server = scriptedServer(() => replies.shift());
  const { results } = await runJson(space, server.args, ["Look"]);
  expect(results[0].text).toContain("[Page 1 of 1: no text]");
  expect(results[1].text).toMatch(/100 million pixels/);
});

test("past 200 MB the cache drops what was used longest ago, and only its own files", async () => {
  await using session = fileSession({ "a.pdf": note, "b.pdf": pdf([text(50, 700, "Another")]) });
  const folder = join(session.space.home, "doc-cache/pages");
  await readAll(session, { path: "a.pdf" });
  const [used] = readdirSync(folder);
  const [older, newer] = ["a", "b"].map((digit) => `v1-${digit.repeat(64)}.json`);
  utimesSync(join(folder, used), 1, 1);
  for (const [age, name] of ["foreign.json", older, newer].entries()) {
    writeFileSync(join(folder, name), "");
    truncateSync(join(folder, name), 120_000_000);
    utimesSync(join(folder, name), 100 + age, 100 + age);
  }
  await session.restart();
  await readAll(session, { path: "a.pdf" });
  await readAll(session, { path: "b.pdf" });
  expect(readdirSync(folder)).toHaveLength(4);
  expect(readdirSync(folder)).toEqual(expect.arrayContaining(["foreign.json", newer, used]));
});

test("a document setting that /config changes waits for the next start", async () => {
  using space = workspace({ "note.pdf": note });
  const replies = [call("read", { path: "note.pdf" }), "Done."];
  using server = scriptedServer(() => replies.shift());
  await runJson(space, server.args, ["/config documents.language deu", "Read it"]);
  expect(JSON.stringify(server.requests.at(-1))).toContain("A short note");
});
