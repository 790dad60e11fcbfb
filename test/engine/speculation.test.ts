import { describe, expect, test } from "bun:test";
import * as fc from "fast-check";
import { Decoder } from "../../src/engine/local/decode/decoder.ts";
import { bestDraftLength } from "../../src/engine/local/decode/draft-policy.ts";
import { NgramIndex } from "../../src/engine/local/decode/ngrams.ts";
import { Speculator } from "../../src/engine/local/decode/speculator.ts";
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
      runtime.generate(
        request([user("Say something.")], { sampling: { maxTokens: 1, temperature: 0 } }),
        job(),
      );
      sequence.clear();
      sequence.append(framed, 1);
      let proposals = 0;
      const oracle = {
        begin() {},
        observe() {},
        settle() {},
        propose(_last, position, most) {
          const [length, wrongAt] = plan[proposals++ % plan.length];
          const from = position + 1 - framed.length;
          const truth = [...sampled, 1, 2, 3].slice(from, from + Math.min(length, most));
          return truth.map((token, index) => (index === wrongAt ? (token + 1) % 256 : token));
        },
      };
      const options = { mostTokens: 120, isCancelled: () => false, accept: () => true };
      expect(new Decoder(runtime.placed.model, sequence, oracle).run(options).sampled).toEqual(sampled);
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

describe("the speculator", () => {
  const facts = { recurrent: false, drafts: false, recurrentSnapshots: 0 };
  const random = (seed, length, alphabet) =>
    Array.from({ length }, (_, index) => Bun.hash.murmur32v3(`${seed} ${index}`) % alphabet);

  /** How many batches it takes to write `reply` after `prompt`, and how many guesses are wasted. */
  function simulate(prompt, reply) {
    const speculator = new Speculator({ facts }, false);
    const totals = { steps: 0, wasted: 0 };
    speculator.begin(prompt);
    for (let written = 0; written < reply.length; totals.steps++) {
      const draft = speculator.propose(0, 0, 31);
      const wrong = draft.findIndex((token, index) => token !== reply[written + index]);
      const accepted = wrong < 0 ? draft.length : wrong;
      reply.slice(written, written + accepted + 1).forEach((token) => speculator.observe(token));
      totals.wasted += draft.length - accepted;
      written += accepted + 1;
    }
    return totals;
  }

  test("drafts far ahead while a file is being copied", () => {
    const file = random(1, 1000, 500);
    expect(simulate(file, file).steps).toBeLessThan(80);
  });

  test("backs off on text whose matches lead nowhere", () => {
    expect(simulate(random(1, 2000, 5), random(2, 2000, 5)).wasted).toBeLessThan(20);
  });

  test("risks less when a rejection costs the whole batch", () => {
    const chances = Array(31).fill(0.93);
    const length = (redoesOnRejection) =>
      bestDraftLength(chances, { fixed: 0.2, perToken: 0.35, redoesOnRejection });
    expect(length(true)).toBeLessThan(length(false));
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
