// Both ends of a Worker that answers one request at a time. Only ending it stops a parser that is stuck.
import { Failure, describeError } from "../core/failure.ts";
import { untilAborted } from "../core/waiting.ts";

declare const self: Worker;

type Reply<Answer, Update> = { answer: Answer } | { update: Update } | { error: string; isFailure: boolean };

/** A `Failure` in the Worker arrives as one. After any other error, the Worker's memory cannot be trusted. */
export async function askWorker<Answer, Update>(
  worker: Worker,
  request: unknown,
  signal: AbortSignal,
  onUpdate: (update: Update) => void,
): Promise<Answer> {
  const { promise, resolve, reject } = Promise.withResolvers<Answer>();
  const receive = (reply: Reply<Answer, Update>) => {
    if ("update" in reply) {
      onUpdate(reply.update);
    } else if ("answer" in reply) {
      resolve(reply.answer);
    } else {
      reject(reply.isFailure ? new Failure(reply.error) : new Error(reply.error));
    }
  };
  const listening = new AbortController();
  const options = { signal: listening.signal };
  worker.addEventListener("message", ({ data }) => receive(data as Reply<Answer, Update>), options);
  worker.addEventListener("error", ({ message }) => reject(new Error(message)), options);
  worker.postMessage(request);
  return untilAborted(promise, signal).finally(() => listening.abort());
}

/** Runs in the Worker. `answer` may send updates until it settles. */
export function answerRequests<Request, Update>(
  answer: (request: Request, update: (update: Update) => void) => Promise<unknown>,
): void {
  // Libraries print what they trip over, and plank's stdout and stderr are not theirs to write to.
  for (const level of ["log", "info", "debug", "warn", "error"] as const) {
    console[level] = () => undefined;
  }
  const send = (reply: Reply<unknown, Update>) => self.postMessage(reply);
  self.addEventListener("message", ({ data }) => {
    answer(data as Request, (update) => send({ update })).then(
      (value) => send({ answer: value }),
      (error: unknown) => send({ error: describeError(error), isFailure: error instanceof Failure }),
    );
  });
}
