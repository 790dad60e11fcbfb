import { readFileSync } from "node:fs";
import { join } from "node:path";
import { SAMPLES, hasSamples } from "../documents/pdfs.ts";
import { fileSession } from "../files/session.ts";
import { alternate, median } from "./support/measure.ts";

const BOOK = join(SAMPLES, "GeoTopo-komprimiert.pdf");

async function timed(task) {
  const started = performance.now();
  await task();
  return performance.now() - started;
}

/** A line past the end makes plank convert every page, in one call. */
async function readTwice() {
  await using session = fileSession({ "book.pdf": readFileSync(BOOK) });
  const read = async () => {
    await session.turn();
    return timed(async () => {
      const { text } = await session.use("read", { path: "book.pdf", start_line: 1e6 });
      if (!text.includes("has only")) {
        throw new Error(text);
      }
    });
  };
  const first = await read();
  await session.restart();
  return [first, await read()];
}

/** A book of 117 pages beside pdftotext. */
export default async function pdf() {
  if (!hasSamples || !Bun.which("pdftotext")) {
    console.log(`  skipped: it needs pdftotext and ${BOOK}`);
    return [];
  }
  const [ours, theirs] = await alternate(3, [
    readTwice,
    () => timed(() => Bun.spawnSync(["pdftotext", BOOK, "-"])),
  ]);
  const [first, second] = [0, 1].map((index) => median(ours.map((pair) => pair[index])));
  return [
    { name: "first read", value: first, unit: "ms" },
    { name: "second read, in a new process", value: second, unit: "ms" },
    { name: "pdftotext", value: median(theirs), unit: "ms" },
    { name: "ratio", value: first / median(theirs), unit: "x", atMost: 2 },
  ];
}
