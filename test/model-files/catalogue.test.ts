import { expect, test } from "bun:test";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import * as fc from "fast-check";
import { formatBytes } from "../../src/core/text.ts";
import { CATALOGUE, estimateSpeed, suggestModels } from "../../src/engine/local/models/catalogue.ts";
import { expectGolden } from "../support/golden.ts";

const GIB = 2 ** 30;

const mac = (size, chip = "M4", share = size > 32 ? 3 / 4 : 2 / 3) => ({
  memoryBytes: size * GIB,
  gpu: { name: `Apple ${chip}`, bytes: size * GIB * share, unified: true },
});
const pc = (size, card = 0) => ({
  memoryBytes: size * GIB,
  gpu: card === 0 ? undefined : { name: "A card", bytes: card * GIB, unified: false },
});
const nameOf = ({ repository, quant }) => `${repository.replace(/^.*\/|-GGUF/g, "")} ${quant}`;
const rank = (machine) => CATALOGUE.indexOf(suggestModels(machine).strongest.model);

test("more memory, in the machine or in its GPU, never gets a weaker first choice", async () => {
  const size = fc.integer({ min: 1, max: 1024 }).map((quarters) => quarters / 4);
  const more = fc.nat({ max: 256 }).map((quarters) => quarters / 4);
  const property = fc.property(size, more, more, more, (memory, card, added, addedToCard) => {
    expect(rank(pc(memory + added, card + addedToCard))).toBeGreaterThanOrEqual(rank(pc(memory, card)));
    expect(rank(mac(memory + added))).toBeGreaterThanOrEqual(rank(mac(memory)));
  });
  await fc.assert(property, { seed: 16, numRuns: 500 });
});

test.each([
  [mac(8), "Qwen3.5-4B Q4_K_M"],
  [mac(18), "Qwen3.5-9B Q4_K_M"],
  [mac(24), "Qwen3.8-27B UD-Q3_K_XL"],
  [mac(64), "Qwen3.8-27B UD-Q4_K_M"],
  [pc(15.3), "Qwen3.5-9B Q4_K_M"],
  [pc(15.3, 24), "Qwen3.8-27B UD-Q4_K_M"],
])("%j gets %s", (machine, name) => {
  expect(nameOf(suggestModels(machine).strongest.model)).toBe(name);
});

test("a machine that fits nothing is shown the smallest model, with no window", () => {
  expect(suggestModels(pc(2)).strongest).toMatchObject({ model: CATALOGUE[0], window: undefined });
});

// From sudoingX/qwen38-mtp `sweeps/apple-silicon.md`, and llama.cpp's `benches/mac-m2-ultra`.
test.each([
  ["M4", 5.8, 13.1e9, undefined],
  ["M3 Ultra", 22.8, 22e9, undefined],
  ["M5 Max", 24.9, 16.5e9, undefined],
  ["M2 Ultra", 79, 32.5e9, 3.3 / 30.5],
  ["M2 Ultra", 130, 12.1e9, 3.6 / 20.9],
])(
  "the estimate for an %s is within a fifth of the published %d tokens/s",
  (chip, speed, bytes, activeShare) => {
    const model = { bytes, activeShare, projectorBytes: 0, cacheBytes: 0 };
    expect(Math.abs(estimateSpeed(model, mac(96, chip)) / speed - 1)).toBeLessThan(0.2);
  },
);

test("the manual's table of tiers is what plank would choose", () => {
  const macs = {
    8: "M2",
    16: "M4",
    24: "M4",
    32: "M4",
    48: "M4 Pro",
    64: "M4 Max",
    96: "M3 Ultra",
    128: "M4 Max",
    192: "M2 Ultra",
  };
  const tiers = [
    ...Object.entries(macs).map(([size, chip]) => ({
      name: `Mac, ${size} GB (${chip})`,
      ...mac(Number(size), chip),
    })),
    ...[8, 16, 32, 128].map((size) => ({ name: `No GPU, ${size} GB`, ...pc(size) })),
    ...[8, 16, 24].map((card) => ({ name: `Card of ${card} GB, and 32 GB`, ...pc(32, card) })),
    { name: "Card of 24 GB, and 96 GB", ...pc(96, 24) },
  ];
  const cell = ({ model, window, tokensPerSecond }) =>
    `${nameOf(model)}, ${formatBytes(model.bytes + model.projectorBytes)}, ${window / 1024}k, ${Math.round(tokensPerSecond)}/s`;
  const rows = tiers.map(({ name, ...machine }) => {
    const { strongest, fastest } = suggestModels(machine);
    return `| ${name} | ${cell(strongest)} | ${fastest === strongest ? "The same" : cell(fastest)} |`;
  });
  const table = ["| Machine | Strongest | Fastest |", "| --- | --- | --- |", ...rows].join("\n");
  const path = join(import.meta.dir, "../../docs/models.md");
  const current = readFileSync(path, "utf8").replace(
    /(?<=<!-- tiers -->\n)[^]*(?=<!-- \/tiers -->)/,
    `\n${table}\n\n`,
  );
  expectGolden(path, current);
  expect(current).toContain(table);
});
