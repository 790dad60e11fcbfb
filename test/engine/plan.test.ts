import { describe, expect, test } from "bun:test";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import * as fc from "fast-check";
import { measure, needOf } from "../../src/engine/local/fit/measure.ts";
import { planMemory } from "../../src/engine/local/fit/plan.ts";
import { Model } from "../../src/engine/local/native/model.ts";
import { encodeGguf, floatTensor } from "../models/gguf-writer.ts";
import { tinyProjector } from "../models/tiny-projector.ts";
import { describeTinyModel, tinyModel } from "../models/tiny.ts";
import { library, modelFiles, openRuntime, scratchHome } from "../support/engine.ts";

const GB = 1e9;

/** Weights, and a cache that grows by `perToken` bytes. */
function need(weights, perToken, { trainedWindow = 262_144, gpu = false } = {}) {
  const at = (window) => {
    const bytes = weights + window * perToken;
    return gpu ? { hostBytes: 0.1 * GB, gpuBytes: bytes } : { hostBytes: bytes, gpuBytes: 0 };
  };
  return { trainedWindow, smallest: at(4096), largest: at(65_536) };
}

function machine(total, more = {}) {
  return { totalBytes: total, availableBytes: total, gpuFreeBytes: 0, unified: true, holders: [], ...more };
}

const discrete = (gpuFreeBytes) => machine(64 * GB, { gpuFreeBytes, unified: false });

test.each([
  ["plenty of room: 64k", need(2 * GB, 32_000), machine(32 * GB), 65_536, true],
  [
    "the model's own window, if smaller",
    need(GB, 1000, { trainedWindow: 2048 }),
    machine(8 * GB),
    2048,
    true,
  ],
  ["a small model trained for 256k, on 8 GB", need(2.5 * GB, 147_456), machine(8 * GB), 25_600, true],
  [
    "other programs shrink it",
    need(2 * GB, 100_000),
    machine(32 * GB, { availableBytes: 3 * GB }),
    9216,
    true,
  ],
  ["but never refuse it", need(2 * GB, 100_000), machine(32 * GB, { availableBytes: GB }), 4096, true],
  [
    "the window gives way to keep layers on the GPU",
    need(5 * GB, 1e5, { gpu: true }),
    discrete(8 * GB),
    21_504,
    true,
  ],
  ["but only down to 16k", need(20 * GB, 1e5, { gpu: true }), discrete(8 * GB), 16_384, false],
])("%s", (_name, measured, given, window, fitsGpu) => {
  expect(planMemory("m", measured, given, undefined)).toMatchObject({ window, fitsGpu });
});

test("a model that is too large is refused with both sizes", () => {
  expect(() => planMemory("m", need(16 * GB, 0), machine(8 * GB), undefined)).toThrow(
    "m needs 16.0 GB with a window of 4096 tokens, and this machine can spare 6.4 GB. Use a smaller model (plank models).",
  );
  expect(() => planMemory("m", need(GB, 1e6), machine(8 * GB), 32_768)).toThrow("a smaller --ctx");
});

test("a plan never takes what the machine or another plank needs", async () => {
  const size = (most) => fc.integer({ min: 0, max: most }).map((value) => value * 1e8);
  const property = fc.property(
    size(200),
    fc.nat(200_000),
    size(400),
    size(100),
    (weights, perToken, total, held) => {
      const beside = machine(total, { holders: [{ pid: 7, bytes: held }] });
      const smallest = weights + 4096 * perToken;
      try {
        const { window } = planMemory("m", need(weights, perToken), beside, undefined);
        expect(weights + window * perToken + held).toBeLessThanOrEqual(total * 0.8 + 1);
      } catch (error) {
        expect(smallest + held).toBeGreaterThan(total * 0.8 - 1);
        expect(error.exitStatus).toBe(smallest <= total * 0.8 ? 75 : 1);
      }
    },
  );
  await fc.assert(property, { seed: 4, numRuns: 300 });
});

describe("the measurement", () => {
  /** Keys and values of one attention layer of a tiny model, at two bytes each. */
  const LAYER_BYTES_PER_TOKEN = 2 * 32 * 2;
  const TOKENS = 65_536 - 4096;
  /** With batches of one token, attention's masks are too small to hide a missing window. */
  const SMALL = { devices: [], batch: 1, mostOutputs: 1, threads: 1, modelDraftLength: 4 };

  function measured(path, more = {}) {
    using home = scratchHome();
    const model = { ...SMALL, path, ...more };
    const { smallest, largest, repacks } = measure(library, { model, identity: "" }, home.path);
    const layers = (largest.hostBytes - smallest.hostBytes) / TOKENS / LAYER_BYTES_PER_TOKEN;
    return { bytes: smallest.hostBytes, layers: Math.round(layers), repacks };
  }

  test("counts a prediction head's window, and the recurrent states kept to take its drafts back", async () => {
    const path = await tinyModel({ kind: "hybrid", mtp: true });
    const wide = (modelDraftLength) => measured(path, { mtp: true, batch: 64, modelDraftLength }).bytes;
    expect([measured(path).layers, measured(path, { mtp: true }).layers]).toEqual([1, 2]);
    expect(wide(4) - wide(0)).toBeGreaterThanOrEqual(4 * (2 * 32 * 32 * 4));
  });

  test("counts nothing for a head that the file does not have", async () => {
    const path = await tinyModel({ kind: "hybrid" });
    expect(measured(path, { mtp: true, batch: 64 })).toEqual(measured(path, { batch: 64 }));
  });

  test("counts the whole window for a sliding-window draft model, which keeps it", async () => {
    const path = await tinyModel({ kind: "sliding" });
    expect([measured(path).layers, measured(path, { draftPath: path }).layers]).toEqual([1, 3]);
  });

  test("reaches the claim that a loaded model holds, with its head and its projector", async () => {
    const path = await tinyModel({ kind: "hybrid", mtp: true });
    const projector = { ...modelFiles(await tinyProjector("gemma3")), mostTokens: 64 };
    const claimed = (options) => {
      using home = scratchHome();
      using _runtime = openRuntime(home, path, options);
      return JSON.parse(readFileSync(join(home.path, "engines/slot-0.lock"), "utf8")).bytes;
    };
    const withHead = claimed({});
    expect(withHead - claimed({ speculate: false })).toBeGreaterThan(4096 * LAYER_BYTES_PER_TOKEN);
    expect(claimed({ projector }) - withHead).toBeGreaterThan(Bun.file(projector.path).size);
  });

  test("a model whose layers are fitted to the GPUs keeps its head or its draft model", async () => {
    const path = await tinyModel({ kind: "hybrid", mtp: true });
    const fitted = (more) => {
      const model = new Model(library, { ...SMALL, path, window: 4096, batch: 64, fitMargin: 1, ...more });
      model.free();
      return [model.facts.drafts, model.facts.recurrentSnapshots];
    };
    expect(fitted({ mtp: true })).toEqual([true, 4]);
    expect(fitted({ draftPath: path })).toEqual([true, 0]);
  });

  test("names the draft model when that is the one that cannot load", async () => {
    using home = scratchHome();
    const draft = join(home.path, "draft.gguf");
    await Bun.write(draft, "not a model");
    const path = await tinyModel({ kind: "dense" });
    expect(() => openRuntime(home, path, { draftModel: modelFiles(draft) })).toThrow(
      `Cannot load ${draft}: `,
    );
  });

  /** The dense model with 2.4 MB of Q4_K matrices, which a CPU with AVX2 or NEON repacks. */
  async function quantisedModel(folder) {
    const { metadata, tensors } = describeTinyModel({ kind: "dense" });
    const feedForward = 32_768;
    const widened = tensors.map((tensor) => {
      const { name } = tensor;
      if (name.includes("ffn_down")) {
        const data = new Uint8Array(((feedForward * 64) / 256) * 144);
        return { name, shape: [feedForward, 64], type: "q4_k", data };
      }
      const wide = /ffn_(up|gate)/.test(name);
      return wide ? floatTensor(name, [64, feedForward], new Float32Array(64 * feedForward)) : tensor;
    });
    const path = join(folder, "quantised.gguf");
    await Bun.write(path, encodeGguf({ ...metadata, "llama.feed_forward_length": feedForward }, widened));
    return path;
  }

  test("counts the weights that the CPU repacks", async () => {
    using home = scratchHome();
    const [path, plain] = [await quantisedModel(home.path), await tinyModel({ kind: "dense" })];
    const [large, small] = [measured(path), measured(plain)];
    expect([large.repacks, small.repacks]).toEqual([true, false]);
    expect(large.bytes - small.bytes).toBeGreaterThanOrEqual(Bun.file(path).size - Bun.file(plain).size);
  });

  test.skipIf(process.platform !== "linux")(
    "a file is mapped only if its weights are used in place",
    async () => {
      using home = scratchHome();
      const isMapped = (path) => {
        using _runtime = openRuntime(home, path);
        return readFileSync("/proc/self/maps", "utf8").includes(path);
      };
      expect(isMapped(await quantisedModel(home.path))).toBe(false);
      expect(isMapped(await tinyModel({ kind: "dense" }))).toBe(true);
    },
  );

  test("puts the embeddings on a GPU that maps the file, and leaves them off one that copies its layers", () => {
    const on = (gpuMapsFiles) => {
      const [host, gpu] = [GB, 15 * GB].map((weights) => ({ weights, buffers: 0 }));
      const allocations = { host, gpu, gpuMapsFiles, repacks: false, fileBytes: 16 * GB, vocabularySize: 0 };
      return needOf(allocations, { mostOutputs: 1 });
    };
    expect([on(true).gpuBytes, on(false).gpuBytes]).toEqual([16 * GB, 15 * GB]);
    expect(on(false).hostBytes - on(true).hostBytes).toBe(GB);
  });
});
