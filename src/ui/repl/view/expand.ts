import { oneLine, sanitize } from "../../../core/sanitize.ts";
import type { JobState } from "../../../core/tool.ts";
import { type Call, type Result, resultHeading, runningHeading } from "./calls.ts";
import { renderCard } from "./cards.ts";
import { style } from "./style.ts";

const MOST_RESULTS = 20;
/** More would push the conversation out of many terminals' scrollback. */
const MOST_LINES = 2000;
const MOST_BYTES = 256_000;

interface Entry {
  call: Call;
  result: Result;
}

/** What Ctrl-O prints from. */
export class RecentResults {
  readonly #entries: Entry[] = [];
  /** How many have been printed since the latest came. */
  #steps = 0;

  add(call: Call, { images: _images, page: _page, ...result }: Result): void {
    // A change to the checklist has been drawn already, and would stand between the user and the test run before it.
    if (result.checklist !== undefined) {
      return;
    }
    this.#entries.unshift({ call, result });
    this.#entries.splice(MOST_RESULTS);
    this.#steps = 0;
  }

  /** The rows of the output so far of `running`, or else of the next result back. After the oldest, it starts again. */
  async expand(running: Call | undefined, width: number): Promise<string[]> {
    if (running?.job !== undefined) {
      return [...runningHeading(running, width), ...(await readOutput(running.job))];
    }
    const entry = this.#entries[this.#steps++ % this.#entries.length];
    if (entry === undefined) {
      return [style.dim("There is no result to show yet.")];
    }
    const { call, result } = entry;
    const { job, display, text } = result;
    if (display !== undefined) {
      return renderCard(display, width, true);
    }
    const body = job ? await readOutput(job) : linesOf(text);
    return [...resultHeading(call, result, width), ...body];
  }
}

/** The model's text of a command is condensed and cut, and its file is not. */
async function readOutput({ outputFile, tail }: JobState): Promise<string[]> {
  const file = Bun.file(outputFile);
  const start = Math.max(0, file.size - MOST_BYTES);
  const text = await file
    .slice(start)
    .text()
    .catch(() => "");
  // The file may be gone, and never has a line that is still being written.
  if (text === "") {
    return tail === "" ? [style.dim("(no output)")] : linesOf(tail);
  }
  const lines = linesOf(text);
  const isCut = start > 0 || lines.length > MOST_LINES;
  const rest = isCut ? [style.dim(`… the start is in ${oneLine(outputFile)}`)] : [];
  return [...rest, ...lines.slice(-MOST_LINES)];
}

/** Neither indented nor wrapped, so that they can be copied as they are. */
function linesOf(text: string): string[] {
  return sanitize(text).trimEnd().split("\n");
}
