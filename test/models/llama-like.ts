import { type ReadFile, readJson, readSafetensors } from "./checkpoint.ts";
import { TOKEN_TYPES, type Tensor, encodeGguf, floatTensor, quantisedTensor } from "./gguf-writer.ts";

const MOSTLY_Q8_0 = 7;

const TENSOR_NAMES = {
  embed_tokens: "token_embd",
  norm: "output_norm",
  input_layernorm: "attn_norm",
  q_proj: "attn_q",
  k_proj: "attn_k",
  v_proj: "attn_v",
  o_proj: "attn_output",
  post_attention_layernorm: "ffn_norm",
  gate_proj: "ffn_gate",
  up_proj: "ffn_up",
  down_proj: "ffn_down",
  output_linear: "ffn_down",
};

/** What differs between the checkpoints, by their `model_type`. Granite 4.0 has that type even with no Mamba layer. */
const FAMILIES = {
  llama: { architecture: "llama", splitter: "smollm", scales: () => ({}) },
  granitemoehybrid: {
    architecture: "granite",
    splitter: "dbrx",
    scales: (config) => ({
      "attention.scale": { f32: config.attention_multiplier },
      embedding_scale: { f32: config.embedding_multiplier },
      residual_scale: { f32: config.residual_multiplier },
      logit_scale: { f32: config.logits_scaling },
    }),
  },
};

/**
 * Converts a SmolLM2 or dense Granite 4.0 checkpoint to a Q8_0 GGUF, as llama.cpp's `convert_hf_to_gguf.py` does.
 * The embeddings are tied, so there is no output tensor: llama.cpp then reuses `token_embd`.
 */
export async function convertLlamaLike(name: string, read: ReadFile): Promise<Buffer> {
  const config = await readJson(read, "config.json");
  const { architecture, splitter, scales } = FAMILIES[config.model_type];
  const shape = Object.entries({ ...describeShape(config), ...scales(config) });
  const tokenizerConfig = await readJson(read, "tokenizer_config.json");
  const metadata = {
    "general.architecture": architecture,
    "general.name": name,
    "general.file_type": MOSTLY_Q8_0,
    "general.quantization_version": 2,
    ...Object.fromEntries(shape.map(([key, value]) => [`${architecture}.${key}`, value])),
    ...describeTokenizer(await readJson(read, "tokenizer.json"), tokenizerConfig, splitter),
    "tokenizer.chat_template": tokenizerConfig.chat_template ?? String(await read("chat_template.jinja")),
  };
  const tensors = readSafetensors(await read("model.safetensors")).flatMap(splitFused);
  return encodeGguf(
    metadata,
    tensors.map((tensor) => convertTensor(tensor, config)),
  );
}

function describeShape(config) {
  return {
    block_count: config.num_hidden_layers,
    context_length: config.max_position_embeddings,
    embedding_length: config.hidden_size,
    feed_forward_length: config.intermediate_size,
    "attention.head_count": config.num_attention_heads,
    "attention.head_count_kv": config.num_key_value_heads,
    "attention.layer_norm_rms_epsilon": { f32: config.rms_norm_eps },
    "rope.freq_base": { f32: config.rope_theta },
    "rope.dimension_count": config.hidden_size / config.num_attention_heads,
    vocab_size: config.vocab_size,
  };
}

function describeTokenizer({ model, added_tokens: added }, config, splitter) {
  const tokens = [];
  for (const [token, id] of Object.entries(model.vocab)) {
    tokens[id] = token;
  }
  const types = tokens.map(() => TOKEN_TYPES.normal);
  for (const { id, content, special } of added) {
    tokens[id] = content;
    types[id] = special || /^<\|.*\|>$/.test(content) ? TOKEN_TYPES.control : TOKEN_TYPES.user;
  }
  return {
    "tokenizer.ggml.model": "gpt2",
    "tokenizer.ggml.pre": splitter,
    "tokenizer.ggml.tokens": { string: tokens },
    "tokenizer.ggml.token_type": { i32: types },
    "tokenizer.ggml.merges": { string: model.merges.map((merge) => [merge].flat().join(" ")) },
    "tokenizer.ggml.bos_token_id": tokens.indexOf(config.bos_token),
    "tokenizer.ggml.eos_token_id": tokens.indexOf(config.eos_token),
    "tokenizer.ggml.unknown_token_id": tokens.indexOf(config.unk_token),
    "tokenizer.ggml.padding_token_id": tokens.indexOf(config.pad_token),
    "tokenizer.ggml.add_bos_token": false,
    "tokenizer.ggml.add_space_prefix": config.add_prefix_space ?? false,
  };
}

/** Granite keeps the gate and up projections as the two halves of one matrix. */
function splitFused(tensor) {
  if (!tensor.name.includes("input_linear")) {
    return [tensor];
  }
  const [rows, rowLength] = [tensor.shape[0] / 2, tensor.shape[1]];
  return ["gate_proj", "up_proj"].map((half, index) => ({
    name: tensor.name.replace("input_linear", half),
    shape: [rows, rowLength],
    values: () => tensor.values().subarray(index * rows * rowLength, (index + 1) * rows * rowLength),
  }));
}

function convertTensor(tensor, config): Tensor {
  const { shape } = tensor;
  const name = tensorName(tensor.name);
  const values = tensor.values();
  if (shape.length === 1) {
    return floatTensor(name, shape, values);
  }
  const headSize = config.hidden_size / config.num_attention_heads;
  const ordered = /attn_[qk]\./.test(name) ? interleaveHalves(values, shape[1], headSize) : values;
  return quantisedTensor(name, shape.toReversed(), ordered);
}

function tensorName(source: string): string {
  const name = TENSOR_NAMES[source.split(".").at(-2)];
  if (name === undefined) {
    throw new Error(`The checkpoint has an unknown tensor, ${source}.`);
  }
  const layer = /layers\.(\d+)/.exec(source)?.[1];
  return layer === undefined ? `${name}.weight` : `blk.${layer}.${name}.weight`;
}

/** Transformers rotates row `i` of a head with row `i + half`; llama.cpp rotates neighbouring rows. */
function interleaveHalves(values: Float32Array, rowLength: number, headSize: number): Float32Array {
  const result = new Float32Array(values.length);
  for (let row = 0; row < values.length / rowLength; row++) {
    const within = row % headSize;
    const source = row - within + (within % 2) * (headSize / 2) + (within >> 1);
    result.set(values.subarray(source * rowLength, (source + 1) * rowLength), row * rowLength);
  }
  return result;
}
