import { describe, expect, test } from "bun:test";
import { macMemory } from "../../src/engine/local/fit/host-memory.ts";
import { describeMachine } from "../../src/engine/local/fit/load.ts";
import { needOf } from "../../src/engine/local/fit/measure.ts";
import { GPU_MARGIN_BYTES, planMemory, withSequences } from "../../src/engine/local/fit/plan.ts";
import { suggestModels } from "../../src/engine/local/models/catalogue.ts";

const GIB = 2 ** 30;
const PAGE = 16_384;

function vmStat({ wired, compressor, anonymous, purgeable = 0 }) {
  return `Mach Virtual Memory Statistics: (page size of ${PAGE} bytes)
Pages free:                                     3985.
Pages active:                                 287293.
Pages wired down:                             ${wired / PAGE}.
Pages purgeable:                                ${purgeable / PAGE}.
"Translation faults":                    15584634459.
File-backed pages:                            170326.
Anonymous pages:                              ${anonymous / PAGE}.
Pages stored in compressor:                   737092.
Pages occupied by compressor:                 ${compressor / PAGE}.
`;
}

test("a Mac has available what is not wired, compressed or still in programs once compressed", () => {
  const statistics = vmStat({ wired: 2 * GIB, compressor: 3 * GIB, anonymous: 7 * GIB, purgeable: GIB });
  expect(macMemory(16 * GIB, statistics).availableBytes).toBe(8 * GIB);
  expect(macMemory(16 * GIB, "vm_stat: not permitted").availableBytes).toBe(16 * GIB);
});

/** What the engine would measure of a suggested model and its projector, with Qwen's vocabulary. */
function measured({ bytes, projectorBytes, cacheBytes }) {
  const at = (window) => {
    const gpu = { weights: bytes, buffers: projectorBytes + 0.75e9 + cacheBytes * window };
    const allocations = { host: { weights: 0, buffers: 0 }, gpu, gpuMapsFiles: true, fileBytes: bytes };
    return needOf({ ...allocations, layers: 32, vocabularySize: 248_320 }, { mostOutputs: 64 });
  };
  return { trainedWindow: 262_144, smallest: at(4096), largest: at(65_536), at };
}

// Metal's limit is two thirds of the memory up to 32 GB, and three quarters above. Some report a larger share.
describe.each([
  [8, 2 / 3],
  [16, 2 / 3],
  [16, 3 / 4],
  [24, 2 / 3],
  [24, 3 / 4],
  [32, 2 / 3],
  [32, 3 / 4],
  [64, 3 / 4],
  [96, 3 / 4],
])("a Mac of %d GB, with %d of it for Metal", (size, share) => {
  const [total, workingSet] = [size * GIB, size * GIB * share];
  const { strongest, fastest } = suggestModels({
    memoryBytes: total,
    gpu: { name: "Apple M4", bytes: workingSet, unified: true },
  });
  const metal = { backend: "MTL", integrated: false, freeBytes: workingSet, totalBytes: workingSet };
  const IDLE = { wired: GIB, compressor: 0, anonymous: GIB };
  const plan = ({ model }, pages = IDLE, holders = []) =>
    planMemory(
      "m",
      measured(model),
      describeMachine(macMemory(total, vmStat(pages)), [metal], holders),
      undefined,
    );

  test("holds each suggestion within the limit, with the promised window and room for other programs", () => {
    for (const offer of [strongest, fastest]) {
      const { window, fitsGpu, bytes } = plan(offer);
      expect([window, fitsGpu]).toEqual([offer.window, true]);
      expect(window).toBeGreaterThanOrEqual(16_384);
      expect(measured(offer.model).at(window).gpuBytes).toBeLessThanOrEqual(workingSet - GPU_MARGIN_BYTES);
      expect(total - bytes).toBeGreaterThanOrEqual(Math.max(3 * GIB, total / 4));
    }
  });

  test("takes extra sequences only from memory that the suggestion leaves over", () => {
    const machine = describeMachine(macMemory(total, vmStat(IDLE)), [metal], []);
    const counts = [1e6, 0.75e9, total].map((gpuBytes) => {
      const extra = { hostBytes: 0, gpuBytes };
      const alone = plan(strongest);
      const { sequences, ...shared } = withSequences(alone, measured(strongest.model), extra, machine);
      expect(shared).toMatchObject({ window: strongest.window, fitsGpu: true });
      expect(shared.bytes - alone.bytes).toBeCloseTo((sequences - 1) * gpuBytes, -1);
      expect(shared.placed.gpuBytes).toBeLessThanOrEqual(workingSet - GPU_MARGIN_BYTES);
      return sequences;
    });
    expect([counts[0], counts[2]]).toEqual([4, 1]);
  });

  test("gives up window to other programs, but keeps enough to work in", () => {
    expect(plan(strongest, { wired: total / 4, compressor: total / 4, anonymous: total / 2 }).window).toBe(
      16_384,
    );
  });

  test("shares Metal's limit with another plank", () => {
    const bytes = workingSet - GPU_MARGIN_BYTES - measured(fastest.model).at(17_408).gpuBytes - 1;
    expect(plan(fastest, IDLE, [{ pid: 7, bytes }])).toMatchObject({ window: 17_408, fitsGpu: true });
  });
});

test("a Mac's GPU is charged only for its own weights when the experts or some layers stay on the CPU", () => {
  const [host, gpu] = [12e9, 4e9].map((weights) => ({ weights, buffers: 0 }));
  const allocations = { host, gpu, gpuMapsFiles: true, fileBytes: 16e9, layers: 40, vocabularySize: 0 };
  const charged = (placement) => needOf(allocations, { mostOutputs: 1, ...placement }).gpuBytes;
  expect([{ cpuMoe: true }, { gpuLayers: 40 }, { gpuLayers: 41 }, {}].map(charged)).toEqual([
    4e9, 4e9, 16e9, 16e9,
  ]);
});
