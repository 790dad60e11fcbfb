import { expect, test } from "bun:test";
import * as fc from "fast-check";
import { planMemory } from "../../src/engine/local/fit/plan.ts";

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
  ["L3: a small model trained for 256k, on 8 GB", need(2.5 * GB, 147_456), machine(8 * GB), 25_600, true],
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
