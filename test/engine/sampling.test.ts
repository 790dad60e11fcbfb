import { expect, test } from "bun:test";
import { join } from "node:path";
import * as fc from "fast-check";
import { encodeGguf } from "../../src/engine/local/self-test/gguf-writer.ts";
import { describeTinyModel } from "../models/tiny.ts";
import { openRuntime, request, scratchHome, user } from "../support/engine.ts";

/** llama.cpp penalises the tokens among so many of the latest. */
const REMEMBERED = 64;

/** Runs `check` with a function that samples once from given logits, after `earlier` tokens. `keys` join the model's metadata. */
async function withSampler(check, keys = {}) {
  using home = scratchHome();
  const { metadata, tensors } = describeTinyModel({ kind: "dense" });
  const path = join(home.path, "model.gguf");
  await Bun.write(path, encodeGguf({ ...metadata, ...keys }, tensors));
  using runtime = openRuntime(home, path);
  const { model } = runtime.placed;
  const syntax = runtime.chat.dialect.syntax(request([user("Hi")], { thinking: "off" }));
  const defaults = {
    temperature: 1,
    topP: 1,
    topK: 1,
    minP: 0,
    presencePenalty: 0,
    repeatPenalty: 1,
    seed: 1,
  };
  model.decode([1], 0, 1);
  await check(model.facts.vocabularySize, (logits, options, earlier = []) => {
    const sampler = runtime.chat.layer.begin(syntax, { ...defaults, ...options });
    earlier.forEach((token) => model.sample(sampler, 0, token));
    model.logits(0).set(logits);
    const token = model.sample(sampler, 0);
    model.dropSampler(sampler);
    return token;
  });
}

/** Distinct logits, and the tokens from likeliest to least. */
function ranked(size, seed) {
  const key = (token) => Bun.hash.murmur32v3(`${seed} ${token}`);
  const order = Array.from({ length: size }, (_, token) => token).sort((a, b) => key(a) - key(b));
  const logits = new Float32Array(size);
  order.forEach((token, rank) => (logits[token] = 2 - rank / size));
  return { logits, order };
}

test("a penalty on all the likeliest tokens lets the next one win", () =>
  withSampler((size, sample) => {
    const penalties = fc.constantFrom({ presencePenalty: 2 }, { repeatPenalty: 4 });
    const property = fc.property(fc.nat(), fc.nat(REMEMBERED), penalties, (seed, used, options) => {
      const { logits, order } = ranked(size, seed);
      expect(sample(logits, options, order.slice(0, used))).toBe(order[used]);
    });
    return fc.assert(property, { seed: 1, examples: [[1, REMEMBERED, { presencePenalty: 2 }]] });
  }));

test("the tokens that a model suppresses never win, however likely", () => {
  const suppressed = [3, 100, 200];
  return withSampler(
    (size, sample) => {
      const { logits, order } = ranked(size, 1);
      suppressed.forEach((token, index) => (logits[token] = 10 + index));
      expect(sample(logits, {})).toBe(order.find((token) => !suppressed.includes(token)));
    },
    { "tokenizer.ggml.suppress_tokens": { i32: suppressed } },
  );
});

test("the likeliest token wins wherever it lies, also among impossible ones", () =>
  withSampler((size, sample) => {
    for (let token = 0; token < size; token++) {
      const logits = new Float32Array(size).fill(-Infinity).with(token, 0);
      expect(sample(logits, { topK: 20 })).toBe(token);
    }
  }));

test("a negative penalty lets the least likely token win", () =>
  withSampler((size, sample) => {
    const { logits, order } = ranked(size, 1);
    for (const options of [{ presencePenalty: -2 }, { repeatPenalty: 0.25 }]) {
      expect(sample(logits, options, order.slice(-1))).toBe(order.at(-1));
    }
  }));

test("top-k draws what the whole vocabulary would give, were the others impossible", () =>
  withSampler((size, sample) => {
    const property = fc.property(fc.nat(), fc.integer({ min: 1, max: size - 1 }), (seed, topK) => {
      const { logits, order } = ranked(size, seed);
      const kept = new Set(order.slice(0, topK));
      const only = logits.map((logit, token) => (kept.has(token) ? logit : -Infinity));
      expect(sample(logits, { topK, seed })).toBe(sample(only, { topK: size, seed }));
    });
    return fc.assert(property, { seed: 1 });
  }));
