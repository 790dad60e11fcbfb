import { optional, text } from "../../config/setting.ts";

export const embeddingSettings = {
  "index.embeddingModel": optional(
    text,
    "The [embedding model](embeddings.md) for project search: a GGUF file, or `hf:OWNER/REPO[:QUANT]`.",
    "trusted",
  ),
  "index.embeddingUrl": optional(
    text,
    "Get embeddings from this OpenAI-compatible server instead. It is sent the project's code.",
    "trusted",
  ),
  "index.embeddingServerModel": optional(text, "That server's name for its embedding model.", "trusted"),
  "index.queryPrefix": optional(text, "What the embedding model expects before a query.", "trusted"),
  "index.documentPrefix": optional(text, "What the embedding model expects before a document.", "trusted"),
};
