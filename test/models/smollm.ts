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
};

/**
 * Converts a SmolLM2 checkpoint to a Q8_0 GGUF, as llama.cpp's `convert_hf_to_gguf.py` does.
 * The embeddings are tied, so there is no output tensor: llama.cpp then reuses `token_embd`.
 */
export async function convertSmolLm(name: string, read: (file: string) => Promise<Buffer>): Promise<Buffer> {
  const readJson = async (file) => JSON.parse((await read(file)).toString());
  const config = await readJson("config.json");
  const metadata = {
    "general.architecture": "llama",
    "general.name": name,
    "general.file_type": MOSTLY_Q8_0,
    "general.quantization_version": 2,
    ...describeShape(config),
    ...describeTokenizer(await readJson("tokenizer.json"), await readJson("tokenizer_config.json")),
  };
  return encodeGguf(metadata, convertTensors(await read("model.safetensors"), config));
}

function describeShape(config) {
  return {
    "llama.block_count": config.num_hidden_layers,
    "llama.context_length": config.max_position_embeddings,
    "llama.embedding_length": config.hidden_size,
    "llama.feed_forward_length": config.intermediate_size,
    "llama.attention.head_count": config.num_attention_heads,
    "llama.attention.head_count_kv": config.num_key_value_heads,
    "llama.attention.layer_norm_rms_epsilon": { f32: config.rms_norm_eps },
    "llama.rope.freq_base": { f32: config.rope_theta },
    "llama.rope.dimension_count": config.hidden_size / config.num_attention_heads,
    "llama.vocab_size": config.vocab_size,
  };
}

function describeTokenizer({ model, added_tokens: added }, config) {
  const tokens = [];
  for (const [token, id] of Object.entries(model.vocab)) {
    tokens[id] = token;
  }
  const types = tokens.map(() => TOKEN_TYPES.normal);
  for (const { id, content, special } of added) {
    tokens[id] = content;
    types[id] = special ? TOKEN_TYPES.control : TOKEN_TYPES.user;
  }
  return {
    "tokenizer.ggml.model": "gpt2",
    "tokenizer.ggml.pre": "smollm",
    "tokenizer.ggml.tokens": { string: tokens },
    "tokenizer.ggml.token_type": { i32: types },
    "tokenizer.ggml.merges": { string: model.merges.map((merge) => [merge].flat().join(" ")) },
    "tokenizer.ggml.bos_token_id": tokens.indexOf(config.bos_token),
    "tokenizer.ggml.eos_token_id": tokens.indexOf(config.eos_token),
    "tokenizer.ggml.unknown_token_id": tokens.indexOf(config.unk_token),
    "tokenizer.ggml.padding_token_id": tokens.indexOf(config.pad_token),
    "tokenizer.ggml.add_bos_token": false,
    "tokenizer.ggml.add_space_prefix": config.add_prefix_space,
    "tokenizer.chat_template": config.chat_template,
  };
}

function convertTensors(safetensors: Buffer, config): Tensor[] {
  const dataStart = 8 + Number(safetensors.readBigUInt64LE(0));
  const { __metadata__: _, ...entries } = JSON.parse(safetensors.toString("utf8", 8, dataStart));
  const headSize = config.hidden_size / config.num_attention_heads;
  return Object.entries(entries).map(([source, { dtype, shape, data_offsets: offsets }]) => {
    if (dtype !== "BF16") {
      throw new Error(`${source} is ${dtype}, and only BF16 is converted.`);
    }
    const name = tensorName(source);
    const values = widen(safetensors.subarray(dataStart + offsets[0], dataStart + offsets[1]));
    if (shape.length === 1) {
      return floatTensor(name, shape, values);
    }
    const ordered = /attn_[qk]\./.test(name) ? interleaveHalves(values, shape[1], headSize) : values;
    return quantisedTensor(name, shape.toReversed(), ordered);
  });
}

function tensorName(source: string): string {
  const name = TENSOR_NAMES[source.split(".").at(-2)];
  if (name === undefined) {
    throw new Error(`The checkpoint has an unknown tensor, ${source}.`);
  }
  const layer = /layers\.(\d+)/.exec(source)?.[1];
  return layer === undefined ? `${name}.weight` : `blk.${layer}.${name}.weight`;
}

/** A bfloat16 is the top half of a float32. */
function widen(bytes: Buffer): Float32Array {
  const bits = new Uint32Array(bytes.length / 2);
  for (let index = 0; index < bits.length; index++) {
    bits[index] = (bytes[2 * index] << 16) | (bytes[2 * index + 1] << 24);
  }
  return new Float32Array(bits.buffer);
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
