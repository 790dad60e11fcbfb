import { Model } from "../../src/engine/local/native/model.ts";
import { realModel } from "../models/real.ts";
import { library } from "../support/engine.ts";
import { THREADS } from "./support/measure.ts";

const DEPTH = 1536;
const DRAFT_SIZES = [2, 8, 32, 64];

const variants = {
  defaults: {},
  "batch 128": { batch: 128 },
  "flash attention off": { flashAttention: "off" },
  "q8_0 cache": { kvType: "q8_0" },
  "1 thread": { threads: 1 },
};

/** What the engine's settings cost, and what a batch of guesses costs beside one token. */
export default async function batches() {
  const path = await realModel();
  return Object.entries(variants).flatMap(([name, variant]) => {
    const options = {
      path,
      devices: [],
      window: 4096,
      batch: 512,
      mostOutputs: 64,
      threads: Number(THREADS),
      ...variant,
    };
    const model = new Model(library, options);
    const starts = Array.from({ length: DEPTH / options.batch }, (_, index) => index * options.batch);
    const prefill = starts.reduce((sum, start) => sum + time(model, start, options.batch, 0), 0);
    const best = (size) => Math.min(...Array.from({ length: 4 }, () => time(model, DEPTH, size, size)));
    const single = best(1);
    const drafts = name === "defaults" ? DRAFT_SIZES : DRAFT_SIZES.slice(-1);
    const costs = drafts.map((size) => ({
      name: `${name}: a batch of ${size}`,
      value: best(size) / single,
      unit: "steps",
    }));
    model.free();
    return [
      { name: `${name}: prefill of ${DEPTH}`, value: (DEPTH * 1000) / prefill, unit: "tokens/s" },
      { name: `${name}: decode after it`, value: 1000 / single, unit: "tokens/s" },
      ...costs,
    ];
  });
}

function time(model, position, size, outputs) {
  const tokens = Array.from({ length: size }, (_, index) => 100 + ((position + index * 7) % 5000));
  model.truncate(position);
  const started = performance.now();
  model.decode(tokens, position, outputs);
  return performance.now() - started;
}
