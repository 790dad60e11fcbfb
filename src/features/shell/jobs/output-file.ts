import { closeSync, openSync, writeFileSync } from "node:fs";
import { describeError } from "../../../core/failure.ts";
import { formatBytes } from "../../../core/text.ts";
import { lastCharacters } from "./excerpt.ts";

const ENDING_CHARACTERS = 65_536;

/** A job's output on disk: all of it up to a cap, and its end once the job is over. */
export class OutputFile {
  readonly path: string;
  /** Why the file is incomplete, if a write failed. The job goes on without it. */
  problem: string | undefined;
  readonly #cap: number;
  #descriptor: number | undefined;
  #written = 0;
  #ending = "";
  #hasGap = false;

  constructor(path: string, cap: number) {
    this.path = path;
    this.#cap = cap;
    try {
      this.#descriptor = openSync(path, "wx", 0o600);
    } catch (error) {
      this.problem = describeError(error);
    }
  }

  add(text: string): void {
    const room = this.#cap - this.#written;
    const bytes = Buffer.byteLength(text);
    const fitting =
      bytes <= room ? text.length : new TextEncoder().encodeInto(text, new Uint8Array(room)).read;
    this.#written += Math.min(bytes, room);
    this.#write(text.slice(0, fitting));
    this.#ending += text.slice(fitting);
    // Not at every piece, since each cut copies the ending.
    this.#cutEndingPast(2 * ENDING_CHARACTERS);
  }

  close(): void {
    this.#cutEndingPast(ENDING_CHARACTERS);
    const gap = `\n[… output left out: this file keeps the first ${formatBytes(this.#cap)} and the end …]\n`;
    this.#write(this.#hasGap ? gap + this.#ending : this.#ending);
    this.#ending = "";
    if (this.#descriptor !== undefined) {
      closeSync(this.#descriptor);
      this.#descriptor = undefined;
    }
  }

  #cutEndingPast(length: number): void {
    if (this.#ending.length > length) {
      this.#ending = lastCharacters(this.#ending, ENDING_CHARACTERS);
      this.#hasGap = true;
    }
  }

  #write(text: string): void {
    try {
      if (this.#descriptor !== undefined && this.problem === undefined && text !== "") {
        writeFileSync(this.#descriptor, text);
      }
    } catch (error) {
      this.problem = describeError(error);
    }
  }
}
