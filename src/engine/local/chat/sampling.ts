import type { Sampling } from "../../../core/engine.ts";
import type { ProfileSampling } from "../../../core/profiles.ts";
import type { SamplerOptions } from "../native/chat-layer.ts";

/** What the user set, then the family's profile, then what the model's file recommends, then values that suit code. */
export function samplerOptions(
  user: Sampling,
  metadata: Record<string, string>,
  profile: ProfileSampling = {},
): SamplerOptions {
  const recommended = (name: string) => {
    const value = Number.parseFloat(metadata[`general.sampling.${name}`] ?? "");
    return Number.isFinite(value) ? value : undefined;
  };
  return {
    temperature: user.temperature ?? profile.temperature ?? recommended("temp") ?? 0.6,
    topP: user.topP ?? profile.topP ?? recommended("top_p") ?? 0.95,
    topK: user.topK ?? profile.topK ?? recommended("top_k") ?? 40,
    minP: user.minP ?? profile.minP ?? recommended("min_p") ?? 0.05,
    presencePenalty: user.presencePenalty ?? profile.presencePenalty ?? 0,
    repeatPenalty: recommended("penalty_repeat") || 1,
    seed: user.seed,
  };
}

export function describeSampling(options: SamplerOptions): string {
  const { temperature, topP, topK, minP, presencePenalty, repeatPenalty } = options;
  return [
    `temperature ${temperature}, top-p ${topP}, top-k ${topK}, min-p ${minP}`,
    ...(presencePenalty === 0 ? [] : [`presence penalty ${presencePenalty}`]),
    ...(repeatPenalty === 1 ? [] : [`repeat penalty ${repeatPenalty}`]),
  ].join(", ");
}

export function softmax(logits: Float32Array): Float32Array {
  const largest = logits.reduce((most, logit) => Math.max(most, logit));
  const weights = logits.map((logit) => Math.exp(logit - largest));
  const total = weights.reduce((sum, weight) => sum + weight);
  return weights.map((weight) => weight / total);
}
