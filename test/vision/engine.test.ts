import { describe, expect, test } from "bun:test";
import * as fc from "fast-check";
import {
  endOfBatch,
  isCell,
  outsideRun,
  positionAfter,
  runOfCells,
} from "../../src/engine/local/vision/cells.ts";
import { measureProjector, planWithProjector } from "../../src/engine/local/vision/projector.ts";
import { tinyProjector } from "../models/tiny-projector.ts";
import { tinyModel } from "../models/tiny.ts";
import {
  finish,
  job,
  largestDifference,
  libraries,
  modelFiles,
  openRuntime,
  request,
  scratchHome,
  spell,
  start,
  user,
} from "../support/engine.ts";
import { asImage, png, tiles } from "./pictures.ts";

const projectorOf = async (...options) => ({
  ...modelFiles(await tinyProjector(...options)),
  mostTokens: 384,
});
const gemma = await projectorOf("gemma3");
const qwen = await projectorOf("qwen3vl_merger");
const dense = await tinyModel({ kind: "dense" });
const hybrid = await tinyModel({ kind: "hybrid" });

const first = asImage(tiles(384, 256, 1));
const second = asImage(tiles(384, 256, 2));
const showing = (...images) => ({ ...user("What is this?"), images });
const length = ({ usage }) => usage.promptTokens + usage.generatedTokens;
const notices = ({ events }) => events.filter(({ type }) => type === "notice").map(({ text }) => text);
/** Batches of different sizes round differently, by up to 0.002. */
const ROUNDING = 0.01;

function logitsFor(runtime, messages) {
  const { usage } = runtime.weigh(request(messages), [], job());
  return { usage, logits: runtime.placed.model.lastLogits() };
}

describe.each([
  ["dense", dense, gemma, 36, 36],
  ["sliding-window", await tinyModel({ kind: "sliding" }), gemma, 36, 36],
  ["hybrid M-RoPE", hybrid, qwen, 96, 12],
])("a %s model", (_name, model, projector, cells, positions) => {
  function coldLogits(messages) {
    using home = scratchHome();
    using runtime = openRuntime(home, model, { projector });
    return logitsFor(runtime, messages).logits;
  }

  test("samples a reply from an image, which takes its own number of positions", () => {
    using home = scratchHome();
    using runtime = openRuntime(home, model, { projector });
    const reply = runtime.generate(request([showing(first)]), job());
    const { tokens, position } = runtime.cache.sequence;
    expect(reply.trace.sampled.length).toBeGreaterThan(0);
    expect(tokens.filter(isCell)).toHaveLength(cells);
    expect(tokens.length - position).toBe(cells - positions);
  });

  test("gives other logits for another image, and the right ones after going back", () => {
    using home = scratchHome();
    using runtime = openRuntime(home, model, { projector });
    const one = logitsFor(runtime, [showing(first)]).logits;
    const other = logitsFor(runtime, [showing(second)]).logits;
    expect(largestDifference(one, other)).toBeGreaterThan(4 * ROUNDING);
    expect(largestDifference(other, coldLogits([showing(second)]))).toBeLessThan(ROUNDING);
  });

  test("re-reads nothing in a later turn, a branch or a new process", () => {
    using home = scratchHome();
    const messages = [showing(first)];
    {
      using runtime = openRuntime(home, model, { projector });
      messages.push(runtime.generate(request(messages), job()), showing(second, first));
      messages.push(runtime.generate(request(messages), job()));
      expect(messages[3].usage.reusedTokens).toBe(length(messages[1]));
      runtime.save();
    }
    using runtime = openRuntime(home, model, { projector });
    for (const text of ["And now?", "Or rather this?"]) {
      const { usage, logits } = logitsFor(runtime, [...messages, user(text)]);
      expect(usage.reusedTokens).toBeGreaterThanOrEqual(length(messages[3]));
      expect(largestDifference(logits, coldLogits([...messages, user(text)]))).toBeLessThan(ROUNDING);
    }
  });

  test("is exact after an interrupt inside the image", () => {
    using home = scratchHome();
    using runtime = openRuntime(home, model, { projector });
    const frame = runtime.generate(request([showing(second)]), job()).trace.framed;
    const cancelled = job();
    const outcome = start(runtime, 0, "generate", request([showing(first)]), cancelled);
    const { showImages } = outcome.task;
    // The flag is raised only once the scheduler has made its own check.
    outcome.task.showImages = () => (showImages(), cancelled.cancel.fill(1));
    expect(finish(runtime, [outcome])[0].stop).toBe("interrupted");
    expect(runtime.cache.sequence.tokens.length).toBeLessThan(frame.length);
    const { logits } = logitsFor(runtime, [showing(first)]);
    expect(largestDifference(logits, coldLogits([showing(first)]))).toBeLessThan(ROUNDING);
  });
});

test.each([
  ["a prediction head", await tinyModel({ kind: "hybrid", mtp: true }), qwen, undefined],
  ["a hybrid draft model", hybrid, qwen, modelFiles(hybrid)],
  ["a dense draft model", hybrid, qwen, modelFiles(dense)],
  ["a draft model and a plain projector", dense, gemma, modelFiles(dense)],
])("with %s, the reply to an image is the one without drafts", (_name, model, projector, draftModel) => {
  const sampled = (options) => {
    using home = scratchHome();
    using runtime = openRuntime(home, model, { projector, ...options });
    expect(runtime.placed.model.facts.drafts).toBe(options.speculate);
    return runtime.generate(request([showing(first, first)]), job()).trace.sampled;
  };
  expect(sampled({ speculate: true, draftModel })).toEqual(sampled({ speculate: false }));
});

test("a large image is held to the budget, and what is transparent is white", () => {
  using home = scratchHome();
  using runtime = openRuntime(home, hybrid, { projector: qwen });
  const plain = (colour) => logitsFor(runtime, [showing(asImage(png(1024, 768, () => colour)))]).logits;
  expect(largestDifference(plain([0, 0, 0, 0]), plain([255, 255, 255, 255]))).toBeLessThan(ROUNDING);
  expect(runtime.cache.sequence.tokens.filter(isCell).length).toBeWithin(300, 385);
});

test.each([
  ["no projector", undefined, 0],
  ["another projector", await projectorOf("qwen3vl_merger", { seed: 2 }), 96],
])("a conversation with an image goes on under %s", (_name, projector, cells) => {
  using home = scratchHome();
  const messages = [showing({ ...first, text: "spare words" })];
  {
    using runtime = openRuntime(home, hybrid, { projector: qwen });
    messages.push(runtime.generate(request(messages), job()), user("Again"));
  }
  using runtime = openRuntime(home, hybrid, { projector });
  const { framed } = runtime.generate(request(messages), job()).trace;
  expect(framed.filter(isCell)).toHaveLength(cells);
  expect(
    spell(
      runtime,
      framed.filter((token) => !isCell(token)),
    ).includes("spare words"),
  ).toBe(cells === 0);
});

test.each([
  [
    "a projector for another model",
    await projectorOf("gemma3", { width: 32 }),
    first,
    {},
    /Cannot load .*mismatch/,
  ],
  ["a broken image", gemma, asImage(tiles(64, 64).subarray(0, 60)), {}, /not a whole PNG or JPEG/],
  [
    "a batch smaller than a non-causal image",
    gemma,
    first,
    { batch: 32 },
    /engine.batch must be at least 36/,
  ],
])("%s gets one warning, and the turns go on", (_name, projector, image, options, warning) => {
  using home = scratchHome();
  using runtime = openRuntime(home, dense, { projector, ...options });
  const work = job();
  const reply = runtime.generate(request([showing(image)]), work);
  runtime.generate(request([showing(image), reply, user("More")]), work);
  expect(spell(runtime, reply.trace.framed)).toContain("this model cannot see");
  expect(notices(work)).toEqual([expect.stringMatching(warning)]);
});

test("the projector is counted in the plan, but never keeps the model from loading", () => {
  const own = { hostBytes: 1000, gpuBytes: 0 };
  const projector = measureProjector({ ...qwen, libraries, onGpu: false });
  const within = (most) =>
    planWithProjector({ smallest: own, largest: own, projector }, ({ smallest }) => {
      if (smallest.hostBytes > most) {
        throw new Error("too large");
      }
      return { bytes: smallest.hostBytes };
    });
  expect(within(1e9).bytes).toBeGreaterThan(1000 + Bun.file(qwen.path).size);
  expect(within(1000)).toEqual({ bytes: 1000, projectorFits: false });
});

test("no batch or cut parts a run, even between two copies of one image", async () => {
  const shape = fc.integer({ min: 1, max: 9 }).map((side) => ({ cells: side * side, positions: side }));
  const property = fc.property(
    fc.array(fc.option(shape)),
    fc.integer({ min: 1, max: 9 }),
    (shapes, batch) => {
      const pieces = shapes.map((each) => (each ? runOfCells("key", 0, each) : [7]));
      const tokens = pieces.flat();
      const seams = [0, ...pieces.map((_, index) => pieces.slice(0, index + 1).flat().length)];
      expect([...Int32Array.from(tokens)]).toEqual(tokens);
      expect(positionAfter(tokens, tokens.length)).toBe(
        shapes.reduce((sum, each) => sum + (each?.positions ?? 1), 0),
      );
      for (let at = 0; at < tokens.length; at++) {
        expect(outsideRun(tokens, at)).toBe(seams.findLast((seam) => seam <= at));
      }
      for (const start of seams.slice(0, -1)) {
        expect(seams).toContain(endOfBatch(tokens, start, Math.min(start + batch, tokens.length)));
      }
    },
  );
  await fc.assert(property, { seed: 1, numRuns: 40 });
});
