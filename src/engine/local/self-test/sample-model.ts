// A two-layer llama with random weights, so that the self-test needs no download. It is the same every time.
import { createHash } from "node:crypto";
import { Q8_BLOCK, TOKEN_TYPES, type Tensor, type Value, encodeGguf, floatTensor } from "./gguf-writer.ts";

export const VOCABULARY_SIZE = 64;
export const WINDOW = 256;

const END_TOKEN = 0;
const LAYERS = 2;
const HEADS = 2;
/** Heads of 64 have a flash-attention kernel on every backend. */
const WIDTH = 64 * HEADS;

/** The standard deviation of a random signed byte. */
const BYTE_SPREAD = 74;

/** The whole GGUF file. */
export function sampleModel(): Buffer {
  return encodeGguf(describeModel(), weights());
}

function describeModel(): Record<string, Value> {
  // llama.cpp warns unless it finds an end token, and a line feed, which GPT-2 spells as U+010A.
  const tokens = Array.from({ length: VOCABULARY_SIZE }, (_, id) =>
    id === END_TOKEN ? "<|endoftext|>" : String.fromCodePoint(0x100 + id),
  );
  const tokenTypes = tokens.map((_, id) => (id === END_TOKEN ? TOKEN_TYPES.control : TOKEN_TYPES.normal));
  return {
    "general.architecture": "llama",
    "llama.block_count": LAYERS,
    "llama.context_length": WINDOW,
    "llama.embedding_length": WIDTH,
    "llama.feed_forward_length": WIDTH,
    "llama.attention.head_count": HEADS,
    "llama.attention.layer_norm_rms_epsilon": { f32: 1e-6 },
    "tokenizer.ggml.model": "gpt2",
    "tokenizer.ggml.pre": "gpt-2",
    "tokenizer.ggml.tokens": { string: tokens },
    "tokenizer.ggml.token_type": { i32: tokenTypes },
    "tokenizer.ggml.eos_token_id": END_TOKEN,
    "tokenizer.ggml.merges": { string: [] },
  };
}

function weights(): Tensor[] {
  const matrices = ["attn_q", "attn_k", "attn_v", "attn_output", "ffn_gate", "ffn_up", "ffn_down"];
  const layers = Array.from({ length: LAYERS }, (_, layer) => [
    norm(`blk.${layer}.attn_norm`),
    norm(`blk.${layer}.ffn_norm`),
    ...matrices.map((name) => matrix(`blk.${layer}.${name}`, WIDTH)),
  ]);
  return [
    matrix("token_embd", VOCABULARY_SIZE),
    norm("output_norm"),
    matrix("output", VOCABULARY_SIZE),
    ...layers.flat(),
  ];
}

function norm(name: string): Tensor {
  return floatTensor(`${name}.weight`, [WIDTH], new Float32Array(WIDTH).fill(1));
}

/** Quantised, as real models are, and scaled so that it keeps the size of its input. */
function matrix(name: string, rows: number): Tensor {
  const outputLength = ((WIDTH * rows) / Q8_BLOCK) * (2 + Q8_BLOCK);
  const data = createHash("shake256", { outputLength }).update(name).digest();
  // A quantiser never writes -128, and kernels that negate a byte rely on that.
  data.forEach((byte, index) => data.writeUInt8(byte === 0x80 ? 0 : byte, index));
  const view = new DataView(data.buffer, data.byteOffset, data.length);
  for (let offset = 0; offset < data.length; offset += 2 + Q8_BLOCK) {
    view.setFloat16(offset, 1 / (BYTE_SPREAD * Math.sqrt(WIDTH)), true);
  }
  return { name: `${name}.weight`, shape: [WIDTH, rows], type: "q8_0", data };
}
