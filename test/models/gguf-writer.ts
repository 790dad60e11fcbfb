const ALIGNMENT = 32;
const VALUE_TYPES = { u16: 2, u32: 4, i32: 5, f32: 6, bool: 7, string: 8, array: 9 };
const TENSOR_TYPES = { f32: 0, q8_0: 8 };
const Q8_BLOCK = 32;

export const TOKEN_TYPES = { normal: 1, control: 3, user: 4 };

type Scalar = Exclude<keyof typeof VALUE_TYPES, "array">;

/** A bare number is a u32. Any other number, and every array, names its type: `{ f32: 1e-5 }`, `{ i32: [1] }`. */
export type Value = number | string | boolean | Partial<Record<Scalar, number | number[] | string[]>>;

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

/** Each block is a half-precision scale and 32 signed bytes. */
export function quantisedTensor(name: string, shape: number[], values: Float32Array): Tensor {
  const view = new DataView(new ArrayBuffer((values.length / Q8_BLOCK) * (2 + Q8_BLOCK)));
  for (let start = 0, offset = 0; start < values.length; start += Q8_BLOCK, offset += 2 + Q8_BLOCK) {
    let largest = 0;
    for (let index = 0; index < Q8_BLOCK; index++) {
      largest = Math.max(largest, Math.abs(values[start + index]));
    }
    view.setFloat16(offset, largest / 127, true);
    const inverse = largest === 0 ? 0 : 127 / largest;
    for (let index = 0; index < Q8_BLOCK; index++) {
      const scaled = values[start + index] * inverse;
      // ggml rounds halves away from zero; Math.round rounds them up.
      view.setInt8(offset + 2 + index, Math.sign(scaled) * Math.round(Math.abs(scaled)));
    }
  }
  return { name, shape, type: "q8_0", data: new Uint8Array(view.buffer) };
}

/** A whole GGUF file, version 3. */
export function encodeGguf(metadata: Record<string, Value>, tensors: Tensor[]): Buffer {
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
  return Buffer.concat(sections.flatMap((section) => [section, padding(section)]));
}

function encodeValue(value: Value): Buffer {
  const bareType = { number: "u32", string: "string", boolean: "bool" }[typeof value];
  const [type, content] = bareType ? [bareType, value] : Object.entries(value)[0];
  if (!Array.isArray(content)) {
    return Buffer.concat([u32(VALUE_TYPES[type]), ENCODERS[type](content)]);
  }
  const items = content.map((item) => ENCODERS[type](item));
  return Buffer.concat([u32(VALUE_TYPES.array), u32(VALUE_TYPES[type]), u64(items.length), ...items]);
}

const ENCODERS = {
  u16: (value) => Buffer.from(Uint16Array.of(value).buffer),
  u32,
  i32: (value) => Buffer.from(Int32Array.of(value).buffer),
  f32: (value) => Buffer.from(Float32Array.of(value).buffer),
  bool: (value) => Buffer.of(Number(value)),
  string: text,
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
