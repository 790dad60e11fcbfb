import { expect, test } from "bun:test";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { gguf } from "@huggingface/gguf";
import { sampleModel } from "../../src/engine/local/self-test/sample-model.ts";
import { loadSample, tryDecoding, tryState } from "../../src/engine/local/self-test/trials.ts";
import { library } from "../support/engine.ts";
import { workspace } from "../support/plank.ts";

/** The real model, with one of its calls gone wrong. */
function faulty(model, overrides) {
  return new Proxy(model, { get: (target, key) => overrides[key] ?? target[key] });
}

test("each trial passes on the real libraries, and fails on the fault that it looks for", async () => {
  using space = workspace();
  const path = join(space.cwd, "sample.gguf");
  writeFileSync(path, sampleModel());
  expect((await gguf(path, { allowLocalFile: true })).tensorInfos).toHaveLength(21);
  const [model, cpu] = [loadSample(library, path), loadSample(library, path)];
  const withLogits = (change) => faulty(model, { lastLogits: () => model.lastLogits().map(change) });
  const forgetful = faulty(model, {
    decode(tokens, _position, outputs) {
      model.truncate(0);
      return model.decode(tokens, 0, outputs);
    },
  });
  try {
    tryDecoding(model, cpu);
    tryState(model);
    expect(() => tryDecoding(withLogits(() => NaN))).toThrow("not numbers");
    expect(() => tryDecoding(withLogits(() => 0))).toThrow("all zero");
    expect(() => tryDecoding(forgetful)).toThrow("one at a time");
    expect(() => tryDecoding(withLogits(Math.abs), cpu)).toThrow("from the CPU's");
    expect(() => tryState(faulty(model, { restoreState() {} }))).toThrow("after the state is restored");
  } finally {
    model.free();
    cpu.free();
  }
});
