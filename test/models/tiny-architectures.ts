import type { Value } from "./gguf-writer.ts";

export const WIDTH = 64;
export const SLIDING_WINDOW = 32;

const HEAD = 32;
const HEADS = 2;
const FEED_FORWARD = 128;

/** A random matrix that multiplies the size of its input by `gain`, or else a constant or a given vector. */
export type Weight = { shape: number[]; gain: number } | { shape: number[]; values: number[] };
export type Block = Record<string, Weight>;

export interface Architecture {
  name: string;
  /** Keys without the architecture's prefix. */
  metadata: Record<string, Value>;
  blocks: Block[];
}

export const matrix = (inputs: number, outputs: number, gain = 1): Weight => ({
  shape: [inputs, outputs],
  gain,
});
export const norm = (length = WIDTH, value = 1): Weight => vector(Array.from({ length }, () => value));
const vector = (values: number[]): Weight => ({ shape: [values.length], values });

/**
 * Scores this wide keep attention on a few tokens, so that a long context does not average out.
 * Narrower ones also make flash attention's half-precision sums depend on the batch size by over 0.1.
 */
const SHARPNESS = 5;

const shared = {
  embedding_length: WIDTH,
  feed_forward_length: FEED_FORWARD,
  "attention.head_count": HEADS,
  "attention.head_count_kv": 1,
  "attention.key_length": HEAD,
  "attention.value_length": HEAD,
  "attention.layer_norm_rms_epsilon": { f32: 1e-6 },
  "rope.dimension_count": HEAD,
  "rope.freq_base": { f32: 10_000 },
};

const feedForward = {
  "ffn_gate.weight": matrix(WIDTH, FEED_FORWARD),
  "ffn_up.weight": matrix(WIDTH, FEED_FORWARD),
  "ffn_down.weight": matrix(FEED_FORWARD, WIDTH),
};

const attention = {
  "attn_norm.weight": norm(),
  "attn_q.weight": matrix(WIDTH, HEADS * HEAD, SHARPNESS),
  "attn_k.weight": matrix(WIDTH, HEAD),
  "attn_v.weight": matrix(WIDTH, HEAD),
  "attn_output.weight": matrix(HEADS * HEAD, WIDTH, 2),
};

const normedAttention = {
  ...attention,
  "attn_q_norm.weight": norm(HEAD, SHARPNESS),
  "attn_k_norm.weight": norm(HEAD),
  "post_attention_norm.weight": norm(),
};

function dense(): Architecture {
  const block = { ...attention, "ffn_norm.weight": norm(), ...feedForward };
  return { name: "llama", metadata: shared, blocks: [block, block] };
}

/** A sliding-window layer, then a full one. */
function sliding(): Architecture {
  const block = {
    ...normedAttention,
    "ffn_norm.weight": norm(),
    ...feedForward,
    "post_ffw_norm.weight": norm(),
  };
  const window = { "attention.sliding_window": SLIDING_WINDOW, "attention.sliding_window_pattern": 2 };
  return { name: "gemma3", metadata: { ...shared, ...window }, blocks: [block, block] };
}

const CONVOLUTION = 4;
/** One query head, one key head and the value heads. */
const MIXED = (2 + HEADS) * HEAD;

const deltaNet = {
  "attn_norm.weight": norm(),
  "attn_qkv.weight": matrix(WIDTH, MIXED),
  "attn_gate.weight": matrix(WIDTH, HEADS * HEAD),
  "ssm_conv1d.weight": matrix(CONVOLUTION, MIXED),
  "ssm_dt.bias": norm(HEADS, 0),
  // One head forgets within tens of tokens, the other within thousands.
  ssm_a: vector([-0.05, -0.0005]),
  "ssm_alpha.weight": matrix(WIDTH, HEADS),
  "ssm_beta.weight": matrix(WIDTH, HEADS),
  "ssm_norm.weight": norm(HEAD),
  "ssm_out.weight": matrix(HEADS * HEAD, WIDTH),
  "post_attention_norm.weight": norm(),
  ...feedForward,
};

const gatedAttention = {
  ...normedAttention,
  "attn_q.weight": matrix(WIDTH, 2 * HEADS * HEAD),
  "attn_output.weight": matrix(HEADS * HEAD, WIDTH, 4),
  ...feedForward,
};

const predictionHead = {
  ...gatedAttention,
  "nextn.eh_proj.weight": matrix(2 * WIDTH, WIDTH),
  "nextn.enorm.weight": norm(),
  "nextn.hnorm.weight": norm(),
  "nextn.shared_head_norm.weight": norm(),
};

/** A gated delta net layer, then a full attention layer. */
function hybrid(mtp: boolean): Architecture {
  const metadata = {
    ...shared,
    "rope.dimension_sections": { i32: [6, 5, 5, 0] },
    "ssm.conv_kernel": CONVOLUTION,
    "ssm.inner_size": HEADS * HEAD,
    "ssm.state_size": HEAD,
    "ssm.time_step_rank": HEADS,
    "ssm.group_count": 1,
    full_attention_interval: 2,
    ...(mtp ? { nextn_predict_layers: 1 } : {}),
  };
  return { name: "qwen35", metadata, blocks: [deltaNet, gatedAttention, ...(mtp ? [predictionHead] : [])] };
}

export const architectures = { dense, sliding, hybrid };
