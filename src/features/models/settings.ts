import { z } from "zod";
import {
  type Kind,
  decimal,
  either,
  filePath,
  flag,
  integer,
  liveOptional,
  liveSetting,
  oneOf,
  optional,
  setting,
  text,
  tokenCount,
} from "../../config/setting.ts";

const MOST_TOKENS = 16_777_216;

const headers: Kind<Record<string, string>> = {
  schema: z.record(
    z
      .string()
      .trim()
      .regex(/^[\w!#$%&'*+.^`|~-]+$/),
    z.union([z.string(), z.number(), z.boolean()]).transform(String),
  ),
  expected: 'names and values in braces, such as {"X-Team": "tools"}',
  isSecret: true,
};

export const modelsSettings = {
  "engine.model": optional(filePath, "A GGUF file, or `hf:OWNER/REPO[:QUANT]`.", "trusted"),
  "engine.ctx": optional(
    tokenCount(512, MOST_TOKENS),
    "The window. By default the largest that fits, up to 64k.",
  ),
  "engine.threads": optional(integer(1, 512), "CPU threads. By default one for each performance core."),
  "engine.backend": setting(oneOf("auto", "cpu", "metal", "vulkan"), "auto", "Where the model runs."),
  "engine.gpuLayers": optional(integer(0, 9999), "Layers to put on the GPU. By default as many as fit."),
  "engine.cpuMoe": setting(flag, false, "Keep a mixture-of-experts model's experts on the CPU."),
  "engine.chatTemplate": optional(
    filePath,
    "A Jinja file that replaces the model's chat template.",
    "trusted",
  ),
  "engine.speculate": setting(flag, true, "Check several guessed tokens at once, where that is faster."),
  "engine.draftModel": optional(
    filePath,
    "A small model with the same vocabulary, to guess tokens.",
    "trusted",
  ),
  "engine.batch": setting(integer(64, 4096), 512, "Tokens read in one batch."),
  "engine.flashAttention": setting(oneOf("auto", "on", "off"), "auto", "Flash attention."),
  "engine.kvType": setting(
    oneOf("f16", "q8_0"),
    "f16",
    "`q8_0` halves the window's memory, at some precision.",
  ),
  "engine.memoryGb": optional(
    decimal(0.001, 100_000),
    "Plan as if the machine had this much memory.",
    "never",
  ),
  "engine.keepAliveSec": setting(
    decimal(0, 2_000_000),
    300,
    "How long the model stays loaded after its last user; 0 ends it with that user.",
    "never",
  ),
  "cache.maxGb": setting(decimal(0, 100_000), 20, "The size of the KV cache on disk; 0 saves none.", "never"),
  "cache.maxAgeDays": setting(decimal(0, 3650), 30, "How long an unused KV snapshot is kept.", "never"),
  "cache.idleSaveSec": setting(decimal(0, 86_400), 300, "Save the KV cache after this long idle.", "never"),
  "engine.toolChoice": liveSetting(
    text,
    "auto",
    "`auto`, `none`, `required` or a tool's name. The last two force a call at the first step of each turn.",
  ),
  "engine.think": liveOptional(
    either(oneOf("off", "low", "medium", "max"), integer(0, 100)),
    "Thinking effort. A local model defaults to `low`.",
  ),
  "engine.keepReasoning": liveOptional(
    flag,
    "Keep the reasoning of finished turns in the prompt. By default it stays, unless the model's family forbids that.",
  ),
  "engine.thinkingToolCalls": setting(flag, true, "Run a call that the model writes inside its thinking."),
  "sampling.maxTokens": liveOptional(tokenCount(1, MOST_TOKENS), "The most tokens in one generation."),
  "sampling.temperature": liveOptional(
    decimal(0, 5),
    "Sampling temperature; 0 always takes the likeliest token.",
  ),
  "sampling.topP": liveOptional(decimal(0, 1), "Sample from the likeliest tokens that add up to this."),
  "sampling.topK": liveOptional(integer(0, 1_000_000), "Sample from this many tokens; 0 means all."),
  "sampling.minP": liveOptional(decimal(0, 1), "Drop tokens below this share of the likeliest one."),
  "sampling.presencePenalty": liveOptional(decimal(-2, 2), "Penalty on tokens that were used recently."),
  "sampling.seed": liveOptional(integer(0, 4_294_967_294), "Makes sampling repeatable."),
  "provider.name": optional(
    oneOf("openai", "anthropic"),
    "Use a server instead of a local model.",
    "trusted",
  ),
  "provider.baseUrl": optional(text, "The server's address.", "trusted"),
  "provider.model": optional(text, "The model to ask the server for. By default the only one it serves."),
  "provider.headers": optional(
    headers,
    "Extra HTTP headers for the server. `${NAME}` stands for a variable.",
    "never",
  ),
  "provider.retries": setting(integer(0, 20), 3, "How often to try again when a server is busy or failing."),
  "provider.timeoutSec": setting(
    decimal(0.1, 86_400),
    1800,
    "How long a server may stay silent before plank gives up.",
  ),
};
