import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { basename, join } from "node:path";
import { cacheRoot } from "../../native/toolchain/cache.ts";
import { Library } from "../../src/engine/local/native/library.ts";
import { Runtime } from "../../src/engine/local/runtime.ts";
import { unpackBundle } from "../../src/platform/assets.ts";

export const libraries = unpackBundle(join(cacheRoot, "test-home"), "engine");

/** llama.cpp registers its backends once for the whole process. */
export const library = new Library(libraries, { log: false });

export function scratchHome() {
  const path = mkdtempSync(join(tmpdir(), "plank-engine-"));
  return { path, [Symbol.dispose]: () => rmSync(path, { recursive: true, force: true }) };
}

export function modelFiles(path) {
  return { path, files: [path], name: basename(path, ".gguf") };
}

/**
 * The engine's own runtime in this process, so that a test can read tokens and logits.
 * `generate`, `weigh` and `warm` run one request to its end, and `cache.sequence` is the one last used.
 */
export function openRuntime(home, path, { cache = {}, emit = () => {}, ...overrides } = {}) {
  const options = {
    home: home.path,
    libraries,
    model: modelFiles(path),
    backend: "cpu",
    window: 4096,
    threads: 1,
    cpuMoe: false,
    batch: 64,
    flashAttention: "auto",
    kvType: "f16",
    speculate: true,
    callsInThinking: true,
    sampling: {},
    cache: {
      mostBytes: 1e9,
      mostAgeMs: 1e9,
      idleSaveMs: 1e9,
      tipsOnDisk: true,
      leastTokensToKeep: 1,
      ...cache,
    },
    ...overrides,
  };
  const runtime = new Runtime(library, options, emit);
  const addClient = (id, own = {}) =>
    runtime.join(id, { ...options, ...own, cache: { ...options.cache, ...own.cache } });
  const alone =
    (operation) =>
    (...input) =>
      finish(runtime, [start(runtime, 0, operation, ...input)])[0];
  Object.defineProperty(runtime.cache, "sequence", {
    get: () => runtime.cache.slots.toSorted((left, right) => right.lastUse - left.lastUse)[0].sequence,
  });
  return Object.assign(runtime, {
    loaded: addClient(0),
    addClient,
    generate: alone("generate"),
    weigh: alone("weigh"),
    warm: alone("warm"),
    [Symbol.dispose]: () => runtime.free(),
  });
}

/** Submits a client's request, as the Worker does. The outcome gets `isDone`, and its `result` or `error`. */
export function start(runtime, client, operation, ...input) {
  const task = runtime.requestsOf(client)[operation](...input);
  const outcome = { isDone: task === undefined, task };
  if (task !== undefined) {
    runtime.scheduler.submit(task, {
      resolve: (result) => Object.assign(outcome, { isDone: true, result }),
      reject: (error) => Object.assign(outcome, { isDone: true, error }),
    });
  }
  return outcome;
}

export function finish(runtime, outcomes) {
  while (!outcomes.every(({ isDone }) => isDone)) {
    runtime.scheduler.round();
  }
  return outcomes.map(({ result, error }) => {
    if (error !== undefined) {
      throw error;
    }
    return result;
  });
}

/** `cancelWhen` sees each event, and is also asked before each batch and token. */
export function job({ cancelWhen = (_event) => false } = {}) {
  const cancel = new Int32Array(new SharedArrayBuffer(4));
  const events = [];
  const check = (event) => {
    cancel[0] ||= Number(cancelWhen(event));
    return cancel[0] !== 0;
  };
  const emit = (event) => {
    events.push(event);
    check(event);
  };
  return { events, cancel, emit, isCancelled: () => check(undefined) };
}

export function request(messages, overrides = {}) {
  return {
    lane: "main",
    prefix: { system: "Be brief.", tools: [], project: "" },
    messages,
    callable: [],
    toolChoice: "auto",
    thinking: undefined,
    sampling: { maxTokens: 12, temperature: 0 },
    ...overrides,
  };
}

/** Generates as usual, but the sampler is made to write `text`. `logits` are those that followed the prompt. */
export function dictate(runtime, asked, text) {
  const { model } = runtime.placed;
  const sample = model.sample.bind(model);
  const end = model.facts.specialTokens.find(({ ends }) => ends).id;
  const script = runtime.chat.tokenizer.tokenize([{ text, from: "template" }]);
  let logits;
  model.sample = () => {
    logits ??= model.lastLogits();
    return script.shift() ?? end;
  };
  try {
    const reply = runtime.generate({ ...asked, sampling: {} }, job());
    runtime.settle();
    return { reply, logits };
  } finally {
    model.sample = sample;
  }
}

export const user = (text) => ({ type: "user", text });

/** Tokens as text, with each special token in «», so that a marker shows whether it is one token or plain text. */
export function spell(runtime, tokens) {
  const { model } = runtime.placed;
  const specials = new Map(model.facts.specialTokens.map(({ id, text }) => [id, Buffer.from(`«${text}»`)]));
  return Buffer.concat(
    tokens.map((token) => specials.get(token) ?? Buffer.from(model.piece(token))),
  ).toString();
}

export function largestDifference(left, right) {
  return left.reduce((most, value, index) => Math.max(most, Math.abs(value - right[index])), 0);
}
