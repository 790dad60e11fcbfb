import { createHash } from "node:crypto";
import { join } from "node:path";
import { cached, fingerprint } from "../../../native/toolchain/cache.ts";
import { encodeGguf, floatTensor, quantisedTensor } from "../../models/gguf-writer.ts";
import { describeTinyModel } from "../../models/tiny.ts";

const WIDTH = 1024;
const FEED_FORWARD = 3584;
const LAYERS = 8;
const INNER = 2048;

const shape = {
  block_count: LAYERS,
  embedding_length: WIDTH,
  feed_forward_length: FEED_FORWARD,
  full_attention_interval: 4,
  "attention.head_count": 8,
  "attention.head_count_kv": 2,
  "attention.key_length": 256,
  "attention.value_length": 256,
  "ssm.inner_size": INNER,
  "ssm.state_size": 128,
  "ssm.time_step_rank": 16,
  "ssm.group_count": 16,
};

const common = {
  "attn_norm.weight": [WIDTH],
  "post_attention_norm.weight": [WIDTH],
  "ffn_gate.weight": [WIDTH, FEED_FORWARD],
  "ffn_up.weight": [WIDTH, FEED_FORWARD],
  "ffn_down.weight": [FEED_FORWARD, WIDTH],
};

const recurrent = {
  "attn_qkv.weight": [WIDTH, 3 * INNER],
  "attn_gate.weight": [WIDTH, INNER],
  "ssm_conv1d.weight": [4, 3 * INNER],
  "ssm_dt.bias": [16],
  ssm_a: [16],
  "ssm_alpha.weight": [WIDTH, 16],
  "ssm_beta.weight": [WIDTH, 16],
  "ssm_norm.weight": [128],
  "ssm_out.weight": [INNER, WIDTH],
};

const attention = {
  "attn_q.weight": [WIDTH, 2 * INNER],
  "attn_k.weight": [WIDTH, 512],
  "attn_v.weight": [WIDTH, 512],
  "attn_q_norm.weight": [256],
  "attn_k_norm.weight": [256],
  "attn_output.weight": [INNER, WIDTH],
};

/** Eight layers of a small Qwen3.5's size, with random Q8_0 weights and a token a byte. Only its speed means anything. */
export async function hybridOfRealWidth() {
  const folder = await cached(`hybrid-model-${await fingerprint([import.meta.path])}`, async (scratch) => {
    const { metadata } = describeTinyModel({ kind: "hybrid" });
    const vocabulary = metadata["tokenizer.ggml.tokens"].string.length;
    const blocks = Array.from({ length: LAYERS }, (_, layer) => {
      const parts = { ...common, ...(layer % 4 === 3 ? attention : recurrent) };
      return Object.entries(parts).map(([part, size]) => tensor(`blk.${layer}.${part}`, size));
    });
    const ends = ["token_embd.weight", "output.weight"].map((name) => tensor(name, [WIDTH, vocabulary]));
    const sized = Object.fromEntries(Object.entries(shape).map(([key, value]) => [`qwen35.${key}`, value]));
    const tensors = [...ends, tensor("output_norm.weight", [WIDTH]), ...blocks.flat()];
    await Bun.write(join(scratch, "hybrid.gguf"), encodeGguf({ ...metadata, ...sized }, tensors));
  });
  return join(folder, "hybrid.gguf");
}

function tensor(name, size) {
  const [inputs, outputs] = size;
  if (outputs === undefined) {
    return floatTensor(name, size, new Float32Array(inputs).fill(name.endsWith("ssm_a") ? -0.05 : 1));
  }
  const noise = createHash("shake128", { outputLength: inputs * outputs })
    .update(name)
    .digest();
  const values = Float32Array.from(noise, (byte) => (byte - 128) / 74 / Math.sqrt(inputs));
  return (inputs % 32 === 0 ? quantisedTensor : floatTensor)(name, size, values);
}
