import { existsSync } from "node:fs";
import { join } from "node:path";

export const SAMPLES = process.env.PLANK_TEST_PDFS ?? join(import.meta.dir, "../../../shared/pdfs");
export const hasSamples = existsSync(join(SAMPLES, "expected.json"));

export function text(x, y, words, size = 10) {
  return `BT /F ${size} Tf ${x} ${y} Td (${words}) Tj ET\n`;
}

/** A PDF with one content stream a page. `extra` goes into each page's dictionary. */
export function pdf(contents, extra = "") {
  const font = "/Resources<</Font<</F<</Type/Font/Subtype/Type1/BaseFont/Helvetica>>>>>>";
  const objects = [
    "<</Type/Catalog/Pages 2 0 R>>",
    `<</Type/Pages/Count ${contents.length}/Kids[${contents.map((_, index) => `${3 + index * 2} 0 R`).join(" ")}]>>`,
    ...contents.flatMap((content, index) => [
      `<</Type/Page/Parent 2 0 R/MediaBox[0 0 600 800]${font}/Contents ${4 + index * 2} 0 R${extra}>>`,
      `<</Length ${content.length}>>\nstream\n${content}\nendstream`,
    ]),
  ];
  let body = "%PDF-1.4\n";
  let table = `xref\n0 ${objects.length + 1}\n0000000000 65535 f \n`;
  for (const [index, object] of objects.entries()) {
    table += `${String(body.length).padStart(10, "0")} 00000 n \n`;
    body += `${index + 1} 0 obj\n${object}\nendobj\n`;
  }
  return `${body}${table}trailer<</Size ${objects.length + 1}/Root 1 0 R>>\nstartxref\n${body.length}\n%%EOF\n`;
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
