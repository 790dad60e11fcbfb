import { createHash } from "node:crypto";
import { join } from "node:path";
import { cached, fingerprint } from "../../native/toolchain/cache.ts";
import { encodeGguf, floatTensor } from "./gguf-writer.ts";
import { WIDTH } from "./tiny-architectures.ts";

const INNER = 32;
const PATCH = 16;
const GRID = 24;

const block = {
  "v.patch_embd.weight": [PATCH, PATCH, 3, INNER],
  "v.patch_embd.bias": [INNER],
  "v.position_embd.weight": [INNER, GRID * GRID],
  "v.blk.0.attn_out.weight": [INNER, INNER],
  "v.blk.0.ln1.weight": [INNER],
  "v.blk.0.ln2.weight": [INNER],
  "v.blk.0.ffn_up.weight": [INNER, 2 * INNER],
  "v.blk.0.ffn_down.weight": [2 * INNER, INNER],
};

/** Gemma 3's makes 36 cells of any image, read without a causal mask. Qwen's follows the image's shape, with M-RoPE. */
const kinds = {
  gemma3: (width) => ({
    ...block,
    "v.blk.0.attn_q.weight": [INNER, INNER],
    "v.blk.0.attn_k.weight": [INNER, INNER],
    "v.blk.0.attn_v.weight": [INNER, INNER],
    "mm.soft_emb_norm.weight": [INNER],
    "mm.input_projection.weight": [width, INNER],
  }),
  qwen3vl_merger: (width) => ({
    ...block,
    "v.patch_embd.weight.1": [PATCH, PATCH, 3, INNER],
    "v.blk.0.attn_qkv.weight": [INNER, 3 * INNER],
    "v.blk.0.attn_qkv.bias": [3 * INNER],
    "mm.0.weight": [4 * INNER, 4 * INNER],
    "mm.0.bias": [4 * INNER],
    "mm.2.weight": [4 * INNER, width],
    "mm.2.bias": [width],
  }),
};

/** The path of a vision projector with seeded random weights, for the tiny models. */
export async function tinyProjector(kind: keyof typeof kinds, { width = WIDTH, seed = 1 } = {}) {
  const key = await fingerprint(
    [import.meta.path, join(import.meta.dir, "../../src/engine/local/self-test/gguf-writer.ts")],
    `${kind} ${width} ${seed}`,
  );
  const folder = await cached(`tiny-projector-${key}`, async (scratch) => {
    const tensors = Object.entries(kinds[kind](width)).map(([name, shape]) =>
      floatTensor(name, shape, weights(shape, `${seed} ${name}`)),
    );
    await Bun.write(join(scratch, "mmproj.gguf"), encodeGguf(describe(kind, width), tensors));
  });
  return join(folder, "mmproj.gguf");
}

function describe(kind: string, width: number) {
  return {
    "general.architecture": "clip",
    "clip.has_vision_encoder": true,
    "clip.projector_type": kind,
    "clip.use_gelu": true,
    "clip.vision.embedding_length": INNER,
    "clip.vision.feed_forward_length": 2 * INNER,
    "clip.vision.block_count": 1,
    "clip.vision.projection_dim": width,
    "clip.vision.attention.head_count": 1,
    "clip.vision.attention.layer_norm_epsilon": { f32: 1e-6 },
    "clip.vision.image_size": GRID * PATCH,
    "clip.vision.patch_size": PATCH,
    "clip.vision.image_mean": { f32: [0.5, 0.5, 0.5] },
    "clip.vision.image_std": { f32: [0.5, 0.5, 0.5] },
  };
}

function weights(shape: number[], seed: string): Float32Array {
  const count = shape.reduce((product, length) => product * length);
  const noise = createHash("shake256", { outputLength: count }).update(seed).digest();
  const scale = Math.sqrt((3 * shape.at(-1)) / count);
  return Float32Array.from(noise, (byte) => (byte / 127.5 - 1) * scale);
}
