import { readFileSync, readdirSync } from "node:fs";
import { dirname, join } from "node:path";
import { z } from "zod";
import type { Configured } from "../../config/configured.ts";
import type { Emit } from "../../core/events.ts";
import { Failure } from "../../core/failure.ts";
import { countLines } from "../../core/lines.ts";
import { type Page, type Position, pageOf } from "../../core/page.ts";
import { estimateTokens, formatBytes, plural } from "../../core/text.ts";
import type { Turn } from "../../core/turn.ts";
import { evict, markUsed } from "../../platform/disk-cache.ts";
import { explainFileError } from "../../platform/files/entry.ts";
import { writeAtomically } from "../../platform/paths.ts";
import { isPdf } from "./feature.ts";
import { MOST_PAGE_CHARACTERS, type OcrSetup, type PageText, type PdfSource } from "./protocol.ts";
import { ConversionThread } from "./thread.ts";

const MOST_BYTES = 100_000_000;
const MOST_REMEMBERED = 8;
const UNREAD: Partial<Record<PageText["origin"], string>> = {
  damaged: ": damaged, cannot be read",
  crowded: `: not read, over the limit of ${plural(MOST_PAGE_CHARACTERS, "character")}`,
};

interface ConvertedPage {
  /** Starts with the page mark, and ends with a line break. */
  text: string;
  pageCount: number;
  /** Whether it went through OCR just now. */
  slow: boolean;
}

type Setup = Pick<Configured, "home" | "commandLine" | "settings">;
type Work = Pick<Turn, "signal" | "emit">;

interface Job extends Work {
  source: PdfSource;
  key: string;
  ocr: OcrSetup;
}

const SUFFIX = /\.traineddata(\.gz)?$/;
const EMBEDDED = "eng";

/** Each takes seconds, so a scan is handed over in short parts. */
const MOST_SLOW_PAGES = 2;

interface Excerpt {
  from: Position;
  mostLines?: number | undefined;
  tokens: number;
}

/** Bad input is a `Failure`, and an abort rejects with the signal's reason. */
export class Converter {
  readonly #configured: Setup;
  readonly #thread: ConversionThread;
  readonly #remembered = new Map<string, Conversion>();

  constructor(configured: Setup) {
    this.#configured = configured;
    this.#thread = new ConversionThread(configured.settings["documents.timeoutSec"]);
  }

  /** The text in a PNG, JPEG, WebP, GIF or BMP. It is empty if there is none. */
  async recognizeImage(bytes: Uint8Array, { signal, emit }: Work): Promise<string> {
    requireSmall(bytes, "The image");
    const ocr = ocrSetup(this.#configured);
    const onProgress = reportPercent(emit, "Recognising text in the image");
    return this.#thread.inTurn(signal, () =>
      this.#thread.ask({ kind: "image", bytes, ...ocr }, { subject: "The image", signal, onProgress }),
    );
  }

  /** Numbered lines of Markdown, converting only as far as they reach. Pass `next` as `from` to go on. */
  readPdf(source: PdfSource, excerpt: Excerpt, work: Work): Promise<Page> {
    return excerptOf(this.#pages(source, work), source, excerpt);
  }

  /** Finds each page in memory, on disk or, failing those, by converting it. */
  async *#pages(source: PdfSource, work: Work): AsyncGenerator<ConvertedPage> {
    requirePdf(source);
    const { job, conversion } = await this.#start(source, work);
    const { pages, pageCount } = conversion;
    const known = pages.length;
    try {
      for (let index = 0; index < pageCount; index++) {
        if (index >= pages.length) {
          const converted = await this.#convert(job, index, pageCount);
          pages.splice(index, converted.length, ...converted);
        }
        const page = pages[index] ?? { markdown: "", origin: "damaged" };
        const slow = index >= known && page.origin === "ocr";
        yield { text: marked(page, index + 1, pageCount), pageCount, slow };
      }
    } finally {
      // What a password opened stays off the disk.
      if (pages.length > known && !job.source.password && !this.#configured.commandLine.has("no-session")) {
        saveConversion(this.#configured.home, job.key, conversion);
      }
    }
  }

  /** A password is used only where it is needed, since a small model may make one up for any file. */
  async #start(given: PdfSource, work: Work): Promise<{ job: Job; conversion: Conversion }> {
    const ocr = ocrSetup(this.#configured);
    const attempt = async (source: PdfSource) => {
      const job = { ...work, source, ocr, key: keyOf(source, ocr) };
      return { job, conversion: await this.#find(job) };
    };
    const plain = attempt({ ...given, password: undefined });
    return given.password ? plain.catch(() => attempt(given)) : plain;
  }

  async #find(job: Job): Promise<Conversion> {
    const found = this.#remembered.get(job.key) ??
      loadConversion(this.#configured.home, job.key) ?? {
        pageCount: await this.#thread.inTurn(job.signal, () => this.#open(job)),
        pages: [],
      };
    this.#remembered.delete(job.key);
    this.#remembered.set(job.key, found);
    for (const key of [...this.#remembered.keys()].slice(0, -MOST_REMEMBERED)) {
      this.#remembered.delete(key);
    }
    return found;
  }

  async #open({ source, key, ocr, signal, emit }: Job): Promise<number> {
    emit({ type: "progress", activity: `Opening ${source.name}` });
    this.#thread.holding = undefined;
    const pageCount = await this.#thread.ask(
      { kind: "open", ...ocr, ...source },
      { subject: source.name, signal },
    );
    this.#thread.holding = key;
    return pageCount;
  }

  #convert(job: Job, index: number, pageCount: number): Promise<PageText[]> {
    const { source, ocr, signal, emit } = job;
    const onProgress = reportPercent(emit, `Recognising text on page ${index + 1} of ${pageCount}`);
    return this.#thread.inTurn(signal, async () => {
      if (this.#thread.holding !== job.key) {
        await this.#open(job);
      }
      emit({
        type: "progress",
        activity: `Converting ${source.name}`,
        done: index,
        total: pageCount,
        unit: "pages",
      });
      return this.#thread.ask(
        { kind: "pages", ...ocr, index },
        { subject: `Page ${index + 1} of ${source.name}`, signal, onProgress },
      );
    });
  }
}

function reportPercent(emit: Emit, activity: string): (done: number) => void {
  return (done) => emit({ type: "progress", activity, done, total: 100, unit: "percent" });
}

function keyOf({ bytes, password }: PdfSource, { languageFile: file }: OcrSetup): string {
  const model = file === undefined ? "" : [file, Bun.file(file).lastModified];
  return new Bun.CryptoHasher("sha256")
    .update(JSON.stringify([model, password ?? ""]))
    .update(bytes)
    .digest("hex");
}

function marked({ markdown, origin }: PageText, number: number, pageCount: number): string {
  const usual = markdown === "" ? ": no text" : origin === "ocr" ? ", by OCR" : "";
  const mark = `[Page ${number} of ${pageCount}${UNREAD[origin] ?? usual}]\n`;
  return markdown === "" ? mark : `${mark}${markdown}\n`;
}

function requireSmall(bytes: Uint8Array, name: string): void {
  if (bytes.length > MOST_BYTES) {
    throw new Failure(
      `${name} is ${formatBytes(bytes.length)}, over the limit of ${formatBytes(MOST_BYTES)}.`,
    );
  }
}

function requirePdf({ bytes, name }: PdfSource): void {
  requireSmall(bytes, name);
  if (isPdf(bytes, ".pdf")) {
    return;
  }
  if (bytes.length === 0) {
    throw new Failure(`${name} is not a PDF: it is empty.`);
  }
  const isHtml = /<(!doctype html|html|head|body)\b/i.test(Buffer.from(bytes.subarray(0, 1024)).toString());
  const cause = isHtml ? "it holds HTML, as a failed download often does" : "it has no PDF header";
  throw new Failure(`${name} is not a PDF: ${cause}.`);
}

/** With the language that is named, or else the only one in the folder, or else English. */
function ocrSetup({ home, settings }: Setup): OcrSetup {
  const folder = settings["documents.languagesFolder"];
  const files = folder === undefined ? [] : languageFiles(folder);
  const names = files.map((file) => file.replace(SUFFIX, ""));
  const name = settings["documents.language"] ?? (names.length === 1 ? names[0] : undefined) ?? EMBEDDED;
  const file = files[names.indexOf(name)];
  if (folder !== undefined && file !== undefined) {
    return { home, languageFile: join(folder, file) };
  }
  if (name === EMBEDDED) {
    return { home, languageFile: undefined };
  }
  const known = [...new Set([EMBEDDED, ...names])].join(", ");
  throw new Failure(
    `documents.language is "${name}", but documents.languagesFolder has no ${name}.traineddata. Available: ${known}.`,
  );
}

function languageFiles(folder: string): string[] {
  try {
    return readdirSync(folder)
      .filter((file) => SUFFIX.test(file))
      .sort();
  } catch (error) {
    throw explainFileError(error, `documents.languagesFolder (${folder})`);
  }
}

/** Takes only as many pages as the excerpt needs. Until the last, the number of lines is unknown. */
async function excerptOf(
  pages: AsyncIterable<ConvertedPage>,
  { name, isDownload }: PdfSource,
  { from, mostLines, tokens }: Excerpt,
): Promise<Page> {
  const taken = { text: "", lines: 0, tokens: 0, slow: 0, pageCount: 0 };
  const lastLines: number[] = [];
  for await (const page of pages) {
    const isWhollyShown = taken.lines + 1 >= from.line;
    taken.text += page.text;
    taken.lines += countLines(page.text);
    taken.tokens += isWhollyShown ? estimateTokens(page.text) : 0;
    taken.slow += Number(page.slow);
    taken.pageCount = page.pageCount;
    lastLines.push(taken.lines);
    const lines = taken.lines - from.line + 1;
    if (
      lines > 0 &&
      (lines >= (mostLines ?? Infinity) || taken.tokens >= tokens || taken.slow >= MOST_SLOW_PAGES)
    ) {
      break;
    }
  }
  if (from.line > taken.lines) {
    throw new Failure(`${name} has only ${plural(taken.lines, "line")}. Use a smaller start_line.`);
  }
  const page = pageOf(taken.text, from, mostLines, tokens);
  page.lines.total = lastLines.length < taken.pageCount ? undefined : taken.lines;
  const next = page.next ?? (lastLines.length < taken.pageCount ? { line: taken.lines + 1 } : undefined);
  if (next === undefined || next.column !== undefined) {
    return page;
  }
  const reached = `to page ${lastLines.findIndex((line) => line >= next.line - 1) + 1} of ${taken.pageCount}`;
  const otherWay = isDownload ? "" : `, or read with start_line=${next.line}`;
  const footer = `[Lines ${from.line}-${next.line - 1}, ${reached}. Call more${otherWay}]`;
  return { text: `${page.body}\n${footer}`, body: page.body, next, lines: page.lines };
}

// Converted pages on disk. Whatever goes wrong here only costs converting again.

/** Raise it whenever the same PDF would convert to other text. */
const CONVERTER_VERSION = 3;
const MOST_CACHED_BYTES = 200_000_000;
const OUR_FILE = /^v\d+-[0-9a-f]{64}\.json(\.\d+\.partial)?$/;

const conversion = z.object({
  pageCount: z.int().min(1),
  /** The pages converted so far, from the first. */
  pages: z.array(z.object({ markdown: z.string(), origin: z.enum(["text", "ocr", "damaged", "crowded"]) })),
});

type Conversion = z.infer<typeof conversion>;

function loadConversion(home: string, key: string): Conversion | undefined {
  const path = pathOf(home, key);
  try {
    const loaded = conversion.parse(JSON.parse(readFileSync(path, "utf8")));
    markUsed(path);
    return loaded;
  } catch {
    return undefined;
  }
}

function saveConversion(home: string, key: string, converted: Conversion): void {
  const path = pathOf(home, key);
  try {
    writeAtomically(path, JSON.stringify(converted));
    evict(dirname(path), { ours: OUR_FILE, mostBytes: MOST_CACHED_BYTES });
  } catch {
    // A full or read-only disk must not fail the read.
  }
}

/** Another program keeps its own files in doc-cache. */
function pathOf(home: string, key: string): string {
  return join(home, "doc-cache", "pages", `v${CONVERTER_VERSION}-${key}.json`);
}
