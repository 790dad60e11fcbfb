import type { Sampling } from "../../../core/engine.ts";
import type { SamplerOptions } from "../native/chat-layer.ts";

/** What the user set, then what the model's makers recommend, then values that suit code. */
export function samplerOptions(user: Sampling, metadata: Record<string, string>): SamplerOptions {
  const recommended = (name: string) => {
    const value = Number.parseFloat(metadata[`general.sampling.${name}`] ?? "");
    return Number.isFinite(value) ? value : undefined;
  };
  return {
    temperature: user.temperature ?? recommended("temp") ?? 0.6,
    topP: user.topP ?? recommended("top_p") ?? 0.95,
    topK: user.topK ?? recommended("top_k") ?? 40,
    minP: user.minP ?? recommended("min_p") ?? 0.05,
    presencePenalty: user.presencePenalty ?? 0,
    repeatPenalty: recommended("penalty_repeat") || 1,
    seed: user.seed,
  };
}

export function describeSampling({ temperature, topP, topK, minP }: SamplerOptions): string {
  return `temperature ${temperature}, top-p ${topP}, top-k ${topK}, min-p ${minP}`;
}

export function softmax(logits: Float32Array): Float32Array {
  const largest = logits.reduce((most, logit) => Math.max(most, logit));
  const weights = logits.map((logit) => Math.exp(logit - largest));
  const total = weights.reduce((sum, weight) => sum + weight);
  return weights.map((weight) => weight / total);
}
