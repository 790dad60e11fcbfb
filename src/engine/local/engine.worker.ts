import { Failure } from "../../core/failure.ts";
import type { Task } from "./decode/task.ts";
import { EmbeddingModel } from "./embed/native.ts";
import { Library } from "./native/library.ts";
import {
  type Client,
  type Command,
  type FromEngine,
  type Job,
  type ToWorker,
  failureOf,
} from "./protocol.ts";
import { type Runtime, startRuntime } from "./runtime.ts";
import { runModel } from "./self-test/model-run.ts";
import { runTrial } from "./self-test/trials.ts";

declare const self: Worker;

type Request = Extract<Command, { operation: "generate" | "weigh" | "warm" }>;

let runtime: Runtime | undefined;
let embedder: EmbeddingModel | undefined;
let idleSave: Timer | undefined;
let idleSaveMs = 0;
let isRoundDue = false;

self.addEventListener("message", ({ data }) => {
  const { command, client, cancel } = data as ToWorker;
  const { id } = command;
  const job: Job = {
    emit: (event) => post({ id, type: "event", event }),
    isCancelled: () => Atomics.load(cancel, 0) !== 0,
    cancel,
  };
  const answer = {
    resolve: (output: unknown) => post({ id, type: "done", output }),
    reject: (error: unknown) => post(failureOf(id, error)),
  };
  try {
    if (isRequest(command)) {
      const task = taskFor(command, client, job);
      if (task === undefined) {
        answer.resolve(undefined);
      } else {
        runtime?.scheduler.submit(task, answer);
      }
    } else {
      answer.resolve(perform(command, client, job));
    }
  } catch (error) {
    answer.reject(error);
  }
  scheduleRound();
});

/** New commands are received between two rounds. */
function scheduleRound(): void {
  clearTimeout(idleSave);
  if (!isRoundDue) {
    isRoundDue = true;
    setImmediate(runRound);
  }
}

function runRound(): void {
  isRoundDue = false;
  if (runtime?.scheduler.round()) {
    // After the answer, so that its client does not wait for it.
    runtime.settle();
  }
  if (runtime?.scheduler.isIdle === false) {
    scheduleRound();
  } else {
    idleSave = setTimeout(() => runtime?.save(), idleSaveMs);
  }
}

function isRequest(command: Command): command is Request {
  return ["generate", "weigh", "warm"].includes(command.operation);
}

function taskFor(command: Request, client: Client["id"], job: Job): Task | undefined {
  const requests = runtime?.requestsOf(client);
  if (requests === undefined) {
    throw new Failure("No model is loaded.");
  }
  return command.operation === "weigh"
    ? requests.weigh(command.input.request, command.input.answers, job)
    : requests[command.operation](command.input, job);
}

function perform(command: Exclude<Command, Request>, client: Client["id"], job: Job): unknown {
  switch (command.operation) {
    case "selfTest":
      return runTrial(command.input);
    case "tryModel":
      return runModel(command.input);
    case "loadEmbedder":
      embedder = new EmbeddingModel(new Library(command.input.libraries, { log: true }), command.input);
      return undefined;
    case "embed":
      if (embedder === undefined) {
        throw new Failure("No model is loaded.");
      }
      return embedder.embed(command.input, job);
    case "load":
      if (runtime === undefined) {
        runtime = startRuntime(command.input, job.emit);
        idleSaveMs = command.input.cache.idleSaveMs;
      }
      return runtime.join(client, command.input);
    case "leave":
      return runtime?.leave(client);
    default:
      return unload();
  }
}

function unload(): undefined {
  const leaving = runtime;
  runtime = undefined;
  leaving?.scheduler.cancel();
  leaving?.save();
  return leaving?.free();
}

function post(message: FromEngine): void {
  self.postMessage(message);
}
