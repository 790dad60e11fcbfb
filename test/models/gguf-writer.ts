// The self-test's writer, and the quantiser that only test models need.
import { Q8_BLOCK, type Tensor } from "../../src/engine/local/self-test/gguf-writer.ts";

export * from "../../src/engine/local/self-test/gguf-writer.ts";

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
