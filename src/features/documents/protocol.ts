export const MOST_PAGE_CHARACTERS = 200_000;

export interface Language {
  /** A `.traineddata` file, perhaps gzipped. Undefined for the embedded English. */
  file: string | undefined;
}

export type Request = { home: string; language: Language } & (
  | { kind: "open"; bytes: Uint8Array; name: string; password: string | undefined }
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

export type Reply =
  | { type: "answer"; answer: Answers[keyof Answers] }
  | { type: "progress"; percent: number }
  /** `expected` is false when a library crashed, after which its memory cannot be trusted. */
  | { type: "failure"; message: string; expected: boolean };
