import { describe, expect, test } from "bun:test";
import * as fc from "fast-check";
import { Mapping } from "../../src/engine/local/native/mapping.ts";
import { Model } from "../../src/engine/local/native/model.ts";
import { SLIDING_WINDOW } from "../models/tiny-architectures.ts";
import { tinyModel } from "../models/tiny.ts";
import {
  job,
  largestDifference,
  library,
  openRuntime,
  request,
  scratchHome,
  user,
} from "../support/engine.ts";

const TOLERANCE = 0.1;
const prefix = {
  system: "You are a careful assistant. ".repeat(4),
  tools: [],
  project: "Indent with tabs, always.",
};

function plainModel(path) {
  const model = new Model(library, {
    path,
    devices: [],
    window: 4096,
    batch: 64,
    mostOutputs: 32,
    threads: 1,
  });
  return Object.assign(model, { [Symbol.dispose]: () => model.free() });
}

/**
 * Watches every batch that reaches llama.cpp, across restarts. Each position remembers the batch that
 * first computed it, so that the same tokens can be decoded again in the same batches with no restore.
 */
class Ledger {
  batchOf = new Map();
  known = new Set();
  prefilledAgain = 0;
  lastPrefill;

  watch(runtime) {
    const { model } = runtime.placed;
    const decode = model.decodeBatch.bind(model);
    model.decodeBatch = (parts, cancel) => {
      const [{ tokens, position, outputs }] = parts;
      const finished = decode(parts, cancel);
      const all = runtime.cache.sequence.tokens.slice();
      // Only a prefill can be cancelled, which tells it from a decoding step.
      if (finished && cancel) {
        this.prefilledAgain += tokens.filter((_, index) => this.#isKnown(all, position + index + 1)).length;
        this.lastPrefill = outputs > 0 ? { tokens: all, logits: model.lastLogits() } : this.lastPrefill;
      }
      for (let index = 0; finished && index < tokens.length; index++) {
        this.batchOf.set(keyOf(all, position + index + 1), { position, tokens });
      }
      return finished;
    };
    return runtime;
  }

  /** Marks a finished request's tokens as read: no later request may prefill them. */
  remember(tokens, from) {
    for (let length = from + 1; length <= tokens.length; length++) {
      this.known.add(keyOf(tokens, length));
    }
  }

  #isKnown(tokens, length) {
    return this.known.has(keyOf(tokens, length));
  }

  /** The logits of the last prefill, computed again from nothing. */
  replay(model) {
    const { tokens } = this.lastPrefill;
    const batches = [];
    for (let end = tokens.length; end > 0; end = batches[0].position) {
      const { position } = this.batchOf.get(keyOf(tokens, end));
      batches.unshift({ position, tokens: tokens.slice(position, end) });
    }
    model.truncate(0);
    batches.forEach((batch) => model.decode(batch.tokens, batch.position, 1));
    return model.lastLogits();
  }
}

function keyOf(tokens, length) {
  return Bun.hash(Int32Array.from(tokens.slice(0, length)));
}

const action = fc.record({
  kind: fc.constantFrom(
    "turn",
    "turn",
    "note",
    "interruptPrefill",
    "interruptReply",
    "side",
    "fork",
    "switch",
    "rollback",
    "resume",
    "warm",
  ),
  size: fc.integer({ min: 1, max: 30 }),
});

/** Chance alone rarely comes back to a branch, or goes back across a restart. */
const examples = [
  "turn fork switch switch resume switch",
  "turn turn turn resume rollback side resume switch",
  "turn note turn rollback",
  "turn interruptReply interruptPrefill turn rollback",
].map((kinds) => [kinds.split(" ").map((kind) => ({ kind, size: 21 }))]);

/** Plays actions on a set of conversations that share one engine and one home. */
class Player {
  conversations = [[]];
  current = 0;
  requests = 0;
  worst = 0;

  constructor(open, reference) {
    this.ledger = new Ledger();
    this.open = () => this.ledger.watch(open());
    this.reference = reference;
    this.runtime = this.open();
  }

  get messages() {
    return this.conversations[this.current];
  }

  act({ kind, size }) {
    const text = `${this.requests} ${"la ".repeat(size)}`;
    let polls = 0;
    const actions = {
      turn: () => this.turn(user(text), job()),
      note: () => this.turn({ type: "note", text }, job()),
      interruptPrefill: () => this.turn(user(text.repeat(3)), job({ cancelWhen: () => polls++ > size % 3 })),
      interruptReply: () => this.turn(user(text), job({ cancelWhen: (event) => event?.type === "text" })),
      side: () => this.generate([...this.messages, user(text)], "side", job()),
      fork: () => (this.current = this.conversations.push([...this.messages]) - 1),
      switch: () => (this.current = (this.current + 1) % this.conversations.length),
      rollback: () => this.messages.splice(-2 * (1 + (size % 2))),
      resume: () => this.restart(),
      warm: () => this.runtime.warm(request(this.messages, { prefix, sampling: { seed: 1 } }), job()),
    };
    actions[kind]();
    // The engine learns of a move only from the next request.
    if (["fork", "switch", "rollback"].includes(kind)) {
      actions.turn();
    }
  }

  turn(message, work) {
    this.messages.push(message);
    this.messages.push(this.generate(this.messages, "main", work));
  }

  generate(messages, lane, work) {
    this.requests += 1;
    this.ledger.lastPrefill = undefined;
    const sampling = { maxTokens: 40, temperature: 1, seed: this.requests };
    const reply = this.runtime.generate(request(messages, { prefix, lane, sampling }), work);
    this.runtime.settle();
    const prompt = this.runtime.chat.framer.frame(prefix, messages, 25).tokens;
    // Otherwise the logits would be checked only against the cache's own idea of what it holds.
    if (this.ledger.lastPrefill || reply.stop !== "interrupted") {
      expect(this.ledger.lastPrefill.tokens).toEqual(prompt);
      const expected = this.ledger.replay(this.reference);
      this.worst = Math.max(this.worst, largestDifference(this.ledger.lastPrefill.logits, expected));
    }
    // The header before a message is the same for two different ones, but it is new to each of them.
    const shared = reply.trace.offset === 0 ? 0 : reply.trace.offset + HEADER_TOKENS;
    if (lane === "main") {
      const read = this.runtime.cache.sequence.tokens;
      this.ledger.remember(read, shared === 0 ? this.openingLength(read) : shared);
    }
    return reply;
  }

  openingLength(read) {
    const settled = this.runtime.chat.framer.settledTokens(prefix, [], 25).length;
    this.ledger.remember(read.slice(0, settled), 0);
    return settled + 2;
  }

  restart() {
    this.runtime.save();
    this.runtime.free();
    this.runtime = this.open();
  }
}

/** `<|im_end|>\n<|im_start|>user\n`, and the first digits of a request's number. */
const HEADER_TOKENS = 10;

describe.each(["dense", "sliding", "hybrid"])("a %s model", (kind) => {
  test("prefills only new tokens, and restores exactly, over random turns, interrupts, forks and resumes", async () => {
    const path = await tinyModel({ kind });
    using reference = plainModel(path);
    let requests = 0;
    const property = fc.property(fc.array(action, { minLength: 10, maxLength: 14 }), (actions) => {
      using home = scratchHome();
      const player = new Player(() => openRuntime(home, path), reference);
      try {
        actions.forEach((each) => player.act(each));
      } finally {
        player.runtime.free();
      }
      requests += player.requests;
      expect(player.ledger.prefilledAgain).toBe(0);
      expect(player.worst).toBeLessThan(TOLERANCE);
    });
    await fc.assert(property, { seed: 3, examples, numRuns: Number(process.env.RUNS ?? 12) });
    expect(requests).toBeGreaterThan(50);
  });

  test("resending an interrupted prompt with its last word changed rereads only that message", async () => {
    using home = scratchHome();
    using runtime = openRuntime(home, await tinyModel({ kind }));
    const history = [user("background ".repeat(150))];
    history.push(runtime.generate(request(history, { prefix }), job()));
    const interrupt = job({ cancelWhen: (event) => event?.type === "text" });
    const first = runtime.generate(request([...history, user("Paint it red")], { prefix }), interrupt);
    const { usage } = runtime.generate(request([...history, user("Paint it blue")], { prefix }), job());
    expect(usage.reusedTokens).toBeGreaterThanOrEqual(first.trace.offset);
    expect(first.trace.offset).toBeGreaterThan(1500);
  });

  test("a lane that differs only near its end does not cost the other a long prefill", async () => {
    using home = scratchHome();
    using runtime = openRuntime(home, await tinyModel({ kind }), { cache: { leastTokensToKeep: 64 } });
    const brief = (ending) => user("background ".repeat(100) + ending);
    const first = [brief("one")];
    first.push(runtime.generate(request(first, { prefix }), job()));
    runtime.generate(request([brief("two ".repeat(30))], { prefix, lane: "agent" }), job());
    const { usage, trace } = runtime.generate(request([...first, user("Go on")], { prefix }), job());
    expect(trace.offset - usage.reusedTokens).toBeLessThan(64);
  });

  test("a lane that does not fit the window beside another costs it nothing", async () => {
    using home = scratchHome();
    using runtime = openRuntime(home, await tinyModel({ kind }), {
      window: 1024,
      cache: { tipsOnDisk: false },
    });
    const parent = [user("p".repeat(600))];
    parent.push(runtime.generate(request(parent, { prefix }), job()));
    const child = runtime.generate(request([user("c".repeat(700))], { prefix, lane: "agent" }), job());
    const next = runtime.generate(request([...parent, user("Go on")], { prefix }), job());
    expect(child.usage.reusedTokens).toBe(runtime.chat.framer.settledTokens(prefix, [], 25).length);
    expect(next.usage.reusedTokens).toBe(next.trace.offset);
  });
});

test("the check has teeth: cutting a sliding window with a plain seq_rm fails it", async () => {
  using model = plainModel(await tinyModel({ kind: "sliding" }));
  const tokens = [...Buffer.from("The quick brown fox jumps over the lazy dog. ".repeat(20))];
  const decode = (from, to) => {
    for (let position = from; position < to; position += 50) {
      model.decode(tokens.slice(position, position + 50), position, 1);
    }
    return model.lastLogits();
  };
  decode(0, 200);
  const finish = () => model.decode([33], 200, 1) && model.lastLogits();
  const expected = finish();
  model.truncate(200);
  decode(200, 900);
  model.truncate(200);
  expect(largestDifference(finish(), expected)).toBeGreaterThan(TOLERANCE);
});

test("a sliding window is cut only as far as it stays exact, to the token", async () => {
  using home = scratchHome();
  using runtime = openRuntime(home, await tinyModel({ kind: "sliding" }));
  const { sequence } = runtime.cache;
  const { model } = runtime.placed;
  const tokens = [...Buffer.from("The quick brown fox jumps over the lazy dog. ".repeat(10))];
  for (let position = 0; position < tokens.length; position += 50) {
    sequence.append(tokens.slice(position, position + 50), 0);
  }
  const shortest = tokens.findIndex((_, length) => length > 0 && sequence.reach(length) === length);
  // The next token attends to itself and to the rest of its window.
  expect(model.earliestPosition()).toBeGreaterThan(0);
  expect(shortest - (SLIDING_WINDOW - 1)).toBe(model.earliestPosition());
});

test.each(["dense", "sliding", "hybrid"])(
  "a batch that is cancelled midway leaves a %s model as it was",
  async (kind) => {
    using home = scratchHome();
    using runtime = openRuntime(home, await tinyModel({ kind }));
    const { sequence } = runtime.cache;
    const tokens = [...Buffer.from("Pack my box with five dozen liquor jugs, then seal it well.")];
    const finish = () => sequence.append(tokens, 1) && runtime.placed.model.lastLogits();
    const fill = () => Array.from({ length: 6 }, () => sequence.append(tokens, 0));
    fill();
    const expected = finish();
    sequence.clear();
    fill();
    // The real batch runs to its end, and is then reported as cancelled: the worst that a cancel can leave.
    const decode = runtime.placed.model.decodeBatch.bind(runtime.placed.model);
    runtime.placed.model.decodeBatch = (...batch) => !decode(...batch);
    expect(sequence.append(tokens.toReversed(), 0, new Int32Array(1))).toBe(false);
    runtime.placed.model.decodeBatch = decode;
    expect(sequence.append(tokens, 0, new Int32Array([1]))).toBe(false);
    expect(largestDifference(finish(), expected)).toBeLessThan(0.01);
  },
);

test("a side lane that says it may go on keeps its final reply", async () => {
  using home = scratchHome();
  using runtime = openRuntime(home, await tinyModel({ kind: "hybrid" }));
  const side = { prefix, lane: "agent", continued: true };
  const messages = [user("Look around. ".repeat(10))];
  messages.push(runtime.generate(request(messages, side), job()));
  runtime.generate(request([user("Something else")], { prefix }), job());
  const { usage, trace } = runtime.generate(request([...messages, user("And more")], side), job());
  expect(usage.reusedTokens).toBe(trace.offset);
});

test("a rollback that llama.cpp has yet to carry out survives checkpoints, snapshots and cancels", async () => {
  const path = await tinyModel({ kind: "hybrid", mtp: true });
  using home = scratchHome();
  using runtime = openRuntime(home, path);
  using reference = plainModel(path);
  const { sequence } = runtime.cache;
  const { model } = runtime.placed;
  const opening = [...Buffer.from("Pack my box with five dozen jugs.")];
  const guesses = [...Buffer.from("liquor")];
  const steps = {
    checkpoint() {
      const { length } = sequence.tokens;
      sequence.checkpoint();
      sequence.append(guesses, 0);
      sequence.rewind(length);
    },
    snapshot() {
      const state = new Mapping(library, model.stateSize(false));
      model.saveState(state, false);
      sequence.adopt([...sequence.tokens], state, []);
      state.release();
    },
    cancel: () => sequence.append(guesses.slice(0, 3), 0, new Int32Array([1])),
  };
  const plan = fc.tuple(
    fc.integer({ min: 1, max: model.facts.recurrentSnapshots }),
    fc.array(fc.constantFrom(...Object.keys(steps)), { maxLength: 3 }),
  );
  const property = fc.property(plan, ([wrong, names]) => {
    sequence.clear();
    sequence.append(opening, 0);
    sequence.appendGuesses(guesses, guesses.length - 1);
    sequence.retract(wrong);
    names.forEach((name) => steps[name]());
    sequence.append([33], 1);
    const expected = [...opening, ...guesses.slice(0, -wrong), 33];
    reference.truncate(0);
    reference.decode(expected, 0, 1);
    expect(sequence.tokens).toEqual(expected);
    expect(largestDifference(model.lastLogits(), reference.lastLogits())).toBeLessThan(TOLERANCE);
  });
  await fc.assert(property, { seed: 1, numRuns: 40 });
});
