const ALIGNMENT = 32;
const VALUE_TYPES = { u16: 2, u32: 4, i32: 5, f32: 6, bool: 7, string: 8, array: 9 };
const TENSOR_TYPES = { f32: 0, q8_0: 8, q4_k: 12 };

/** A block is a half-precision scale and this many signed bytes. */
export const Q8_BLOCK = 32;
export const TOKEN_TYPES = { normal: 1, control: 3, user: 4 };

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

const ENCODERS: Record<Scalar, (item: Item) => Buffer> = {
  u16: (item) => Buffer.from(Uint16Array.of(Number(item)).buffer),
  u32: (item) => u32(Number(item)),
  i32: (item) => Buffer.from(Int32Array.of(Number(item)).buffer),
  f32: (item) => Buffer.from(Float32Array.of(Number(item)).buffer),
  bool: (item) => Buffer.of(Number(item)),
  string: (item) => text(String(item)),
};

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
