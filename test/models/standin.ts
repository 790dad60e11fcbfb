// Models with the shape, size and chat template of the suggested ones, and random weights. They show what depends
// on size, such as memory, and nothing about answers. They take gigabytes, so only benchmarks build them.
import { createHash } from "node:crypto";
import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import { gguf } from "@huggingface/gguf";
import { cached, fingerprint } from "../../native/toolchain/cache.ts";
import { llamaSource } from "../../native/toolchain/llama.ts";
import { TOKEN_TYPES, floatTensor, ggufPieces } from "./gguf-writer.ts";

const SHAPES = {
  "4B": { width: 2560, layers: 32, feedForward: 9216, heads: 16, valueHeads: 32, tied: true },
  "9B": { width: 4096, layers: 32, feedForward: 12_288, heads: 16, valueHeads: 32, tied: false },
  "27B": { width: 5120, layers: 64, feedForward: 17_408, heads: 24, valueHeads: 48, tied: false },
};

const VOCABULARY = 248_320;
const HEAD = 256;
const KV_HEADS = 4;
const STATE = 128;
const KEY_HEADS = 16;
const CONVOLUTION = 4;
const ATTENTION_INTERVAL = 4;
const MARKERS = ["think", "tool_call", "tool_response"].flatMap((name) => [`<${name}>`, `</${name}>`]);

/** The path of a stand-in at Q4_K. `mtp` adds a multi-token prediction head. */
export async function standIn(size: keyof typeof SHAPES, { mtp = false } = {}): Promise<string> {
  const name = `stand-in-${size}${mtp ? "-mtp" : ""}`;
  const folder = await cached(`${name}-${await fingerprint([import.meta.path])}`, async (scratch) => {
    const shape = SHAPES[size];
    const metadata = { "general.name": name, ...describeShape(shape, mtp), ...(await describeVocabulary()) };
    await writeFile(join(scratch, `${name}.gguf`), ggufPieces(metadata, listTensors(shape, mtp)));
  });
  return join(folder, `${name}.gguf`);
}

function describeShape({ width, layers, feedForward, heads, valueHeads }, mtp) {
  const fields = {
    context_length: 262_144,
    embedding_length: width,
    block_count: layers + Number(mtp),
    feed_forward_length: feedForward,
    full_attention_interval: ATTENTION_INTERVAL,
    "attention.head_count": heads,
    "attention.head_count_kv": KV_HEADS,
    "attention.key_length": HEAD,
    "attention.value_length": HEAD,
    "attention.layer_norm_rms_epsilon": { f32: 1e-6 },
    "rope.dimension_count": 64,
    "rope.dimension_sections": { i32: [11, 11, 10, 0] },
    "rope.freq_base": { f32: 1e7 },
    "ssm.conv_kernel": CONVOLUTION,
    "ssm.state_size": STATE,
    "ssm.inner_size": valueHeads * STATE,
    "ssm.time_step_rank": valueHeads,
    "ssm.group_count": KEY_HEADS,
    ...(mtp ? { nextn_predict_layers: 1 } : {}),
  };
  const prefixed = Object.entries(fields).map(([key, value]) => [`qwen35.${key}`, value]);
  return { "general.architecture": "qwen35", ...Object.fromEntries(prefixed) };
}

/** llama.cpp's test vocabulary, filled up to the real one's size. */
async function describeVocabulary() {
  const models = join(await llamaSource(), "models");
  const { metadata } = await gguf(join(models, "ggml-vocab-qwen35.gguf"), { allowLocalFile: true });
  const known = metadata["tokenizer.ggml.tokens"];
  const named = [...known, ...MARKERS.filter((marker) => !known.includes(marker))];
  const tokens = Array.from({ length: VOCABULARY }, (_, id) => named[id] ?? `Ġpad${id}`);
  const types = tokens.map(
    (_, id) =>
      metadata["tokenizer.ggml.token_type"][id] ?? TOKEN_TYPES[id < named.length ? "user" : "normal"],
  );
  return {
    "tokenizer.ggml.model": "gpt2",
    "tokenizer.ggml.pre": "qwen35",
    "tokenizer.ggml.tokens": { string: tokens },
    "tokenizer.ggml.token_type": { i32: types },
    "tokenizer.ggml.merges": { string: metadata["tokenizer.ggml.merges"] },
    "tokenizer.ggml.eos_token_id": tokens.indexOf("<|im_end|>"),
    "tokenizer.ggml.add_bos_token": false,
    "tokenizer.chat_template": await Bun.file(join(models, "templates/Qwen3.5-4B.jinja")).text(),
  };
}

/** A part is a random matrix, `[inputs, outputs]`, or a constant. */
const constant = (value, ...shape) => ({ value, shape });

function listTensors(shape, mtp) {
  const { width, layers, tied } = shape;
  const blocks = Array.from({ length: layers }, (_, layer) =>
    (layer + 1) % ATTENTION_INTERVAL === 0 ? attention(shape) : deltaNet(shape),
  );
  const parts = [
    ...(tied ? [] : [["output.weight", [width, VOCABULARY]]]),
    ["output_norm.weight", constant(1, width)],
    ["token_embd.weight", [width, VOCABULARY]],
    ...[...blocks, ...(mtp ? [predictionHead(shape)] : [])].flatMap((block, layer) =>
      Object.entries({ ...block, ...everyBlock(shape) }).map(([name, part]) => [
        `blk.${layer}.${name}`,
        part,
      ]),
    ),
  ];
  const pool = randomBlocks(width * VOCABULARY);
  return parts.map(([name, part]) =>
    Array.isArray(part)
      ? { name, shape: part, type: "q4_k", data: pool.subarray(0, bytesFor(part[0] * part[1])) }
      : floatTensor(
          name,
          part.shape,
          new Float32Array(part.shape[0] * (part.shape[1] ?? 1)).fill(part.value),
        ),
  );
}

function everyBlock({ width, feedForward }) {
  return {
    "attn_norm.weight": constant(1, width),
    "post_attention_norm.weight": constant(1, width),
    "ffn_gate.weight": [width, feedForward],
    "ffn_up.weight": [width, feedForward],
    "ffn_down.weight": [feedForward, width],
  };
}

function attention({ width, heads }) {
  return {
    "attn_q.weight": [width, 2 * heads * HEAD],
    "attn_k.weight": [width, KV_HEADS * HEAD],
    "attn_v.weight": [width, KV_HEADS * HEAD],
    "attn_output.weight": [heads * HEAD, width],
    "attn_q_norm.weight": constant(1, HEAD),
    "attn_k_norm.weight": constant(1, HEAD),
  };
}

function deltaNet({ width, valueHeads }) {
  const inner = valueHeads * STATE;
  const mixed = 2 * KEY_HEADS * STATE + inner;
  return {
    "attn_qkv.weight": [width, mixed],
    "attn_gate.weight": [width, inner],
    "ssm_alpha.weight": [width, valueHeads],
    "ssm_beta.weight": [width, valueHeads],
    "ssm_out.weight": [inner, width],
    "ssm_conv1d.weight": constant(0.25, CONVOLUTION, mixed),
    "ssm_dt.bias": constant(0, valueHeads),
    ssm_a: constant(-0.05, valueHeads),
    "ssm_norm.weight": constant(1, STATE),
  };
}

/** One more attention block, which shares the model's embeddings and output. */
function predictionHead(shape) {
  const { width } = shape;
  return {
    ...attention(shape),
    "nextn.eh_proj.weight": [2 * width, width],
    "nextn.enorm.weight": constant(1, width),
    "nextn.hnorm.weight": constant(1, width),
    "nextn.shared_head_norm.weight": constant(1, width),
  };
}

const BLOCK_WEIGHTS = 256;
const BLOCK_BYTES = 144;
const bytesFor = (weights) => (weights / BLOCK_WEIGHTS) * BLOCK_BYTES;

/** Every matrix is a view of these blocks, whose values centre on zero. They repeat, since only their size matters. */
function randomBlocks(weights) {
  const noise = createHash("shake128", { outputLength: 65_537 * BLOCK_BYTES }).digest();
  // A block opens with a scale and an offset, then their multipliers for its eight parts, all 1 here.
  const opening = Buffer.concat([
    Buffer.from(Float16Array.of(0.002, 0.015).buffer),
    Buffer.alloc(8, 1),
    Buffer.alloc(4, 0x11),
  ]);
  for (let offset = 0; offset < noise.length; offset += BLOCK_BYTES) {
    noise.set(opening, offset);
  }
  return Buffer.alloc(bytesFor(weights), noise);
}
