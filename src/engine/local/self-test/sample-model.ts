// A two-layer llama with random weights, so that the self-test needs no download. It is the same every time.
import { createHash } from "node:crypto";

export const VOCABULARY_SIZE = 64;
export const WINDOW = 256;

const END_TOKEN = 0;
const LAYERS = 2;
const HEADS = 2;
/** Heads of 64 have a flash-attention kernel on every backend. */
const WIDTH = 64 * HEADS;

/** The standard deviation of a random signed byte. */
const BYTE_SPREAD = 74;

const ALIGNMENT = 32;
const VALUE_TYPES = { u16: 2, u32: 4, i32: 5, f32: 6, bool: 7, string: 8, array: 9 };
const TENSOR_TYPES = { f32: 0, q8_0: 8, q4_k: 12 };

type Scalar = Exclude<keyof typeof VALUE_TYPES, "array">;
type Item = number | string | boolean;

/** A bare number is a u32. Any other number, and every array, names its type: `{ f32: 1e-5 }`, `{ i32: [1] }`. */
export type Value = Item | Partial<Record<Scalar, Item | Item[]>>;

export interface Tensor {
  name: string;
  /** In ggml's order: the length of a row first. */
  shape: number[];
  type: keyof typeof TENSOR_TYPES;
  data: Uint8Array;
}

const ENCODERS: Record<Scalar, (item: Item) => Buffer> = {
  u16: (item) => Buffer.from(Uint16Array.of(Number(item)).buffer),
  u32: (item) => u32(Number(item)),
  i32: (item) => Buffer.from(Int32Array.of(Number(item)).buffer),
  f32: (item) => Buffer.from(Float32Array.of(Number(item)).buffer),
  bool: (item) => Buffer.of(Number(item)),
  string: (item) => text(String(item)),
};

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

/** A block is a half-precision scale and this many signed bytes. */
export const Q8_BLOCK = 32;
export const TOKEN_TYPES = { normal: 1, control: 3, user: 4 };

export function floatTensor(name: string, shape: number[], values: Float32Array): Tensor {
  return { name, shape, type: "f32", data: new Uint8Array(values.buffer) };
}

/** A whole GGUF file, version 3. */
export function encodeGguf(metadata: Record<string, Value>, tensors: Tensor[]): Buffer {
  return Buffer.concat(ggufPieces(metadata, tensors));
}

/** The file in order, with no tensor copied, for one that is too large to hold. */
export function ggufPieces(metadata: Record<string, Value>, tensors: Tensor[]): Uint8Array[] {
  const entries = Object.entries(metadata);
  let offset = 0;
  const descriptions = tensors.flatMap(({ name, shape, type, data }) => {
    const fields = [text(name), u32(shape.length), ...shape.map(u64), u32(TENSOR_TYPES[type]), u64(offset)];
    offset += data.length + padding(data).length;
    return fields;
  });
  const header = Buffer.concat([
    Buffer.from("GGUF"),
    u32(3),
    u64(tensors.length),
    u64(entries.length),
    ...entries.flatMap(([key, value]) => [text(key), encodeValue(value)]),
    ...descriptions,
  ]);
  const sections = [header, ...tensors.map(({ data }) => data)];
  return sections.flatMap((section) => [section, padding(section)]);
}

function encodeValue(value: Value): Buffer {
  const [type, content] = withType(value);
  if (!Array.isArray(content)) {
    return Buffer.concat([u32(VALUE_TYPES[type]), ENCODERS[type](content)]);
  }
  const items = content.map((item) => ENCODERS[type](item));
  return Buffer.concat([u32(VALUE_TYPES.array), u32(VALUE_TYPES[type]), u64(items.length), ...items]);
}

function withType(value: Value): [Scalar, Item | Item[]] {
  switch (typeof value) {
    case "number":
      return ["u32", value];
    case "string":
      return ["string", value];
    case "boolean":
      return ["bool", value];
    default:
      return Object.entries(value)[0] as [Scalar, Item | Item[]];
  }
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

function padding(section: Uint8Array): Buffer {
  return Buffer.alloc((ALIGNMENT - (section.length % ALIGNMENT)) % ALIGNMENT);
}
