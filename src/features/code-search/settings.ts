import {
  filePath,
  flag,
  integer,
  liveSetting,
  oneOf,
  onlyLower,
  onlyOff,
  optional,
  setting,
  text,
  tokenCount,
} from "../../config/setting.ts";

export const codeSearchSettings = {
  "index.enabled": setting(flag, true, "Offer the project index: `/index`, retrieval and its tool.", onlyOff),
  "index.retrieval": liveSetting(flag, false, "Add matching code from the index to each prompt.", onlyOff),
  "index.retrievalTokens": liveSetting(
    tokenCount(128, 32_768),
    1024,
    "The most that retrieval adds to one prompt.",
    onlyLower,
  ),
  "index.ranking": liveSetting(
    oneOf("both", "keywords", "embeddings"),
    "both",
    "How a search ranks the code.",
  ),
  "index.maxFileBytes": liveSetting(
    integer(1000, 16_000_000),
    1_000_000,
    "A larger file is left out of the index.",
    onlyLower,
  ),
  "index.maxFiles": liveSetting(
    integer(1, 2_000_000),
    200_000,
    "A project with more is not indexed.",
    onlyLower,
  ),
  "tools.searchProject": setting(flag, true, "Offer the model `search_project`.", onlyOff),
  "tools.searchProjectTokens": liveSetting(
    tokenCount(128, 131_072),
    4096,
    "The most tokens in a result of `search_project`.",
    onlyLower,
  ),
  "tools.searchProjectBytes": liveSetting(
    integer(512, 1_000_000),
    32_768,
    "The most bytes in a result of `search_project`.",
    onlyLower,
  ),
  "index.embeddingModel": optional(
    filePath,
    "The [embedding model](search.md#embedding-models) for project search: a GGUF file, or `hf:OWNER/REPO[:QUANT]`.",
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
