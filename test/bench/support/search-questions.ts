/** The part of the llama.cpp source that the questions are asked against: 311 files of C++ and Python, 6 MB. */
export const SEARCHED_FOLDERS = ["src", "common", "include", "gguf-py"];

export interface SearchQuestion {
  question: string;
  /** Relative to the root of the source. Finding any one of them answers the question. */
  files: string[];
}

function asked(question: string, ...files: string[]): SearchQuestion {
  return { question, files };
}

/** Model-labelled, and written before the search was. Changing one to suit the search would void the measure. */
export const SEARCH_QUESTIONS: SearchQuestion[] = [
  asked("Where is top-p (nucleus) sampling implemented?", "src/llama-sampler.cpp"),
  asked("How does the BPE tokenizer decide which pair of symbols to merge next?", "src/llama-vocab.cpp"),
  asked(
    "Where are the model's weights locked in RAM so that they are not swapped out?",
    "src/llama-mmap.cpp",
  ),
  asked(
    "How are free cells found in the attention cache for a new batch of tokens?",
    "src/llama-kv-cache.cpp",
  ),
  asked("What decides which tensors get more bits when a model is quantized?", "src/llama-quant.cpp"),
  asked("Where is a batch split into smaller micro-batches?", "src/llama-batch.cpp"),
  asked("Where is a LoRA file loaded and checked against the base model?", "src/llama-adapter.cpp"),
  asked("How are candidate tokens rejected when they do not fit the grammar?", "src/llama-grammar.cpp"),
  asked(
    "Where does it work out whether a template is ChatML, Llama 3 or another known one?",
    "src/llama-chat.cpp",
  ),
  asked("Where are the experts chosen for each token in a mixture-of-experts layer?", "src/llama-graph.cpp"),
  asked("How is the state of one sequence saved to a file and restored later?", "src/llama-context.cpp"),
  asked("How is a model that is split over several GGUF files opened?", "src/llama-model-loader.cpp"),
  asked("Where is unicode_regex_split defined?", "src/unicode.cpp"),
  asked("Given n_gpu_layers, where is each layer assigned to a device?", "src/llama-model.cpp"),
  asked("Where is the selective scan of a Mamba layer built?", "src/models/mamba-base.cpp"),
  asked("How is the time mixing of RWKV 7 computed?", "src/models/rwkv7-base.cpp"),
  asked("Does an interrupted download resume, and where is that handled?", "common/download.cpp"),
  asked("How does it find the folder where Hugging Face models are cached?", "common/hf-cache.cpp"),
  asked("Where are arrow keys and line editing handled in interactive mode?", "common/console.cpp"),
  asked("Where is the --ctx-size command-line option defined?", "common/arg.cpp"),
  asked(
    "How are the minimum and maximum of an integer in a schema turned into rules?",
    "common/json-schema-to-grammar.cpp",
  ),
  asked(
    "How is the number of physical CPU cores detected for the default thread count?",
    "common/common.cpp",
  ),
  asked("What forces the model to stop thinking after too many tokens?", "common/reasoning-budget.cpp"),
  asked("Where is the context size reduced automatically when there is not enough VRAM?", "common/fit.cpp"),
  asked("Where is the tojson filter of chat templates implemented?", "common/jinja/value.cpp"),
  asked("How are the deltas of a streamed tool call computed from two partial messages?", "common/chat.cpp"),
  asked("How do I convert a model file to big-endian?", "gguf-py/gguf/scripts/gguf_convert_endian.py"),
  asked("Where are Q4_K blocks turned back into floats in Python?", "gguf-py/gguf/quants.py"),
  asked(
    "Where are the author and licence read from a model card during conversion?",
    "gguf-py/gguf/metadata.py",
  ),
  asked(
    "Where are PyTorch weight names like self_attn.q_proj translated to GGUF names?",
    "gguf-py/gguf/tensor_mapping.py",
  ),
];
