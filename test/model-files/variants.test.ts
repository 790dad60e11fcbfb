import { expect, test } from "bun:test";
import { join } from "node:path";
import * as fc from "fast-check";
import { formatReference, isSafeFileName, parseReference } from "../../src/engine/local/models/reference.ts";
import { chooseVariant, variantsIn } from "../../src/engine/local/models/variants.ts";

const choose = (names, quant) => chooseVariant(variantsIn(names), quant)?.names[0];

test.each([
  ["m-Q4_K_M.gguf", ["m-Q4_K_S.gguf", "m-UD-Q4_K_M.gguf", "m-Q8_0.gguf", "mmproj-Q4_K_M.gguf"]],
  ["m-UD-Q4_K_M.gguf", ["m-UD-Q4_K_XL.gguf", "m-Q4_0.gguf", "m-IQ4_XS.gguf"]],
  ["m.q4_k_m.gguf", ["m-tuned.q4_k_m.gguf", "m.fp16.gguf"]],
  ["m-Q4_0.gguf", ["m-Q3_K_M.gguf", "m-Q5_K_M.gguf"]],
  ["m-Q5_K_M.gguf", ["m-Q3_K_M.gguf", "m-Q6_K.gguf"]],
  ["m-Q8_0.gguf", ["m-BF16.gguf", "m-IQ1_S.gguf", "mtp-m-Q4_K_M.gguf"]],
  ["gpt-oss-20b-mxfp4.gguf", ["gpt-oss-20b-F16.gguf"]],
  ["m-Q4_K_M-imatrix.gguf", ["imatrix_unsloth.gguf", "m-Q8_0.gguf"]],
  ["model.gguf", ["m.mmproj-Q8_0.gguf", "m.imatrix.gguf", "model.safetensors"]],
  ["Q4_K_M/m-00001-of-00002.gguf", ["Q4_K_M/m-00002-of-00002.gguf", "Q8_0/m-00001-of-00001.gguf"]],
])("by default %s is chosen over %j", (best, others) => {
  expect(choose([best, ...others])).toBe(best);
  expect(choose([...others, best])).toBe(best);
});

test.each([
  ["q2_k", "m-Q2_K.gguf"],
  ["Q2_K_L", "m-Q2_K_L.gguf"],
  ["Q4_K_XL", "m-UD-Q4_K_XL.gguf"],
  ["F16", undefined],
  ["Q2", undefined],
  ["m-tuned-Q2_K.gguf", "m-tuned-Q2_K.gguf"],
  ["mmproj-F16.gguf", undefined],
])("the quant %s names %s", (quant, expected) => {
  const names = ["m-Q2_K_L", "m-tuned-Q2_K", "m-Q2_K", "m-UD-Q4_K_XL", "m-BF16", "mmproj-F16"];
  expect(
    choose(
      names.map((name) => `${name}.gguf`),
      quant,
    ),
  ).toBe(expected);
});

const pieces = (...choices) =>
  fc.array(fc.constantFrom(...choices), { maxLength: 6 }).map((all) => all.join(""));

test("each model of a repository has a reference that leads back to it", async () => {
  const name = pieces("m", "M", "-", "/", ".", "Q4_K_M", "q8_0", "UD-", "F16").map((stem) => `${stem}.gguf`);
  const property = fc.asyncProperty(
    fc.uniqueArray(name, { selector: (path) => path.toLowerCase() }),
    async (names) => {
      const variants = variantsIn(names);
      for (const variant of variants) {
        const { quant } = parseReference(formatReference({ repository: "a/b", quant: variant.quant }));
        expect(chooseVariant(variants, quant)).toBe(variant);
      }
    },
  );
  await fc.assert(property, { seed: 3, numRuns: 2000 });
});

test("a safe name stays inside its folder, as written", async () => {
  const name = pieces("a", ".", "..", "/", "\\", "\0", "\n", "\x1b", "\u202e", "é", "-");
  const property = fc.asyncProperty(name.filter(isSafeFileName), async (path) => {
    expect(join("/store", path)).toBe(`/store/${path}`);
    expect(path).not.toMatch(/[\p{C}\\]/u);
  });
  await fc.assert(property, { seed: 4, numRuns: 300 });
});
