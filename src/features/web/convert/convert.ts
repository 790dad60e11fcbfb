import { Failure, describeError } from "../../../core/failure.ts";
import { askWorker } from "../../../platform/worker.ts";
import type { Deadline } from "../download.ts";
import type { SearchService } from "../search.ts";

export interface Conversion {
  bytes: Uint8Array;
  contentType: string;
  url: string;
  /** The service whose results these are. Without one, it is a page. */
  service?: SearchService["name"];
}

/** Turns a download into text in a Worker of its own, which may first offer a plainer draft in case time runs out. */
export async function convert(conversion: Conversion, deadline: Deadline): Promise<string> {
  const { signal } = deadline;
  signal.throwIfAborted();
  const worker = new Worker("./features/web/convert/convert.worker.ts");
  const draft = Promise.withResolvers<string>();
  let patience: Timer | undefined;
  const onDraft = (text: string) => {
    patience = setTimeout(() => draft.resolve(text), deadline.millisecondsLeft() / 2);
  };
  try {
    return await Promise.race([
      askWorker<string, string>(worker, conversion, signal, onDraft),
      draft.promise,
    ]);
  } catch (error) {
    throw error instanceof Failure || signal.aborted
      ? error
      : new Failure(`cannot convert the page: ${describeError(error)}`);
  } finally {
    clearTimeout(patience);
    worker.terminate();
  }
}
