import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";

export const SAMPLES = process.env.PLANK_TEST_PDFS ?? join(import.meta.dir, "../../../shared/pdfs");
export const hasSamples = existsSync(join(SAMPLES, "expected.json"));

/** A public sample from the folder beside `SAMPLES`, or undefined, with a word of why its test is skipped. */
export function otherSample(name) {
  const path = join(SAMPLES, "../data", name);
  if (!existsSync(path)) {
    console.warn(`A test is skipped, since ${path} is absent.`);
    return undefined;
  }
  return readFileSync(path);
}

export function text(x, y, words, size = 10) {
  return `BT /F ${size} Tf ${x} ${y} Td (${words}) Tj ET\n`;
}

export function stream(content, entries = "") {
  return `<</Length ${content.length}${entries}>>\nstream\n${content}\nendstream`;
}

/**
 * A PDF with one content stream a page, a character for each byte. `extra` goes into each page's dictionary.
 * `objects` are numbered from 3, and the pages follow them.
 */
export function pdf(contents, extra = "", parts = {}) {
  const { objects: own = [], fonts = "", resources = "", catalog = "", trailer = "", seal } = parts;
  const shared = `/Resources<</Font<</F<</Type/Font/Subtype/Type1/BaseFont/Helvetica>>${fonts}>>${resources}>>`;
  const pageAt = (index) => 3 + own.length + index * 2;
  const objects = [
    `<</Type/Catalog/Pages 2 0 R${catalog}>>`,
    `<</Type/Pages/Count ${contents.length}/Kids[${contents.map((_, index) => `${pageAt(index)} 0 R`).join(" ")}]>>`,
    ...own,
    ...contents.flatMap((content, index) => [
      `<</Type/Page/Parent 2 0 R/MediaBox[0 0 600 800]${shared}/Contents ${pageAt(index) + 1} 0 R${extra}>>`,
      stream(seal ? seal(content, pageAt(index) + 1) : content),
    ]),
  ];
  let body = "%PDF-1.4\n";
  let table = `xref\n0 ${objects.length + 1}\n0000000000 65535 f \n`;
  for (const [index, object] of objects.entries()) {
    table += `${String(body.length).padStart(10, "0")} 00000 n \n`;
    body += `${index + 1} 0 obj\n${object}\nendobj\n`;
  }
  return `${body}${table}trailer<</Size ${objects.length + 1}/Root 1 0 R${trailer}>>\nstartxref\n${body.length}\n%%EOF\n`;
}

/** All that `read` and `more` show of a file, without line numbers and footers. */
export async function readAll(session, input) {
  let result = await session.use("read", input);
  let shown = result.text;
  while (result.ok && /Call more.*\]$/.test(result.text)) {
    result = await session.use("more");
    shown += `\n${result.text}`;
  }
  return result.ok ? [...shown.matchAll(/^\d+\t(.*)$/gm)].map(([, line]) => line).join("\n") : result.text;
}
