import { Failure } from "../../../core/failure.ts";
import type { Deadline } from "../deadline.ts";
import type { SearchService } from "../parts.ts";

export interface Conversion {
  bytes: Uint8Array;
  contentType: string;
  url: string;
  /** The service whose results these are. Without one, it is a page. */
  service?: SearchService["name"];
}

/** A `draft` is a plainer text, to use if nothing better follows in time. */
export type Converted = { text: string } | { draft: string } | { failure: string };

/** Turns a download into text in a Worker of its own, since a parser that is stuck can only be ended from outside. */
export async function convert(conversion: Conversion, deadline: Deadline): Promise<string> {
  const { signal } = deadline;
  signal.throwIfAborted();
  const { promise, resolve, reject } = Promise.withResolvers<Exclude<Converted, { draft: string }>>();
  const worker = new Worker("./features/web/convert/convert.worker.ts");
  const abort = () => reject(signal.reason);
  signal.addEventListener("abort", abort);
  let patience: Timer | undefined;
  worker.addEventListener("message", ({ data }) => {
    const converted = data as Converted;
    if ("draft" in converted) {
      patience = setTimeout(() => resolve({ text: converted.draft }), deadline.millisecondsLeft() / 2);
    } else {
      resolve(converted);
    }
  });
  worker.addEventListener("error", ({ message }) =>
    resolve({ failure: `cannot convert the page: ${message}` }),
  );
  worker.postMessage(conversion);
  try {
    const converted = await promise;
    if ("failure" in converted) {
      throw new Failure(converted.failure);
    }
    return converted.text;
  } finally {
    signal.removeEventListener("abort", abort);
    clearTimeout(patience);
    worker.terminate();
  }
}
