import { encodeGguf, floatTensor, quantisedTensor } from "../models/gguf-writer.ts";

/** A well-formed GGUF that is too small to run. Its last byte is tensor data, not padding. */
export function smallGguf(metadata = {}, weights = 32) {
  const values = Float32Array.from({ length: weights }, (_, index) => index);
  const common = { "general.architecture": "llama", words: { string: ["a", "bc"] }, ids: { i32: [1, 2] } };
  return encodeGguf({ ...common, ...metadata }, [
    quantisedTensor("first.weight", [32, 1], values.subarray(0, 32)),
    floatTensor("second.weight", [weights], values),
  ]);
}

export function splitGguf(parts, weights = 32) {
  return Array.from({ length: parts }, (_, index) =>
    smallGguf({ "split.no": { u16: index }, "split.count": { u16: parts } }, weights),
  );
}
