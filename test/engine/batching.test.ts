import { describe, expect, test } from "bun:test";
import { readdirSync } from "node:fs";
import { join } from "node:path";
import * as fc from "fast-check";
import { cellsOf } from "../../src/engine/local/cache/sequence.ts";
import { readIndex } from "../../src/engine/local/cache/snapshot-files.ts";
import { Model } from "../../src/engine/local/native/model.ts";
import { tinyModel } from "../models/tiny.ts";
import {
  finish,
  job,
  largestDifference,
  library,
  openRuntime,
  request,
  scratchHome,
  start,
  user,
} from "../support/engine.ts";
import { families, familyModel, switchTool } from "./families.ts";

const prefix = { system: "You are a careful assistant. ".repeat(4), tools: [], project: "Indent with tabs." };
/** Without flash attention, the shape of a batch changes the logits least. */
const exact = { flashAttention: "off" };
const TOLERANCE = 0.1;
/** `<|im_end|>\n<|im_start|>user\n` and a request's number, which two different messages may have in common. */
const HEADER_TOKENS = 12;
const CLIENTS = 6;

const keyOf = (tokens, length) => Bun.hash(Int32Array.from(tokens.slice(0, length)));
const ask = (text, more) => request([user(text)], { prefix, ...more });
const tokensOf = (maxTokens, more) => ({ sampling: { maxTokens, temperature: 0, ...more } });

function openShared(home, path, options) {
  const runtime = openRuntime(home, path, options);
  for (let client = 1; client < CLIENTS; client++) {
    runtime.addClient(client);
  }
  return runtime;
}

/** A random model may otherwise end its reply at any token. */
function neverEnd({ chat: { dialect } }) {
  const syntax = { ...dialect.syntax(ask("")), grammar: "root ::= [a-z] root", lazy: false };
  dialect.syntax = () => ({ ...syntax, generationPrompt: "" });
}

/** Calls `seen` with the parts of each batch that has been decoded. */
function watch(runtime, seen) {
  const { model } = runtime.placed;
  const decode = model.decodeBatch.bind(model);
  model.decodeBatch = (parts, cancel) => decode(parts, cancel) && (seen(parts), true);
}

function rounds(runtime, count) {
  for (let round = 0; round < count; round++) {
    runtime.scheduler.round();
  }
}

/** Several clients, each with a conversation, whose requests start and are cancelled while the others run. */
class Crowd {
  conversations = Array.from({ length: CLIENTS }, () => []);
  pending = new Map();
  read = new Set();
  exempt = new Set();
  /** Some of the logits that were sampled from, with the tokens that they follow. */
  samples = [];
  counts = { requests: 0, readAgain: 0, shared: 0, queued: 0, resumed: 0 };

  constructor(open) {
    this.open = open;
    this.start();
  }

  start() {
    this.runtime = this.open();
    watch(this.runtime, (parts) => {
      this.counts.shared += Number(parts.length > 1);
      let rows = 0;
      parts.forEach((part) => this.note(part, (rows += part.tokens.length) - 1));
    });
  }

  note({ sequence, tokens, position, outputs }, lastRow) {
    const slot = this.runtime.cache.slots[sequence];
    const held = [...slot.sequence.tokens];
    const isPrompt = position < slot.prompt.length;
    // A batch with guesses may be taken back.
    for (let length = position + 1; outputs <= 1 && length <= position + tokens.length; length++) {
      const key = keyOf(held, length);
      this.counts.readAgain += Number(isPrompt && this.read.has(key) && !this.exempt.has(key));
      this.read.add(key);
    }
    if (outputs > 0 && (isPrompt || held.length % 32 === 0)) {
      this.samples.push({ held, logits: this.runtime.placed.model.lastLogits(lastRow) });
    }
    const isOwnPrompt = ({ outcome }) => outcome.task.plan.tokens.length === slot.prompt.length;
    this.counts.resumed += Number(isPrompt && ![...this.pending.values()].some(isOwnPrompt));
  }

  act({ kind, client, size, wait }) {
    const actions = {
      turn: () => this.ask(client, size, {}),
      background: () => this.ask(client, size, { background: true }),
      side: () => this.ask(client, size, { lane: "side" }),
      cancel: () => this.pending.get(client)?.work.cancel.fill(1),
      restart: () => this.restart(),
    };
    actions[kind]();
    this.run(wait);
  }

  ask(client, size, more) {
    while (this.pending.has(client)) {
      this.run(1);
    }
    const earlier = this.conversations[client];
    // The window holds one such conversation, and not several.
    const messages = [
      ...(earlier.length > 4 ? [] : earlier),
      user(`${this.counts.requests++} ${"la ".repeat(size)}`),
    ];
    const work = job();
    const asked = request(messages, { prefix, ...tokensOf(30 + size), ...more });
    const outcome = start(this.runtime, client, "generate", asked, work);
    const { tokens, offset, sharedLengths } = outcome.task.plan;
    const from = offset || Math.max(...sharedLengths);
    for (let length = from + 1; length <= from + HEADER_TOKENS; length++) {
      this.exempt.add(keyOf(tokens, length));
    }
    this.pending.set(client, { outcome, work, messages, isSide: more.lane !== undefined });
  }

  run(count) {
    for (let round = 0; round < count && this.pending.size > 0; round++) {
      if (this.runtime.scheduler.round()) {
        this.runtime.settle();
      }
      const busy = this.runtime.cache.slots.filter(({ isBusy }) => isBusy).length;
      this.collect();
      this.counts.queued += Number(busy < this.pending.size);
    }
  }

  collect() {
    for (const [client, { outcome, messages, isSide }] of this.pending) {
      if (outcome.isDone) {
        const [reply] = finish(this.runtime, [outcome]);
        this.conversations[client] = isSide ? this.conversations[client] : [...messages, reply];
        this.pending.delete(client);
      }
    }
  }

  restart() {
    this.runtime.scheduler.cancel();
    this.collect();
    this.runtime.save();
    this.runtime.free();
    this.start();
  }
}

function logitsAfter(model, tokens) {
  model.truncate(0);
  for (let position = 0; position < tokens.length; position += 64) {
    model.decode(tokens.slice(position, position + 64), position, 1);
  }
  return model.lastLogits();
}

const action = fc.record({
  kind: fc.constantFrom(
    "turn",
    "turn",
    "turn",
    "turn",
    "background",
    "background",
    "side",
    "cancel",
    "restart",
  ),
  client: fc.nat(CLIENTS - 1),
  size: fc.integer({ min: 1, max: 40 }),
  wait: fc.constantFrom(0, 0, 1, 3, 20),
});

describe.each([{ kind: "dense" }, { kind: "sliding" }, { kind: "hybrid" }, { kind: "hybrid", mtp: true }])(
  "a model of %j",
  (shape) => {
    test("gives several clients the right logits and reads nothing twice, in a window too small for all", async () => {
      const path = await tinyModel(shape);
      const options = { path, devices: [], window: 1024, batch: 64, mostOutputs: 1, threads: 1, ...exact };
      const reference = new Model(library, options);
      const totals = { shared: 0, queued: 0, resumed: 0 };
      const property = fc.property(fc.array(action, { minLength: 14, maxLength: 18 }), (actions) => {
        using home = scratchHome();
        const crowd = new Crowd(() => openShared(home, path, { ...exact, window: 1024 }));
        try {
          actions.forEach((each) => crowd.act(each));
          crowd.run(Infinity);
        } finally {
          crowd.runtime.free();
        }
        const errors = crowd.samples.map(({ held, logits }) =>
          largestDifference(logits, logitsAfter(reference, held)),
        );
        expect(Math.max(0, ...errors)).toBeLessThan(TOLERANCE);
        expect(crowd.counts.readAgain).toBe(0);
        Object.keys(totals).forEach((name) => (totals[name] += crowd.counts[name]));
      });
      await fc.assert(property, {
        seed: Number(process.env.SEED ?? 1),
        numRuns: Number(process.env.RUNS ?? 4),
      });
      reference.free();
      expect(Math.min(...Object.values(totals))).toBeGreaterThan(0);
    });
  },
);

describe.each(["dense", "sliding", "hybrid"])("a %s model", (kind) => {
  test("decodes four requests in one batch, and reads and holds what they have in common once", async () => {
    using home = scratchHome();
    using runtime = openShared(home, await tinyModel({ kind }), { speculate: false, batch: 256 });
    neverEnd(runtime);
    const batches = [];
    watch(runtime, (parts) => batches.push(parts));
    const common = "Some background. ".repeat(30);
    const outcomes = [0, 1, 2, 3].map((client) =>
      start(runtime, client, "generate", ask(`${common}${client}?`, tokensOf(20)), job()),
    );
    const usages = finish(runtime, outcomes).map(({ usage }) => usage);
    const rows = batches.flat().reduce((sum, { tokens }) => sum + tokens.length, 0);
    expect(usages.map(({ generatedTokens }) => generatedTokens)).toEqual([20, 20, 20, 20]);
    expect(batches.filter((parts) => parts.length === 4).length).toBeGreaterThanOrEqual(19);
    expect(rows).toBeLessThan(usages[0].promptTokens + 4 * (20 + 20));
    expect(cellsOf(runtime.cache.slots.map(({ sequence }) => sequence))).toBe(rows);
  });

  test("a reply that outgrows the window beside another waits, and then goes on where it was", async () => {
    using home = scratchHome();
    const path = await tinyModel({ kind });
    using runtime = openShared(home, path, { speculate: false, window: 1024 });
    let rows = 0;
    watch(runtime, (parts) => (rows += parts.reduce((sum, { tokens }) => sum + tokens.length, 0)));
    neverEnd(runtime);
    const outcomes = [0, 1].map((client) =>
      start(runtime, client, "generate", ask(`${client}`, tokensOf(2000)), job()),
    );
    const usages = finish(runtime, outcomes).map(({ usage }) => usage);
    expect(usages.map(({ promptTokens, generatedTokens }) => promptTokens + generatedTokens)).toEqual([
      1024, 1024,
    ]);
    expect(rows).toBe(2 * 1024 - usages[1].reusedTokens);
  });

  test("a seeded conversation gets the very same logits, whatever ran before it or arrives beside it", async () => {
    const path = await tinyModel({ kind });
    const run = (home, disturb) => {
      using runtime = openShared(home, path);
      neverEnd(runtime);
      const other = (client, more) =>
        start(
          runtime,
          client,
          "generate",
          ask("la ".repeat(30 * client), { ...tokensOf(30), ...more }),
          job(),
        );
      // The seeded request's prefix is first read beside a conversation that has another.
      const others = disturb
        ? [other(1, { prefix: { ...prefix, system: "Other. ".repeat(9) } }), other(2)]
        : [];
      rounds(runtime, 8);
      const logits = [];
      watch(runtime, ([{ sequence, outputs }]) => {
        if (outputs > 0 && runtime.cache.slots[sequence].sequence.isSeeded) {
          logits.push(Bun.hash(runtime.placed.model.lastLogits()));
        }
      });
      const messages = [];
      for (const text of ["Say la la la la la la. ".repeat(5), "Again."]) {
        messages.push(user(text));
        const asked = request([...messages], { prefix, ...tokensOf(40, { temperature: 1, seed: 7 }) });
        const seeded = start(runtime, 0, "generate", asked, job());
        messages.push(finish(runtime, [seeded, ...others, ...(disturb ? [other(3)] : [])])[0]);
      }
      runtime.save();
      return logits;
    };
    using first = scratchHome();
    using second = scratchHome();
    const alone = run(first, false);
    expect(alone.length).toBeGreaterThan(10);
    expect(run(second, true)).toEqual(alone);
    // Now the cache holds the very same conversation.
    expect(run(first, false)).toEqual(alone);
  });
});

describe("several requests", async () => {
  const path = await tinyModel({ kind: "hybrid" });

  test("a person's turn goes ahead of background work that holds every slot, which then loses nothing", () => {
    using home = scratchHome();
    using runtime = openShared(home, path, { ...exact, speculate: false });
    neverEnd(runtime);
    const begin = (client, more) =>
      start(runtime, client, "generate", ask(`${client}`, { ...tokensOf(30), ...more }), job());
    const background = [1, 2, 3, 4].map((client) => begin(client, { background: true }));
    rounds(runtime, 12);
    const progress = () => background.map(({ task }) => task.decoder.sampled.length);
    const before = progress();
    finish(runtime, [begin(0)]);
    expect(Math.min(...before)).toBeGreaterThan(0);
    expect(progress()).toEqual(before);
    const resumed = finish(runtime, background).map(({ trace }) => trace.sampled);
    expect(resumed).toEqual([1, 2, 3, 4].map((client) => finish(runtime, [begin(client)])[0].trace.sampled));
  });

  test("one that is cancelled, fails or loses its client costs the other nothing", () => {
    using home = scratchHome();
    using runtime = openShared(home, path, { ...exact, speculate: false });
    neverEnd(runtime);
    const failing = job({ cancelWhen: (event) => event?.type === "text" && JSON.parse("{") });
    const works = [job(), job(), failing, job(), job()];
    const outcomes = works.map((work, client) =>
      start(runtime, client, "generate", ask(`${client}`, tokensOf(30)), work),
    );
    works[4].cancel.fill(1);
    rounds(runtime, 12);
    works[1].cancel.fill(1);
    runtime.leave(3);
    const [survivor] = finish(runtime, [outcomes[0]]);
    expect(outcomes.map(({ result, error }) => result?.stop ?? error.name)).toEqual([
      "length",
      "interrupted",
      "SyntaxError",
      "interrupted",
      "interrupted",
    ]);
    expect(survivor.trace.sampled).toEqual(runtime.generate(ask("0", tokensOf(30)), job()).trace.sampled);
  });

  test("each has its own grammar and parser", async () => {
    using home = scratchHome();
    using runtime = openShared(home, await familyModel(families.plain));
    const asked = [
      { callable: [switchTool], toolChoice: "required" },
      { schema: { enum: ["left"] } },
      { schema: { enum: [42] } },
    ];
    const outcomes = asked.map((more, client) =>
      start(runtime, client, "generate", ask("Go", { ...tokensOf(200), ...more }), job()),
    );
    const [call, left, number] = finish(runtime, outcomes);
    expect(call.calls.map(({ name }) => name)).toEqual(["switch"]);
    expect([JSON.parse(left.text), JSON.parse(number.text)]).toEqual(["left", 42]);
  });

  test("a client with no session leaves nothing behind, while another's tip is saved", () => {
    using home = scratchHome();
    using runtime = openShared(home, path);
    runtime.addClient(1, { cache: { tipsOnDisk: false } });
    finish(
      runtime,
      ["kept", "private"].map((text, client) => start(runtime, client, "generate", ask(text), job())),
    );
    runtime.save();
    const saved = readdirSync(join(home.path, "kv")).map(
      (name) => readIndex(join(home.path, "kv", name)).tokens,
    );
    runtime.leave(1);
    const held = runtime.cache.slots.map(({ sequence }) => sequence.tokens);
    const holds = (states) =>
      ["kept", "private"].map((text) => states.some((tokens) => Buffer.from([...tokens]).includes(text)));
    expect([holds(saved), holds(held)]).toEqual([
      [true, false],
      [true, false],
    ]);
  });

  test("one that runs alone does not carry other conversations' cells, and they lose nothing", () => {
    using home = scratchHome();
    using runtime = openShared(home, path, { window: 8192, batch: 256 });
    const turn = (client, messages) =>
      start(runtime, client, "generate", request(messages, { prefix }), job());
    const histories = [0, 1].map((client) => [user(`${client} `.repeat(1100))]);
    finish(
      runtime,
      histories.map((messages, client) => turn(client, messages)),
    ).forEach((reply, client) => histories[client].push(reply, user("Go on")));
    for (const [client, messages] of histories.entries()) {
      const [{ usage, trace }] = finish(runtime, [turn(client, messages)]);
      expect(usage.reusedTokens).toBe(trace.offset);
      expect(runtime.cache.slots.filter(({ sequence }) => sequence.tokens.length > 0)).toHaveLength(1);
    }
  });
});
