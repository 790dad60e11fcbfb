export const MOST_PAGE_CHARACTERS = 200_000;

/** What OCR needs. */
export interface OcrSetup {
  home: string;
  /** A `.traineddata` file, perhaps gzipped. Undefined for the embedded English. */
  languageFile: string | undefined;
}

export interface PdfSource {
  bytes: Uint8Array;
  /** The path or address that errors name. */
  name: string;
  password?: string | undefined;
  /** `read` takes no URL, so the advice about a download differs. */
  isDownload?: boolean;
}

export type Request = OcrSetup &
  (
    | ({ kind: "open" } & PdfSource)
    /** Starts at `index` of the open PDF, and may convert some further pages if they need no OCR. */
    | { kind: "pages"; index: number }
    | { kind: "image"; bytes: Uint8Array }
  );

export interface PageText {
  markdown: string;
  origin: "text" | "ocr" | "damaged" | "crowded";
}

export interface Answers {
  open: number;
  pages: PageText[];
  image: string;
}
