import { join } from "node:path";
import { gguf } from "@huggingface/gguf";
import { cached, fingerprint } from "../../native/toolchain/cache.ts";
import { llamaSource } from "../../native/toolchain/llama.ts";
import { TOKEN_TYPES, encodeGguf, floatTensor } from "./gguf-writer.ts";
import { describeTinyModel } from "./tiny.ts";

/** A tiny model with one of llama.cpp's real vocabularies, and any user-defined `markers` added. It only tokenizes. */
export async function withVocabulary(name, markers = []) {
  const key = await fingerprint([import.meta.path], name, ...markers);
  const folder = await cached(`vocabulary-model-${key}`, async (scratch) => {
    const source = join(await llamaSource(), `models/ggml-vocab-${name}.gguf`);
    const vocabulary = describe((await gguf(source, { allowLocalFile: true })).metadata, markers);
    const size = vocabulary["tokenizer.ggml.tokens"].string.length;
    const { metadata, tensors } = describeTinyModel({ kind: "dense" });
    const kept = Object.entries(metadata).filter(([field]) => !field.startsWith("tokenizer.ggml"));
    const resized = tensors.map((tensor) =>
      /^(token_embd|output)\./.test(tensor.name) ? widen(tensor, size) : tensor,
    );
    await Bun.write(
      join(scratch, "model.gguf"),
      encodeGguf({ ...Object.fromEntries(kept), ...vocabulary }, resized),
    );
  });
  return join(folder, "model.gguf");
}

function describe(real, markers) {
  const field = (name) => real[`tokenizer.ggml.${name}`];
  const fields = {
    model: field("model"),
    pre: field("pre"),
    tokens: { string: [...field("tokens"), ...markers] },
    token_type: { i32: [...field("token_type"), ...markers.map(() => TOKEN_TYPES.user)] },
    scores: field("scores") && { f32: [...field("scores"), ...markers.map(() => 0)] },
    merges: field("merges") && { string: field("merges") },
    bos_token_id: field("bos_token_id"),
    eos_token_id: field("eos_token_id"),
  };
  const present = Object.entries(fields).filter(([, value]) => value !== undefined);
  return Object.fromEntries(present.map(([name, value]) => [`tokenizer.ggml.${name}`, value]));
}

function widen({ name, shape: [width] }, rows) {
  return floatTensor(name, [width, rows], new Float32Array(width * rows));
}
