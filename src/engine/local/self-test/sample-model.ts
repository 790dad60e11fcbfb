// A two-layer llama with random weights, so that the self-test needs no download. It is the same every time.
import { createHash } from "node:crypto";

export const VOCABULARY_SIZE = 64;
export const WINDOW = 256;

const END_TOKEN = 0;
const LAYERS = 2;
const HEADS = 2;
/** Heads of 64 have a flash-attention kernel on every backend. */
const WIDTH = 64 * HEADS;

const ALIGNMENT = 32;
const VALUE_TYPE = { u32: 4, i32: 5, f32: 6, string: 8, array: 9 };
const TOKEN_TYPE = { normal: 1, control: 3 };
const TENSOR_TYPE = { f32: 0, q8_0: 8 };
/** A block is a half-precision scale and this many signed bytes. */
const BLOCK = 32;
/** The standard deviation of a random signed byte. */
const BYTE_SPREAD = 74;

interface Tensor {
  name: string;
  shape: number[];
  type: number;
  data: Buffer;
}

/** The whole GGUF file. */
export function sampleModel(): Buffer {
  const metadata = Object.entries(describeModel());
  const tensors = weights();
  let offset = 0;
  const descriptions = tensors.flatMap(({ name, shape, type, data }) => {
    const fields = [text(name), u32(shape.length), ...shape.map(u64), u32(type), u64(offset)];
    offset += padded(data).length;
    return fields;
  });
  const header = Buffer.concat([
    Buffer.from("GGUF"),
    u32(3),
    u64(tensors.length),
    u64(metadata.length),
    ...metadata.flatMap(([key, value]) => [text(key), ...value]),
    ...descriptions,
  ]);
  return Buffer.concat([header, ...tensors.map(({ data }) => data)].map(padded));
}

function describeModel(): Record<string, Buffer[]> {
  const count = (value: number) => [u32(VALUE_TYPE.u32), u32(value)];
  const word = (value: string) => [u32(VALUE_TYPE.string), text(value)];
  const list = (type: number, items: Buffer[]) => [
    u32(VALUE_TYPE.array),
    u32(type),
    u64(items.length),
    ...items,
  ];
  // llama.cpp warns unless it finds an end token, and a line feed, which GPT-2 spells as U+010A.
  const tokens = Array.from({ length: VOCABULARY_SIZE }, (_, id) =>
    id === END_TOKEN ? "<|endoftext|>" : String.fromCodePoint(0x100 + id),
  );
  const tokenTypes = tokens.map((_, id) => u32(id === END_TOKEN ? TOKEN_TYPE.control : TOKEN_TYPE.normal));
  return {
    "general.architecture": word("llama"),
    "llama.block_count": count(LAYERS),
    "llama.context_length": count(WINDOW),
    "llama.embedding_length": count(WIDTH),
    "llama.feed_forward_length": count(WIDTH),
    "llama.attention.head_count": count(HEADS),
    "llama.attention.layer_norm_rms_epsilon": [u32(VALUE_TYPE.f32), floats([1e-6])],
    "tokenizer.ggml.model": word("gpt2"),
    "tokenizer.ggml.pre": word("gpt-2"),
    "tokenizer.ggml.tokens": list(VALUE_TYPE.string, tokens.map(text)),
    "tokenizer.ggml.token_type": list(VALUE_TYPE.i32, tokenTypes),
    "tokenizer.ggml.eos_token_id": count(END_TOKEN),
    "tokenizer.ggml.merges": list(VALUE_TYPE.string, []),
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
  const data = floats(Array.from({ length: WIDTH }, () => 1));
  return { name: `${name}.weight`, shape: [WIDTH], type: TENSOR_TYPE.f32, data };
}

/** Quantised, as real models are, and scaled so that it keeps the size of its input. */
function matrix(name: string, rows: number): Tensor {
  const outputLength = ((WIDTH * rows) / BLOCK) * (2 + BLOCK);
  const data = createHash("shake256", { outputLength }).update(name).digest();
  // A quantiser never writes -128, and kernels that negate a byte rely on that.
  data.forEach((byte, index) => data.writeUInt8(byte === 0x80 ? 0 : byte, index));
  const view = new DataView(data.buffer, data.byteOffset, data.length);
  for (let offset = 0; offset < data.length; offset += 2 + BLOCK) {
    view.setFloat16(offset, 1 / (BYTE_SPREAD * Math.sqrt(WIDTH)), true);
  }
  return { name: `${name}.weight`, shape: [WIDTH, rows], type: TENSOR_TYPE.q8_0, data };
}

function floats(values: number[]): Buffer {
  return Buffer.from(Float32Array.from(values).buffer);
}

function u32(value: number): Buffer {
  return Buffer.from(Uint32Array.of(value).buffer);
}

function u64(value: number): Buffer {
  return Buffer.from(BigUint64Array.of(BigInt(value)).buffer);
}

function text(value: string): Buffer {
  return Buffer.concat([u64(Buffer.byteLength(value)), Buffer.from(value)]);
}

function padded(section: Buffer): Buffer {
  return Buffer.concat([section], Math.ceil(section.length / ALIGNMENT) * ALIGNMENT);
}
