import type { Emit } from "../../core/events.ts";
import type { Page, Position } from "../../core/page.ts";
import type { Library } from "./library.ts";

export interface DocumentOptions {
  home: string;
  /** Holds `NAME.traineddata` files for OCR. */
  languagesFolder?: string | undefined;
  language?: string | undefined;
  /** Converted text stays in memory, and `doc-cache/` is not written. */
  forgetful?: boolean;
  /** How long one page or image may take. */
  timeoutSeconds?: number;
}

export interface Work {
  signal: AbortSignal;
  emit: Emit;
}

export interface PdfSource {
  bytes: Uint8Array;
  /** The path or address that errors name. */
  name: string;
  password?: string | undefined;
}

export interface Excerpt {
  from: Position;
  mostLines?: number | undefined;
  tokens: number;
}

/** Bad input is a `Failure`, and an abort rejects with the signal's reason. */
export interface Documents {
  /** The text in a PNG, JPEG, WebP, GIF or BMP. It is empty if there is none. */
  recognizeImage(bytes: Uint8Array, work: Work): Promise<string>;
  /** Numbered lines of Markdown, converting only as far as they reach. Pass `next` as `from` to go on. */
  readPdf(source: PdfSource, excerpt: Excerpt, work: Work): Promise<Page>;
  /** The Markdown of one page after another, each with its page mark and converted when it is asked for. */
  pdfPages(source: PdfSource, work: Work): AsyncGenerator<string>;
}

export function createDocuments(options: DocumentOptions): Documents {
  let loading: Promise<Library> | undefined;
  const library = () => (loading ??= import("./library.ts").then(({ Library }) => new Library(options)));
  return {
    recognizeImage: async (bytes, work) => (await library()).recognizeImage(bytes, work),
    async readPdf(source, excerpt, work) {
      const { excerptOf } = await import("./excerpt.ts");
      return excerptOf((await library()).pages(source, work), source.name, excerpt);
    },
    async *pdfPages(source, work) {
      for await (const page of (await library()).pages(source, work)) {
        yield page.text;
      }
    },
  };
}

/** Readers accept a header anywhere in the first kilobyte, but there a text that mentions one is likelier. */
export function isPdf(bytes: Uint8Array, name = ""): boolean {
  const head = Buffer.from(bytes.subarray(0, 1024)).toString("latin1");
  return /\.pdf$/i.test(name) ? head.includes("%PDF-") : head.startsWith("%PDF-");
}
