import { closeSync, openSync, writeFileSync } from "node:fs";
import { describeError } from "../../core/failure.ts";
import { formatBytes } from "../../core/text.ts";
import type { JobState } from "../../core/tool.ts";
import { SecretMasker } from "../../platform/secrets.ts";
import { Excerpt, lastCharacters } from "./excerpt.ts";
import { Lines, PlainText } from "./plain-text.ts";

/** How much of a cut view is its start. The first holds the headers and first errors; later ones, the news. */
const FIRST_HEAD_SHARE = 0.6;
const LATER_HEAD_SHARE = 0.1;
const ENDING_CHARACTERS = 1000;
/** Left to itself, the collector lets a flood's garbage grow to tens of megabytes. */
const COLLECT_AFTER_BYTES = 500_000;
const LINE_FEED = 0x0a;
const LONGEST_FRAGMENT = 4096;
const GPU_REFUSAL = /^GPU not available.{0,200}/m;

const FILE_ENDING_CHARACTERS = 65_536;

/** Takes a job's bytes to the screen as text, and to its file and the model as masked lines. */
export class JobOutput {
  readonly file: OutputFile;
  /** The first line that says that the GPU is taken. */
  gpuRefusal: string | undefined;
  readonly #onText: ((text: string) => void) | undefined;
  readonly #plain = new PlainText();
  readonly #lines = new Lines();
  readonly #masker = new SecretMasker(process.env);
  #unseen = new Excerpt();
  #ending = "";
  #characters = 0;
  #uncollected = 0;
  #heardAt = performance.now();
  #viewed = false;
  #resuming = false;

  constructor(file: OutputFile, onText: ((text: string) => void) | undefined) {
    this.file = file;
    this.#onText = onText;
  }

  add(bytes: Uint8Array): Promise<void> {
    // After a skip the bytes begin anywhere, perhaps in a secret that can no longer be recognised.
    const start = this.#resuming ? bytes.subarray(0, LONGEST_FRAGMENT).indexOf(LINE_FEED) + 1 : 0;
    this.#resuming = false;
    this.#uncollected += bytes.length;
    if (this.#uncollected >= COLLECT_AFTER_BYTES) {
      this.#uncollected = 0;
      Bun.gc(true);
    }
    return this.#addText(this.#plain.decode(bytes.subarray(start)));
  }

  skip(count: number): Promise<void> {
    this.#plain.end();
    this.#resuming = true;
    return this.#addText(`\n[… ${formatBytes(count)} of output skipped …]\n`);
  }

  async close(): Promise<void> {
    await this.#addText(this.#plain.end());
    await this.#store(this.#lines.end());
    this.file.close();
  }

  /** What has come since the last view, within `tokens`. With nothing new, a finished job shows its end again. */
  async view(tokens: number, finished: boolean): Promise<string> {
    const unseen = this.#unseen;
    const headShare = this.#viewed ? LATER_HEAD_SHARE : FIRST_HEAD_SHARE;
    this.#unseen = new Excerpt();
    this.#viewed ||= !unseen.empty;
    if (finished && unseen.empty) {
      unseen.add(this.#ending);
    }
    return unseen.render(await this.#masker.maskFragment(this.#lines.pending), tokens, headShare);
  }

  /** The end of the output so far, for the screen. It leaves the next `view` as it is. */
  async glance(): Promise<Pick<JobState, "tail" | "cut" | "quietSeconds">> {
    const pending = await this.#masker.maskFragment(this.#lines.pending);
    const tail = lastCharacters(this.#ending + pending, ENDING_CHARACTERS);
    const cut = tail.length < this.#characters + pending.length;
    return { tail, cut, quietSeconds: (performance.now() - this.#heardAt) / 1000 };
  }

  async #addText(text: string): Promise<void> {
    if (text !== "") {
      this.#heardAt = performance.now();
      this.#onText?.(text);
      await this.#store(this.#lines.add(text));
    }
  }

  async #store(lines: string): Promise<void> {
    if (lines === "") {
      return;
    }
    const masked = await this.#masker.mask(lines);
    this.gpuRefusal ??= GPU_REFUSAL.exec(masked)?.[0];
    this.#ending = lastCharacters(
      masked.length > ENDING_CHARACTERS ? masked : this.#ending + masked,
      ENDING_CHARACTERS,
    );
    this.#characters += masked.length;
    this.#unseen.add(masked);
    this.file.add(masked);
  }
}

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
    this.#cutEndingPast(2 * FILE_ENDING_CHARACTERS);
  }

  close(): void {
    this.#cutEndingPast(FILE_ENDING_CHARACTERS);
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
      this.#ending = lastCharacters(this.#ending, FILE_ENDING_CHARACTERS);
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
