import { UsageError } from "../../core/failure.ts";
import { formatBytes } from "../../core/text.ts";

/** Far more than any window holds. The limit stops an endless pipe from filling memory. */
const MOST_INPUT_BYTES = 16e6;

/** Standard input as text, in pieces that end at a pause or at the end. */
export class Stdin {
  readonly #reader = Bun.stdin.stream().getReader();
  readonly #decoder = new TextDecoder();
  #reading: Promise<string | undefined> | undefined;
  ended = false;

  /** The next text to arrive, or "" after `patienceMs` of silence or at the end. */
  async read(patienceMs = Infinity): Promise<string> {
    // A read that outlasts our patience is kept for the next call, so no input is lost.
    const reading = (this.#reading ??= this.#readText());
    const { promise: silence, resolve } = Promise.withResolvers<undefined>();
    const timer = patienceMs === Infinity ? undefined : setTimeout(resolve, patienceMs);
    const text = await Promise.race([reading, silence]);
    clearTimeout(timer);
    if (text !== undefined) {
      this.#reading = undefined;
    }
    return text ?? "";
  }

  /** Everything up to the end, or up to `silenceMs` without input. */
  async readUntilSilence(silenceMs: number, opening = ""): Promise<string> {
    let text = opening;
    let bytes = Buffer.byteLength(opening);
    for (let piece = await this.read(silenceMs); piece !== ""; piece = await this.read(silenceMs)) {
      text += piece;
      bytes += Buffer.byteLength(piece);
      checkInputSize(bytes);
    }
    return text;
  }

  async #readText(): Promise<string> {
    let text = "";
    while (text === "" && !this.ended) {
      const { value, done } = await this.#reader.read();
      this.ended = done;
      text = this.#decoder.decode(value, { stream: !done });
    }
    return text;
  }
}

export function checkInputSize(bytes: number): void {
  if (bytes > MOST_INPUT_BYTES) {
    throw new UsageError(
      `The input is over ${formatBytes(MOST_INPUT_BYTES)}. Save it to a file, and name the file in the prompt.`,
    );
  }
}
