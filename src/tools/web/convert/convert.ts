import { Failure } from "../../../core/failure.ts";
import type { SearchService } from "../parts.ts";

export interface Conversion {
  bytes: Uint8Array;
  contentType: string;
  url: string;
  /** The service whose results these are. Without one, it is a page. */
  service?: SearchService["name"];
}

export type Converted = { text: string } | { failure: string };

/** Turns a download into text in a Worker of its own, since a parser that is stuck can only be ended from outside. */
export async function convert(conversion: Conversion, signal: AbortSignal): Promise<string> {
  signal.throwIfAborted();
  const { promise, resolve, reject } = Promise.withResolvers<Converted>();
  const worker = new Worker("./tools/web/convert/convert.worker.ts");
  const abort = () => reject(signal.reason);
  signal.addEventListener("abort", abort);
  worker.addEventListener("message", ({ data }) => resolve(data as Converted));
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
    worker.terminate();
  }
}
