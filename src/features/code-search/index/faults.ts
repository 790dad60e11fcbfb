import { describeError } from "../../../core/failure.ts";
import { OtherFormat, isBusy, isDamage, namingFile } from "./database.ts";
import type { Answer } from "./parts.ts";
import { Unreadable } from "./survey.ts";

function withoutHits(status: Answer["status"], note: string): Answer {
  return { status, notes: [note], hits: [], related: [] };
}

/** The same notes are read in a session and in a shell. */
export const BUILD_COMMAND = "/index build (or plank index build)";

export const NOT_BUILT = withoutHits("not_built", `This project has no index. ${BUILD_COMMAND} makes one.`);

/** What went wrong with an index, and what mends it. */
export function describeFault(error: unknown, path: string): Answer {
  if (error instanceof OtherFormat) {
    return withoutHits("stale", `${error.message} ${BUILD_COMMAND} makes it anew.`);
  }
  if (error instanceof Unreadable) {
    return withoutHits("unavailable", error.message);
  }
  if (isBusy(error)) {
    return withoutHits("unavailable", "Another plank is writing to the index. Try again shortly.");
  }
  if (isDamage(error)) {
    return withoutHits(
      "error",
      `The index is damaged (${describeError(error)}). ${BUILD_COMMAND} makes it anew.`,
    );
  }
  return withoutHits("error", `The index cannot be used: ${describeError(namingFile(error, path))}`);
}
