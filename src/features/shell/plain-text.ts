/** A control sequence, a string such as a title or a link, or a two-character escape. */
const ESCAPE = /\x1b(?:\[[0-?]{0,64}[ -/]?[@-~]|[\]P_^X][^\x07\x1b\n]{0,2048}(?:\x07|\x1b\\)|[ -/]?[0-~])/g;
const UNFINISHED_ESCAPE = /\x1b(?:\[[0-?]{0,64}[ -/]?|[\]P_^X][^\x07\x1b\n]{0,2048}\x1b?|[ -/])?$/;
/** Control codes, and what the decoder puts for bytes that are not UTF-8. */
const NOT_TEXT = /[\0-\x06\x0e-\x1f\x7f-\x9f\ufffd]+/g;
const CONTROL = /[\x01-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f]/g;

/** This many characters that are not text, none further than `BINARY_GAP` from the last, are binary data. */
const BINARY_COUNT = 8;
const BINARY_GAP = 8;
const BINARY_LABEL = "[binary or non-UTF-8 data]";

/** A longer line is passed on in pieces, so that memory stays bounded. */
const MOST_PENDING = 65_536;
/** How far back a piece's end may move to avoid splitting a word, which could be a secret. */
const WORD_ROOM = 4096;

/** Turns a stream of bytes meant for a terminal into text, wherever its chunks happen to end. */
export class PlainText {
  #decoder = new TextDecoder();
  #unfinished = "";
  #endedInBinary = false;

  decode(bytes: Uint8Array): string {
    const text = this.#unfinished + this.#decoder.decode(bytes, { stream: true });
    const end = text.includes("\x1b") ? (UNFINISHED_ESCAPE.exec(text)?.index ?? text.length) : text.length;
    this.#unfinished = text.slice(end);
    return this.#clean(text.slice(0, end));
  }

  /** Whatever was held back. What follows is decoded afresh. */
  end(): string {
    const text = this.#unfinished + this.#decoder.decode();
    this.#unfinished = "";
    return this.#clean(text);
  }

  #clean(text: string): string {
    const labelled = labelBinary(text.replaceAll(ESCAPE, ""));
    const continues = this.#endedInBinary && labelled.startsWith(BINARY_LABEL);
    this.#endedInBinary = labelled === "" ? this.#endedInBinary : labelled.endsWith(BINARY_LABEL);
    const kept = continues ? labelled.slice(BINARY_LABEL.length) : labelled;
    return kept.replaceAll(CONTROL, "").replaceAll("\0", "␀");
  }
}

function labelBinary(text: string): string {
  let labelled = "";
  let copied = 0;
  for (const { start, end } of binaryRuns(text)) {
    labelled += text.slice(copied, start) + BINARY_LABEL;
    copied = end;
  }
  return labelled + text.slice(copied);
}

function* binaryRuns(text: string): Generator<{ start: number; end: number }> {
  let run = { start: 0, end: -Infinity, count: 0 };
  for (const { 0: found, index } of text.matchAll(NOT_TEXT)) {
    if (index - run.end > BINARY_GAP) {
      yield* run.count >= BINARY_COUNT ? [run] : [];
      run = { start: index, end: index, count: 0 };
    }
    run.end = index + found.length;
    // A lone NUL is a separator, as in `find -print0`.
    run.count += found === "\0" ? 0 : found.length;
  }
  yield* run.count >= BINARY_COUNT ? [run] : [];
}

/** Gathers text into whole lines, as a terminal would leave them after carriage returns. */
export class Lines {
  #pending = "";

  /** The line that has no end yet. */
  get pending(): string {
    return lastDrawn(this.#pending).replace(/\r$/, "");
  }

  /** The lines that `text` completes. */
  add(text: string): string {
    const all = lastDrawn(this.#pending + text);
    const lineEnd = all.lastIndexOf("\n") + 1;
    const end = all.length - lineEnd > MOST_PENDING ? pieceEnd(all) : lineEnd;
    this.#pending = all.slice(end);
    return all.slice(0, end);
  }

  end(): string {
    const { pending } = this;
    this.#pending = "";
    return pending;
  }
}

/** Keeps the last state of each redrawn line. A final return stays, since a line feed may follow it. */
function lastDrawn(text: string): string {
  if (!text.includes("\r")) {
    return text;
  }
  const lines = text.split("\n").map((line) => line.split("\r").findLast(Boolean) ?? "");
  return lines.join("\n") + (text.endsWith("\r") ? "\r" : "");
}

function pieceEnd(text: string): number {
  const ending = text.slice(-WORD_ROOM);
  const boundary = Math.max(...[" ", ",", ";"].map((separator) => ending.lastIndexOf(separator)));
  if (boundary >= 0) {
    return text.length - ending.length + boundary + 1;
  }
  return text.endsWith("\r") ? text.length - 1 : text.length;
}
