import { createHash } from "node:crypto";
import { readFileSync } from "node:fs";
import { deflateSync } from "node:zlib";
import { init } from "@embedpdf/pdfium";
import pdfBundle from "../../native/bundles/pdf.ts";
import { Pdfium, renderPage } from "../../src/features/documents/pdf/pdfium.ts";
import { pdf, stream } from "./pdfs.ts";

const PADDING = Buffer.from("28bf4e5e4e758a4164004e56fffa01082e2e00b6d0683e802f0ca9fe6453697a", "hex");

const bytesOf = (binary) => Buffer.from(binary, "latin1");
const md5 = (...parts) => createHash("md5").update(Buffer.concat(parts)).digest();
const hexOf = (words) => Buffer.from(words, "utf16le").swap16().toString("hex");

const wrapped = await init({ wasmBinary: readFileSync((await pdfBundle())[0]) });
wrapped.PDFiumExt_Init();
const pdfium = new Pdfium(wrapped.pdfium);

/** Pages that hold only a picture of `content`. */
export function scan(content, { pages = 1, box = [600, 800] } = {}) {
  const original = bytesOf(pdf([content], `/CropBox[0 0 ${box.join(" ")}]`));
  const document = pdfium.call.FPDF_LoadMemDocument(pdfium.copyIn(original), original.length, 0);
  const { width, height, data } = renderPage(pdfium, pdfium.call.FPDF_LoadPage(document, 0));
  const grey = new Uint8Array(new Uint32Array(data.buffer));
  const image = stream(
    deflateSync(grey).toString("latin1"),
    `/Subtype/Image/Width ${width}/Height ${height}/ColorSpace/DeviceGray/BitsPerComponent 8/Filter/FlateDecode`,
  );
  const contents = Array(pages).fill(`${box[0]} 0 0 ${box[1]} 0 0 cm /I Do`);
  const parts = { objects: [image], resources: "/XObject<</I 3 0 R>>" };
  return bytesOf(pdf(contents, `/CropBox[0 0 ${box.join(" ")}]`, parts));
}

/** `fields` are the entries of each widget, and stand one below the other from y = 700, 30 apart. */
export function form(content, fields) {
  const objects = fields.map(
    (entries, row) =>
      `<</Type/Annot/Subtype/Widget/T(field${row})/Rect[150 ${696 - row * 30} 300 ${712 - row * 30}]${entries}>>`,
  );
  const list = `[${fields.map((_, row) => `${3 + row} 0 R`).join(" ")}]`;
  return pdf([content], `/Annots${list}`, { objects, catalog: `/AcroForm<</Fields${list}>>` });
}

/** Revision 2 of the standard security handler: 40-bit RC4. */
export function encrypted(content, password) {
  const padded = Buffer.concat([bytesOf(password), PADDING]).subarray(0, 32);
  const owner = rc4(md5(padded).subarray(0, 5), padded);
  const key = md5(padded, owner, Buffer.of(0xfc, 0xff, 0xff, 0xff), bytesOf("id")).subarray(0, 5);
  const entries = `/V 1/R 2/P -4/O<${owner.toString("hex")}>/U<${rc4(key, PADDING).toString("hex")}>`;
  const seal = (plain, number) =>
    rc4(md5(key, Buffer.of(number, 0, 0, 0, 0)).subarray(0, 10), bytesOf(plain)).toString("latin1");
  const objects = [`<</Filter/Standard${entries}>>`];
  return bytesOf(pdf([content], "", { objects, trailer: "/Encrypt 3 0 R/ID[(id)(id)]", seal }));
}

function rc4(key, data) {
  const state = Uint8Array.from({ length: 256 }, (_, index) => index);
  let other = 0;
  const swap = (index, extra) => {
    other = (other + state[index] + extra) & 255;
    [state[index], state[other]] = [state[other], state[index]];
    return state[(state[index] + state[other]) & 255];
  };
  state.forEach((_, index) => swap(index, key[index % key.length]));
  other = 0;
  return Buffer.from(data.map((byte, index) => byte ^ swap((index + 1) & 255, 0)));
}

/** Each line is `[x, y, characters]`, drawn in that order at size 10: across for mode H, and down for V. */
export function unicode(mode, lines) {
  const codes = [...new Set(lines.flatMap(([, , words]) => words.split("")))].map(hexOf);
  const pairs = codes.map((code) => `<${code}> <${code}>`).join("\n");
  const map = `begincmap 1 begincodespacerange <0000> <ffff> endcodespacerange ${codes.length} beginbfchar\n${pairs}\nendbfchar endcmap`;
  const system = "/CIDSystemInfo<</Registry(Adobe)/Ordering(Identity)/Supplement 0>>";
  const glyphs = `<</Type/Font/Subtype/CIDFontType2/BaseFont/Plain${system}/DW ${mode === "V" ? 1000 : 500}>>`;
  const fonts = `/U<</Type/Font/Subtype/Type0/BaseFont/Plain/Encoding/Identity-${mode}/DescendantFonts[${glyphs}]/ToUnicode 3 0 R>>`;
  const content = lines.map(([x, y, words]) => `BT /U 10 Tf ${x} ${y} Td <${hexOf(words)}> Tj ET\n`);
  return pdf([content.join("")], "", { objects: [stream(map)], fonts });
}
