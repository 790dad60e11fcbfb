// What passes between plank and its engine process.
import { ContextOverflow, describeError, exitStatusOf } from "../../core/failure.ts";
import type { AssistantMessage } from "../../core/conversation.ts";
import type { GenerationRequest, Sampling, Thinking, Weighing } from "../../core/engine.ts";
import type { StreamEvent } from "../../core/events.ts";
import type { Hardware } from "./native/library.ts";

export interface ModelFiles {
  /** The file to load; of a split model, the first. */
  path: string;
  files: string[];
  name: string;
}

export interface EngineOptions {
  home: string;
  /** The unpacked libraries. Its name holds their content's hash. */
  libraries: string;
  model: ModelFiles;
  draftModel?: ModelFiles;
  /** The image encoder, and the most tokens that it may make of an image. */
  projector?: ModelFiles & { mostTokens: number };
  /** Jinja source that replaces the model's template. */
  template?: string;
  backend: "auto" | "cpu" | "metal" | "vulkan";
  window?: number;
  threads?: number;
  gpuLayers?: number;
  cpuMoe: boolean;
  batch: number;
  flashAttention: "auto" | "on" | "off";
  kvType: "f16" | "q8_0";
  speculate: boolean;
  /** False leaves a call that is written before the thinking is closed as part of that thinking. */
  callsInThinking: boolean;
  /** For the summary. Each request brings its own. */
  sampling: Sampling;
  thinking?: Thinking;
  /** Stands in for the machine's memory. */
  memoryBytes?: number;
  /** The other shared engines: each one's server, and the planks that use it. */
  neighbours?: { pid: number; users: number[] }[];
  cache: {
    mostBytes: number;
    mostAgeMs: number;
    idleSaveMs: number;
    tipsOnDisk: boolean;
    /** A state that is this close to another is cheaper to prefill again than to save. */
    leastTokensToKeep: number;
    /** A larger state is not saved for one short question and its answer. */
    largeStateBytes?: number;
  };
}

/**
 * One plank, with those of its `load` options that apply to its own requests only. So do `sampling` and `thinking`.
 * Every other option is the first client's. `speculate` also names the engine, since it decides if a prediction head is loaded.
 */
export interface Client {
  id: number;
  speculate: boolean;
  callsInThinking: boolean;
  tipsOnDisk: boolean;
}

export interface Loaded {
  window: number;
  /** How many requests are decoded together. Any more wait in the Worker. */
  slots: number;
  parameters: number;
  family?: string;
  /** One line on where the model runs and how it samples. */
  summary: string;
}

export interface Trial {
  kind: "decoding" | "state";
  /** Where the sample model is written. */
  modelPath: string;
  /** The device's name. Without one, the trial runs on the CPU. */
  gpu?: string;
}

export interface TrialRequest {
  libraries: string;
  /** Without one, the libraries are only loaded. */
  trial?: Trial;
}

export interface MemoryUse {
  plannedBytes: number;
  usedBytes: number;
  /** Before the load. */
  freeBytes: number;
}

export interface Speed {
  tokens: number;
  seconds: number;
}

/** What a short run of the user's model took. */
export interface ModelRun {
  place: string;
  window: number;
  host: MemoryUse;
  gpu?: MemoryUse;
  prefill: Speed;
  decode: Speed;
}

export interface EmbedderOptions {
  libraries: string;
  path: string;
  /** The most tokens that are read of a text. */
  window: number;
  threads?: number;
}

export interface Operations {
  /** Every client starts with this. The first loads the model, and the others join it at once. */
  load: { input: EngineOptions; output: Loaded };
  generate: { input: GenerationRequest; output: AssistantMessage };
  weigh: { input: { request: GenerationRequest; answers: string[] }; output: Weighing | undefined };
  warm: { input: GenerationRequest; output: undefined };
  /** The client has gone: its commands are cancelled, and what it kept off the disk is forgotten. It saves nothing. */
  leave: { input: undefined; output: undefined };
  /** Cancels every client's commands, saves the cache and frees the model. */
  unload: { input: undefined; output: undefined };
  /** Needs no `load`, and is all that its process does. */
  selfTest: { input: TrialRequest; output: Hardware };
  /** Loads the model as `load` would, and is all that its process does. */
  tryModel: { input: EngineOptions; output: ModelRun };
  /** Instead of `load`, in a process that only embeds. */
  loadEmbedder: { input: EmbedderOptions; output: undefined };
  embed: { input: string[]; output: Float32Array[] };
}

export type Command = {
  [Name in keyof Operations]: { id: number; operation: Name; input: Operations[Name]["input"] };
}[keyof Operations];

export type ToEngine = (Command & { client?: Client["id"] }) | { id: number; operation: "cancel" };

/**
 * The Worker takes any number of these at once, and answers them in any order. Each gets one `done` or `failed`, even
 * if it is cancelled. A request with `background`, and any `warm`, gives way to the others.
 */
export interface ToWorker {
  /** Its id is unique among all clients. */
  command: Command;
  client: Client["id"];
  /** In shared memory. Any value but 0 cancels the command. */
  cancel: Int32Array;
}

export type FromEngine =
  | { id: number; type: "event"; event: StreamEvent }
  | { id: number; type: "done"; output: unknown }
  | { id: number; type: "failed"; message: string; exitStatus: number; overflowedWindow?: number };

/** One command, as the code that carries it out sees it. */
export interface Job {
  emit: (event: StreamEvent) => void;
  isCancelled: () => boolean;
  /** The same flag in shared memory, for native code. */
  cancel: Int32Array;
}

export function failureOf(id: number, error: unknown): FromEngine {
  const overflowedWindow = error instanceof ContextOverflow ? error.contextWindow : undefined;
  return {
    id,
    type: "failed",
    message: describeError(error),
    exitStatus: exitStatusOf(error),
    overflowedWindow,
  };
}
