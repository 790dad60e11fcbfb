import { createHash } from "node:crypto";
import { join } from "node:path";
import { cached, fingerprint } from "../../native/toolchain/cache.ts";
import { encodeGguf, floatTensor } from "./gguf-writer.ts";
import { WIDTH, type Weight, architectures, matrix, norm } from "./tiny-architectures.ts";
import { CHATML_SPECIALS, CHATML_TEMPLATE, type Special, describeVocabulary } from "./tiny-vocabulary.ts";

export interface TinyOptions {
  kind: "dense" | "sliding" | "hybrid";
  /** Jinja source. An empty string leaves the model with no template. */
  template?: string;
  specials?: Special[];
  contextLength?: number;
  seed?: number;
  /** Adds a multi-token prediction head to a hybrid model, and leaves its other weights as they are. */
  mtp?: boolean;
}

const GENERATOR = [
  "tiny.ts",
  "tiny-architectures.ts",
  "tiny-vocabulary.ts",
  "gguf-writer.ts",
  "../../src/engine/local/self-test/gguf-writer.ts",
];

/** The path of a GGUF with seeded random weights, which llama.cpp loads and decodes like any other. */
export async function tinyModel(options: TinyOptions): Promise<string> {
  const sources = GENERATOR.map((name) => join(import.meta.dir, name));
  const key = await fingerprint(sources, JSON.stringify(options));
  const file = `tiny-${options.kind}.gguf`;
  const folder = await cached(`tiny-model-${key}`, async (scratch) => {
    const { metadata, tensors } = describeTinyModel(options);
    await Bun.write(join(scratch, file), encodeGguf(metadata, tensors));
  });
  return join(folder, file);
}

export function describeTinyModel(options: TinyOptions) {
  const { kind, template = CHATML_TEMPLATE, specials = CHATML_SPECIALS } = options;
  const { contextLength = 16_384, seed = 1, mtp = false } = options;
  if (mtp && kind !== "hybrid") {
    throw new Error("Only the hybrid model has a prediction head.");
  }
  const { name, metadata, blocks } = architectures[kind](mtp);
  const shape = { ...metadata, block_count: blocks.length, context_length: contextLength };
  const tokens = 256 + specials.length;
  const weights: [string, Weight][] = [
    // gemma3 multiplies its embeddings by the square root of the width itself.
    ["token_embd.weight", matrix(WIDTH, tokens, kind === "sliding" ? 1 : Math.sqrt(WIDTH))],
    ["output_norm.weight", norm()],
    ["output.weight", matrix(WIDTH, tokens, 2)],
    ...blocks.flatMap((block, index) =>
      Object.entries(block).map(([part, weight]) => [`blk.${index}.${part}`, weight]),
    ),
  ];
  return {
    metadata: {
      "general.architecture": name,
      "general.name": `tiny-${kind}`,
      ...Object.fromEntries(Object.entries(shape).map(([key, value]) => [`${name}.${key}`, value])),
      ...describeVocabulary(specials, template),
    },
    tensors: weights.map(([part, weight]) =>
      floatTensor(part, weight.shape, fill(weight, `${seed} ${part}`)),
    ),
  };
}

function fill(weight: Weight, seed: string): Float32Array {
  if ("values" in weight) {
    return Float32Array.from(weight.values);
  }
  const [inputs, outputs] = weight.shape;
  const outputLength = 2 * inputs * outputs;
  const noise = createHash("shake256", { outputLength }).update(seed).digest();
  const words = new Int16Array(Uint8Array.from(noise).buffer);
  // A uniform draw from -1 to 1 has a variance of a third.
  const scale = (weight.gain * Math.sqrt(3 / inputs)) / 2 ** 15;
  return Float32Array.from(words, (word) => word * scale);
}
