import { LEVEL_EFFORTS, type Sampling, type Thinking } from "../../../core/engine.ts";
import type { Profile, ProfileSampling } from "../../../core/profiles.ts";
import type { SamplerOptions } from "../native/chat-layer.ts";

const USUAL_NAMES = { low: ["low"], medium: ["medium", "high"], max: ["high", "xhigh"] };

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

/** Effort from 0 to 100, or null for no thinking, which models treat as a mode of its own. */
export type Effort = number | null;

export function effortOf(thinking: Thinking = "low"): Effort {
  if (thinking === "off") {
    return null;
  }
  return typeof thinking === "number" ? thinking : LEVEL_EFFORTS[thinking];
}

/** The settings to offer a template with a dial, best first. Some refuse the ones that they do not know. */
export function dialSettings(effort: Effort, profile: Profile | undefined): (string | number)[] {
  if (effort === null) {
    return ["none", "no_think", "low"];
  }
  const level = effort < 50 ? "low" : effort < 100 ? "medium" : "max";
  const number = profile?.numericEffort ? Math.max(1, effort) : [];
  return [number, profile?.efforts?.[level] ?? [], USUAL_NAMES[level]].flat();
}

/** Doubles with every 25 points, from 1,024 tokens at `low`, and leaves most of a small window for the work. */
export function thinkingBudget(effort: Effort, window: number): number | undefined {
  if (effort === null) {
    return 0;
  }
  return effort >= 100 ? undefined : Math.round(Math.min(512 * 2 ** (effort / 25), window / 4));
}
