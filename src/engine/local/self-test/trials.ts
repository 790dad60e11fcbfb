// What the self-test does in the engine's Worker.
import { writeFileSync } from "node:fs";
import { availableParallelism } from "node:os";
import { Failure } from "../../../core/failure.ts";
import { type Hardware, Library } from "../native/library.ts";
import { Mapping } from "../native/mapping.ts";
import { Model } from "../native/model.ts";
import type { Trial, TrialRequest } from "../protocol.ts";
import { VOCABULARY_SIZE, WINDOW, sampleModel } from "./sample-model.ts";

/** Long enough for the kernels that read a prompt, which are not those that decode one token. */
const PROMPT = Array.from({ length: 40 }, (_, index) => (index * 7) % VOCABULARY_SIZE);
const SINGLE_TOKENS = 4;
const NEXT_TOKEN = 5;

/** Rounding gives about 2%, and logits that have nothing to do with each other give 140%. */
const MOST_DRIFT = 0.15;
/** A restored state runs through the same kernels as the saved one did. */
const MOST_RESTORED_DRIFT = 0.001;

export function runTrial({ libraries, trial }: TrialRequest): Hardware {
  const library = new Library(libraries, { log: true });
  if (trial !== undefined) {
    perform(library, trial);
  }
  return library.hardware;
}

/** Nothing is freed: the process ends with its one trial. */
function perform(library: Library, { kind, modelPath, gpu }: Trial): void {
  writeFileSync(modelPath, sampleModel());
  const model = loadSample(library, modelPath, gpu);
  if (kind === "state") {
    tryState(model);
  } else {
    tryDecoding(model, gpu === undefined ? undefined : loadSample(library, modelPath));
  }
}

export function loadSample(library: Library, path: string, gpu?: string): Model {
  const devices = gpu === undefined ? [] : [gpu];
  const threads = Math.min(2, availableParallelism());
  return new Model(library, { path, devices, window: WINDOW, batch: 64, mostOutputs: 1, threads });
}

/** A prompt gives the same logits read at once, ended a token at a time, and read by `cpu`. */
export function tryDecoding(model: Model, cpu?: Model): void {
  const atOnce = read(model, [PROMPT]);
  const oneByOne = [PROMPT.slice(0, -SINGLE_TOKENS), ...PROMPT.slice(-SINGLE_TOKENS).map((token) => [token])];
  requireClose(read(model, oneByOne), atOnce, MOST_DRIFT, "when tokens are decoded one at a time");
  if (cpu !== undefined) {
    requireClose(atOnce, read(cpu, [PROMPT]), MOST_DRIFT, "from the CPU's");
  }
}

/** Another prompt of the same length comes between, so that a restore that does nothing is caught. */
export function tryState(model: Model): void {
  const continuation = () => {
    model.decode([NEXT_TOKEN], PROMPT.length, 1);
    return model.lastLogits();
  };
  read(model, [PROMPT]);
  const state = new Mapping(model.library, model.stateSize(false));
  model.saveState(state, false);
  const expected = continuation();
  read(model, [PROMPT.map((token) => (token + 1) % VOCABULARY_SIZE)]);
  model.restoreState(state, false);
  requireClose(continuation(), expected, MOST_RESTORED_DRIFT, "after the state is restored");
}

function read(model: Model, batches: number[][]): Float32Array {
  model.truncate(0);
  let position = 0;
  for (const batch of batches) {
    model.decode(batch, position, 1);
    position += batch.length;
  }
  return model.lastLogits();
}

function requireClose(actual: Float32Array, expected: Float32Array, most: number, when: string): void {
  const distance = Math.hypot(...actual.map((value, index) => value - (expected[index] ?? 0)));
  const drift = distance / Math.hypot(...expected);
  if (!Number.isFinite(drift)) {
    throw new Failure("The logits are all zero, or are not numbers.");
  }
  if (drift > most) {
    throw new Failure(`The logits differ by ${(drift * 100).toFixed(1)}% ${when}.`);
  }
}
