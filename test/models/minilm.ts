import { join } from "node:path";
import { cached } from "../../native/toolchain/cache.ts";
import { type ReadFile, readJson, readSafetensors, repositoryFiles } from "./checkpoint.ts";
import { TOKEN_TYPES, encodeGguf, floatTensor, quantisedTensor } from "./gguf-writer.ts";

/** Raise it when the conversion changes. */
const REVISION = 1;
const REPOSITORY = "sentence-transformers/all-MiniLM-L6-v2";
const FILE = "all-MiniLM-L6-v2-Q8_0.gguf";
const MOSTLY_Q8_0 = 7;
const MEAN_POOLING = 1;

const TENSOR_NAMES = {
  "embeddings.word_embeddings": "token_embd",
  "embeddings.position_embeddings": "position_embd",
  "embeddings.token_type_embeddings": "token_types",
  "embeddings.LayerNorm": "token_embd_norm",
  "attention.self.query": "attn_q",
  "attention.self.key": "attn_k",
  "attention.self.value": "attn_v",
  "attention.output.dense": "attn_output",
  "attention.output.LayerNorm": "attn_output_norm",
  "intermediate.dense": "ffn_up",
  "output.dense": "ffn_down",
  "output.LayerNorm": "layer_output_norm",
};

/** The path of a small, real embedding model. Only the first call on a machine uses the network. */
export async function embeddingModel(): Promise<string> {
  const folder = await cached(`embedding-model-${REVISION}`, async (empty) => {
    console.error(`Fetching the embedding model from ${REPOSITORY}`);
    await Bun.write(join(empty, FILE), await convertBert(repositoryFiles(REPOSITORY)));
  });
  return join(folder, FILE);
}

/** Converts a BERT checkpoint with mean pooling to a Q8_0 GGUF, as llama.cpp's `convert_hf_to_gguf.py` does. */
async function convertBert(read: ReadFile): Promise<Buffer> {
  const config = await readJson(read, "config.json");
  const metadata = {
    "general.architecture": "bert",
    "general.name": "all MiniLM L6 v2",
    "general.file_type": MOSTLY_Q8_0,
    "general.quantization_version": 2,
    "bert.block_count": config.num_hidden_layers,
    "bert.context_length": config.max_position_embeddings,
    "bert.embedding_length": config.hidden_size,
    "bert.feed_forward_length": config.intermediate_size,
    "bert.attention.head_count": config.num_attention_heads,
    "bert.attention.layer_norm_epsilon": { f32: config.layer_norm_eps },
    "bert.attention.causal": false,
    "bert.pooling_type": MEAN_POOLING,
    "tokenizer.ggml.token_type_count": config.type_vocab_size,
    ...describeTokenizer(await readJson(read, "tokenizer.json")),
  };
  const tensors = readSafetensors(await read("model.safetensors"))
    .filter(({ name }) => !/^pooler\.|position_ids$/.test(name))
    .map(convertTensor);
  return encodeGguf(metadata, tensors);
}

/** WordPiece marks the pieces that continue a word, and llama.cpp those that start one. */
function describeTokenizer({ model, added_tokens: added }) {
  const special = new Set(added.map(({ id }) => id));
  const tokens = [];
  for (const [piece, id] of Object.entries(model.vocab)) {
    const marked = piece.startsWith("##") ? piece.slice(2) : `\u2581${piece}`;
    tokens[id] = special.has(id) ? piece : marked;
  }
  return {
    "tokenizer.ggml.model": "bert",
    "tokenizer.ggml.tokens": { string: tokens },
    "tokenizer.ggml.token_type": {
      i32: tokens.map((_, id) => (special.has(id) ? TOKEN_TYPES.control : TOKEN_TYPES.normal)),
    },
    "tokenizer.ggml.bos_token_id": model.vocab["[CLS]"],
    "tokenizer.ggml.seperator_token_id": model.vocab["[SEP]"],
    "tokenizer.ggml.unknown_token_id": model.vocab["[UNK]"],
    "tokenizer.ggml.padding_token_id": model.vocab["[PAD]"],
    "tokenizer.ggml.mask_token_id": model.vocab["[MASK]"],
  };
}

function convertTensor({ name: source, shape, values }) {
  const [, layer, part, kind] = /^(?:encoder\.layer\.(\d+)\.)?(.*)\.(weight|bias)$/.exec(source) ?? [];
  if (!(part in TENSOR_NAMES)) {
    throw new Error(`The checkpoint has an unknown tensor, ${source}.`);
  }
  const name = `${layer === undefined ? "" : `blk.${layer}.`}${TENSOR_NAMES[part]}.${kind}`;
  const staysExact = shape.length === 1 || /^(position_embd|token_types)/.test(name);
  return (staysExact ? floatTensor : quantisedTensor)(name, shape.toReversed(), values());
}
