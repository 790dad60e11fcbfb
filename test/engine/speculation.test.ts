import { describe, expect, test } from "bun:test";
import { existsSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import * as fc from "fast-check";
import { samplerOptions } from "../../src/engine/local/chat/sampling.ts";
import { MeasuredCosts, guessedCosts } from "../../src/engine/local/decode/costs.ts";
import { Decoder } from "../../src/engine/local/decode/decoder.ts";
import { bestDraft } from "../../src/engine/local/decode/draft-policy.ts";
import { NgramIndex } from "../../src/engine/local/decode/ngrams.ts";
import { Experience, Speculator } from "../../src/engine/local/decode/speculator.ts";
import { tinyModel } from "../models/tiny.ts";
import {
  job,
  largestDifference,
  modelFiles,
  openRuntime,
  request,
  scratchHome,
  user,
} from "../support/engine.ts";
import { families, familyModel, switchTool } from "./families.ts";

/** Without flash attention the CPU gives the same logits whatever the batch, so texts can be compared exactly. */
const exact = { flashAttention: "off" };

/** Generates once, and counts the batches and the guesses in them. */
function generate(path, options, overrides = {}) {
  using home = scratchHome();
  using runtime = openRuntime(home, path, { ...exact, ...options });
  const { sequence } = runtime.cache;
  const appendGuesses = sequence.appendGuesses.bind(sequence);
  const counts = { steps: 0, guesses: 0 };
  sequence.appendGuesses = (tokens, guesses) => {
    counts.steps += 1;
    counts.guesses += guesses;
    appendGuesses(tokens, guesses);
  };
  const sampling = { maxTokens: 120, temperature: 0 };
  const reply = runtime.generate(request([user("Say something.")], { sampling, ...overrides }), job());
  const held = [...sequence.tokens];
  sequence.append([33], 1);
  return {
    ...counts,
    reply,
    held,
    logits: runtime.placed.model.lastLogits(),
    drafts: runtime.placed.model.facts.drafts,
  };
}

describe.each(["dense", "sliding", "hybrid"])("a %s model", (kind) => {
  test("says the same and ends in the same state, however wrong the drafts are", async () => {
    const path = await tinyModel({ kind });
    const plain = generate(path, { speculate: false });
    const { framed, sampled } = plain.reply.trace;
    const mistakes = fc.array(fc.tuple(fc.integer({ min: 0, max: 31 }), fc.nat(40)), {
      minLength: 1,
      maxLength: 8,
    });
    const property = fc.property(mistakes, (plan) => {
      using home = scratchHome();
      using runtime = openRuntime(home, path, { ...exact, speculate: false });
      const { sequence } = runtime.cache;
      const { model } = runtime.placed;
      sequence.append(framed, 1);
      let proposals = 0;
      const speculator = {
        observe() {},
        settle() {},
        propose({ most }) {
          const [length, wrongAt] = plan[proposals++ % plan.length];
          const from = sequence.position + 1 - framed.length;
          const truth = [...sampled, 1, 2, 3].slice(from, from + Math.min(length, most));
          return truth.map((token, index) => (index === wrongAt ? (token + 1) % 256 : token));
        },
      };
      const syntax = runtime.chat.dialect.syntax(request([]));
      const sampler = runtime.chat.layer.begin(syntax, samplerOptions({ temperature: 0 }, {}));
      const decoder = new Decoder({
        promptLength: framed.length,
        mostTokens: 120,
        endTokens: new Set(model.facts.specialTokens.filter(({ ends }) => ends).map(({ id }) => id)),
        speculator,
        sample: (row) => model.sample(sampler, row),
        isCancelled: () => false,
        accept: () => true,
      });
      decoder.sample(-1);
      while (!decoder.isOver(sequence)) {
        const step = decoder.next(sequence, 1);
        sequence.appendGuesses(step.tokens, step.guesses);
        decoder.take(step, step.tokens.length - 1);
      }
      expect(decoder.sampled).toEqual(sampled);
      expect(sequence.tokens).toEqual(plain.held);
      sequence.append([33], 1);
      expect(largestDifference(runtime.placed.model.lastLogits(), plain.logits)).toBeLessThan(0.1);
    });
    expect(sampled.length).toBeGreaterThan(20);
    await fc.assert(property, { seed: 5, numRuns: 8 });
  });

  test("a draft model that disagrees changes nothing, and is soon left alone", async () => {
    const path = await tinyModel({ kind });
    const plain = generate(path, { speculate: false });
    const drafted = generate(path, { draftModel: modelFiles(await tinyModel({ kind, seed: 2 })) });
    expect(drafted.drafts).toBe(true);
    expect(drafted.reply.trace.sampled).toEqual(plain.reply.trace.sampled);
    expect(drafted.guesses).toBeLessThan(plain.steps / 2);
  });
});

test("a model's own prediction head is used, and changes nothing", async () => {
  const path = await tinyModel({ kind: "hybrid", mtp: true });
  const plain = generate(path, { speculate: false });
  const drafted = generate(path, {});
  expect([plain.drafts, drafted.drafts]).toEqual([false, true]);
  expect(drafted.reply.trace.sampled).toEqual(plain.reply.trace.sampled);
  expect(largestDifference(drafted.logits, plain.logits)).toBeLessThan(0.1);
});

test("drafts are checked under the call grammar", async () => {
  const path = await familyModel(families.plain);
  const call = '<tool_call>{"name":"switch","arguments":{"on":true}}</tool_call>';
  const forced = { callable: [switchTool], toolChoice: "required" };
  const first = generate(path, { speculate: false }, forced).reply;
  const messages = [user(`Like ${Buffer.from(first.trace.sampled).toString()} or ${call}`)];
  const plain = generate(path, { speculate: false }, { ...forced, messages });
  const drafted = generate(path, {}, { ...forced, messages });
  expect(drafted.guesses).toBeGreaterThan(0);
  expect(drafted.reply.trace.sampled).toEqual(plain.reply.trace.sampled);
  expect(JSON.parse(drafted.reply.calls[0].arguments).on).toBeBoolean();
});

test("what the grammar forces is drafted, though the prompt does not hold it", async () => {
  const path = await familyModel(families.plain);
  const schema = { enum: ["The quick brown fox jumps over a lazy dog, and then it has some tea."] };
  const [plain, drafted] = [false, true].map((speculate) => generate(path, { speculate }, { schema }));
  expect(drafted.reply.text).toContain(schema.enum[0]);
  expect(drafted.reply.trace.sampled).toEqual(plain.reply.trace.sampled);
  expect(drafted.steps).toBeLessThan(plain.steps - 50);
});

describe("the costs of a device", () => {
  /** Times every size of batch on a device where `rows` take `steps(rows)`. */
  function learn(costs, steps, sizes = [1, 2, 4, 8, 16, 32, 64]) {
    for (const rows of sizes) {
      [1, 1, 50, 1, 1].forEach((load) => costs.recordBatch(rows, 1000, 20 * steps(rows) * load));
    }
    return costs;
  }
  const lengthFor = (costs, chance, most, perGuess = 0) =>
    bestDraft(Array(most).fill(chance), { costs, perGuess, undoable: Infinity, plainGain: 1 }).length;

  test("decide how far to draft, and whether a prediction head is used", () => {
    using home = scratchHome();
    const open = (name) => new MeasuredCosts("gpu", join(home.path, name));
    const wide = learn(open("wide"), (rows) => 1 + (rows - 1) / 64);
    const narrow = learn(open("narrow"), (rows) => rows);
    for (let draft = 0; draft < 10; draft++) {
      learn(narrow, (rows) => rows, [lengthFor(narrow, 0.99, 63) + 1]);
    }
    expect(lengthFor(wide, 0.99, 63)).toBeGreaterThan(60);
    expect(lengthFor(narrow, 0.99, 63)).toBe(0);
    expect(lengthFor(wide, 0.8, 4, 0.1)).toBeGreaterThan(0);
    expect(lengthFor(open("guess"), 0.7, 4, 0.1)).toBe(0);
    [1, 2, 3].forEach(() => wide.recordModelDraft(4, 1000, 4 * 20));
    expect(lengthFor(wide, 0.8, 4, wide.ofModelDraft())).toBe(0);
  });

  test("lead to the size of batch that the kernels favour, though nothing shorter or longer pays as well", () => {
    using home = scratchHome();
    const tiled = (rows) => 6.5 * Math.floor(rows / 16) + 0.75 * (rows % 16) + (rows < 16 ? 0.25 : 0);
    const costs = learn(new MeasuredCosts("cpu", join(home.path, "costs.json")), tiled, [1]);
    for (let draft = 0; draft < 10; draft++) {
      learn(costs, tiled, [lengthFor(costs, 0.99, 63) + 1]);
    }
    expect(lengthFor(costs, 0.99, 63)).toBe(15);
  });

  test("are kept for the next load, and fade if they are never confirmed", () => {
    using home = scratchHome();
    const path = join(home.path, "costs.json");
    const first = learn(new MeasuredCosts("gpu", path), (rows) => rows);
    learn(new MeasuredCosts("gpu", join(home.path, "deleted/costs.json")), (rows) => rows).save();
    expect(existsSync(join(home.path, "deleted"))).toBe(false);
    first.recordReading(512, 400);
    first.save();
    const loads = [1, 2, 3].map(() => {
      const costs = new MeasuredCosts("gpu", path);
      const known = [Math.round(costs.ofBatch(64)), costs.readingBatch(4096, {})];
      costs.recordReading(512, 400);
      costs.save();
      return known;
    });
    expect(loads).toEqual([
      [64, 512],
      [64, 512],
      [Math.round(first.guessed.ofBatch(64)), 512],
    ]);
    for (const damaged of ["", "[1]", '{"64":[null,"x",-1,{}],"reading":7}']) {
      writeFileSync(path, damaged);
      expect(new MeasuredCosts("gpu", path).ofBatch(64)).toBe(first.guessed.ofBatch(64));
    }
  });
});

describe("the speculator", () => {
  const model = { facts: { recurrent: false, drafts: false, recurrentSnapshots: 0 } };
  const random = (seed, length, alphabet) =>
    Array.from({ length }, (_, index) => Bun.hash.murmur32v3(`${seed} ${index}`) % alphabet);

  /** How many batches it takes to write `reply` after `prompt`, and how many guesses are wasted. */
  function simulate(prompt, reply, experience = new Experience()) {
    const setting = { model, costs: guessedCosts("cpu"), experience, forced: () => [] };
    const speculator = new Speculator(setting, prompt);
    const totals = { steps: 0, wasted: 0 };
    for (let written = 0; written < reply.length; totals.steps++) {
      const draft = speculator.propose({ most: 31, replies: 1 });
      const wrong = draft.findIndex((token, index) => token !== reply[written + index]);
      const accepted = wrong < 0 ? draft.length : wrong;
      reply.slice(written, written + accepted + 1).forEach((token) => speculator.observe(token));
      totals.wasted += draft.length - accepted;
      written += accepted + 1;
    }
    return totals;
  }

  test("keeps its place after an edit, among lines that resemble each other", () => {
    const line = (number) => [1000 + number, ...random(1, 10, 500), 2000 + number, ...random(2, 10, 500)];
    const file = Array.from({ length: 10 }, (_, number) => line(number)).flat();
    const index = new NgramIndex(file);
    const edited = [...file.slice(0, 47), 7777, 8888, ...file.slice(48, 51)];
    edited.forEach((token) => index.push(token));
    expect(index.continuation(40)).toEqual(file.slice(51, 91));
  });

  test("takes a copy up again one token after a name has been replaced", () => {
    const file = random(1, 200, 5000);
    const index = new NgramIndex(file);
    [...file.slice(0, 50), 7777, file[51]].forEach((token) => index.push(token));
    expect(index.continuation(40)).toEqual(file.slice(52, 92));
  });

  test("does not trust short matches in prose because they held in an earlier reply", () => {
    const experience = new Experience();
    const phrases = Array.from({ length: 60 }, (_, index) => random(index, 20, 5000));
    simulate(phrases.flat(), phrases.toReversed().flat(), experience);
    const prose = [1, 2, 3, ...random(1, 40, 5000), 1, 2, 3, 4];
    expect(simulate([], prose, experience).wasted).toBe(0);
  });

  test("drafts far ahead while a file is being copied", () => {
    const file = random(1, 1000, 500);
    expect(simulate(file, file).steps).toBeLessThan(80);
  });

  test("backs off on text whose matches lead nowhere", () => {
    expect(simulate(random(1, 2000, 5), random(2, 2000, 5)).wasted).toBeLessThan(20);
  });

  test("risks less when a rejection costs the whole batch", () => {
    const chances = Array(31).fill(0.93);
    const length = (undoable) =>
      bestDraft(chances, { costs: guessedCosts("cpu"), perGuess: 0, undoable, plainGain: 1 }).length;
    expect(length(0)).toBeLessThan(length(Infinity));
  });

  test("a match is always a true repeat of the end", async () => {
    const property = fc.property(fc.array(fc.nat(2), { maxLength: 80 }), (tokens) => {
      const index = new NgramIndex([]);
      tokens.forEach((token) => index.push(token));
      const { next, length } = index.match ?? { next: 0, length: 0 };
      expect(tokens.slice(next - length, next)).toEqual(tokens.slice(tokens.length - length));
      expect(next).toBeLessThan(Math.max(1, tokens.length));
    });
    await fc.assert(property, { seed: 1, numRuns: 500 });
  });
});
