import type { Part } from "../cache/sequence.ts";
import type { Slot } from "../cache/slot.ts";
import type { Job } from "../protocol.ts";
import { endOfBatch } from "../vision/cells.ts";
import { TILE_TOKENS } from "./costs.ts";

/** Anything shorter is over before a person could read about it. */
const LEAST_TOKENS_TO_REPORT = 64;

/** The next batch of a slot's prompt, of `size` tokens at most unless it is an image. */
export function nextRead(slot: Slot, size: number): Part {
  const { sequence, prompt, nextStop } = slot;
  const { length } = sequence.tokens;
  const limit = Math.min(length + size, nextStop);
  // A last batch of less than a tile would take longer than a full one, so the batch before leaves it a tile.
  const leavesTile = limit < nextStop && size >= 2 * TILE_TOKENS;
  const end = endOfBatch(prompt, length, leavesTile ? Math.min(limit, nextStop - TILE_TOKENS) : limit);
  return { sequence, tokens: prompt.slice(length, end), outputs: end === prompt.length ? 1 : 0 };
}

/** `total` is how much of the prompt had to be read. */
export function reportReading({ unread }: Slot, total: number, rate: number | undefined, job: Job): void {
  if (total >= LEAST_TOKENS_TO_REPORT) {
    const secondsLeft = rate && unread / rate;
    job.emit({
      type: "progress",
      activity: "reading",
      done: total - unread,
      total,
      unit: "tokens",
      secondsLeft,
    });
  }
}
