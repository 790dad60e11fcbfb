import { ContextOverflow, Failure, describeError, exitStatusOf } from "../../core/failure.ts";
import { EmbeddingModel } from "./embed/native.ts";
import { Library } from "./native/library.ts";
import type { Command, FromEngine, Job, ToWorker } from "./protocol.ts";
import { type Runtime, startRuntime } from "./runtime.ts";
import { runModel } from "./self-test/model-run.ts";
import { runTrial } from "./self-test/trials.ts";

declare const self: Worker;

let runtime: Runtime | undefined;
let embedder: EmbeddingModel | undefined;
let idleSave: Timer | undefined;
let idleSaveMs = 0;

self.addEventListener("message", ({ data }) => {
  const { command, cancel } = data as ToWorker;
  const { id } = command;
  const job: Job = {
    emit: (event) => post({ id, type: "event", event }),
    isCancelled: () => Atomics.load(cancel, 0) !== 0,
    cancel,
  };
  clearTimeout(idleSave);
  try {
    post({ id, type: "done", output: perform(command, job) });
  } catch (error) {
    post({
      id,
      type: "failed",
      message: describeError(error),
      exitStatus: exitStatusOf(error),
      overflowedWindow: error instanceof ContextOverflow ? error.contextWindow : undefined,
    });
  }
  // After the answer, so that nobody waits for it.
  runtime?.settle();
  idleSave = setTimeout(() => runtime?.save(), idleSaveMs);
});

function perform(command: Command, job: Job): unknown {
  if (command.operation === "selfTest") {
    return runTrial(command.input);
  }
  if (command.operation === "tryModel") {
    return runModel(command.input);
  }
  if (command.operation === "loadEmbedder") {
    embedder = new EmbeddingModel(new Library(command.input.libraries, { log: true }), command.input);
    return undefined;
  }
  if (command.operation === "embed" && embedder !== undefined) {
    return embedder.embed(command.input, job);
  }
  if (command.operation === "load") {
    runtime ??= startRuntime(command.input, job.emit);
    idleSaveMs = command.input.cache.idleSaveMs;
    return runtime.loaded;
  }
  if (command.operation === "leave") {
    return undefined;
  }
  if (runtime === undefined || command.operation === "embed") {
    throw new Failure("No model is loaded.");
  }
  if (command.operation === "unload") {
    const leaving = runtime;
    runtime = undefined;
    leaving.save();
    return leaving.free();
  }
  if (command.operation === "weigh") {
    return runtime.weigh(command.input.request, command.input.answers, job);
  }
  return runtime[command.operation](command.input, job);
}

function post(message: FromEngine): void {
  self.postMessage(message);
}
