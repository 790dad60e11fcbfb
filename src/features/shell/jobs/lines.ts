/** A longer line is passed on in pieces, so that memory stays bounded. */
const MOST_PENDING = 65_536;
/** How far back a piece's end may move to avoid splitting a word, which could be a secret. */
const WORD_ROOM = 4096;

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
