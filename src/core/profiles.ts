import type { Sampling } from "./engine.ts";

export type ProfileSampling = Omit<Sampling, "maxTokens" | "seed">;

export type EffortName = "none" | "low" | "medium" | "high" | "xhigh" | "max";

/** What a family's maker prescribes. A value that the maker does not give is left out. */
export interface Profile {
  family: string;
  name: RegExp;
  /** GGUF architectures that only this family and its sister versions have. */
  architectures?: string[];
  /** Texts that are all found only in this family's chat template. */
  template?: string[];
  sampling?: ProfileSampling;
  /** Replaces `sampling` while thinking is off. */
  samplingWithoutThinking?: ProfileSampling;
  /** The model's word for each of plank's levels. `off` is for a model that cannot stop thinking. */
  efforts?: Record<"low" | "medium" | "max", EffortName> & { off?: EffortName };
  /** The template also takes the effort as a number from 1 to 100. */
  numericEffort?: boolean;
  /** The maker forbids the reasoning of finished turns in the prompt. */
  dropsReasoning?: boolean;
  /** The template's option that keeps that reasoning, and the value that does so. */
  keepOption?: { name: string; keeps: boolean };
  /** What ends the thinking when its budget runs out. */
  closingSentence?: string;
  /** Tools that the model calls from its training, whether or not they are declared. */
  trainedTools?: string[];
}

/** For a family with no sentence of its own. A cut in mid-sentence answers worse than no thinking at all. */
const USUAL_CLOSING_SENTENCE = "\n\nI have thought enough, so I will act on what I have now.\n";

const QWEN_TEMPLATE = ["<|vision_start|>", "<function="];
const QWEN = {
  architectures: ["qwen35", "qwen35moe"],
  // The cards of Qwen/Qwen3.5-27B and Qwen3.6-27B, "Thinking mode for precise coding tasks".
  sampling: { temperature: 0.6, topP: 0.95, topK: 20, minP: 0, presencePenalty: 0 },
  // The same cards and Qwen3.8-27B's, "Instruct (or non-thinking) mode".
  samplingWithoutThinking: { temperature: 0.7, topP: 0.8, topK: 20, minP: 0, presencePenalty: 1.5 },
  // qwen.readthedocs.io, Quickstart, "Thinking Budget". It was published with Qwen3.
  closingSentence:
    "\n\nConsidering the limited time by the user, I have to give the solution based on the thinking directly now.\n",
};
const PRESERVE_THINKING = { name: "preserve_thinking", keeps: true };

// The card of zai-org/GLM-4.7 asks for "Preserved Thinking" in agents, and its template has the option.
const CLEAR_THINKING = { name: "clear_thinking", keeps: false };

// encoding/encoding_dsv4.py in deepseek-ai/DeepSeek-V4-Flash-0731, which keeps past reasoning once there are tools.
const DEEPSEEK_EFFORTS = { low: "low", medium: "high", max: "max" } as const;

/**
 * The first match wins. Newer versions come first, because their templates hold the older one's marks. GLM and
 * DeepSeek come last, because small models that were trained on their answers carry their names too.
 */
export const profiles: readonly Profile[] = [
  {
    ...QWEN,
    family: "Qwen3.8",
    name: /qwen[-_ ]?3[-._p ]?8(?![a-z\d])/i,
    template: [...QWEN_TEMPLATE, "xhigh"],
    // The card of Qwen/Qwen3.8-27B, "Thinking Mode". Its template refuses any other effort.
    sampling: { temperature: 1, topP: 0.95, topK: 20, minP: 0, presencePenalty: 0 },
    efforts: { low: "low", medium: "medium", max: "xhigh" },
    keepOption: PRESERVE_THINKING,
  },
  {
    ...QWEN,
    family: "Qwen3.6",
    name: /qwen[-_ ]?3[-._p ]?6(?![a-z\d])/i,
    template: [...QWEN_TEMPLATE, "preserve_thinking"],
    keepOption: PRESERVE_THINKING,
  },
  { ...QWEN, family: "Qwen3.5", name: /qwen[-_ ]?3[-._p ]?5(?![a-z\d])/i, template: QWEN_TEMPLATE },
  {
    family: "Gemma 4",
    name: /gemma[-_ ]?4(?![a-z\d])/i,
    architectures: ["gemma4"],
    template: ["<|turn>", "<|tool_call>"],
    // The card of google/gemma-4-31B-it, "Best Practices", for both.
    sampling: { temperature: 1, topP: 0.95, topK: 64 },
    dropsReasoning: true,
  },
  {
    family: "gpt-oss",
    name: /gpt[-_ ]?oss/i,
    architectures: ["gpt-oss"],
    template: ["<|start|>", "<|channel|>analysis"],
    // The README of github.com/openai/gpt-oss. llama.cpp's guide to the model turns its own two filters off.
    sampling: { temperature: 1, topP: 1, topK: 0, minP: 0 },
    efforts: { off: "low", low: "low", medium: "medium", max: "high" },
    // That README gives apply_patch. The others are in the recorded runs of borislavmavrin/harmonyagent.
    trainedTools: ["apply_patch", "container.exec", "repo_browser.open_file", "repo_browser.search"],
  },
  {
    family: "Devstral",
    name: /devstral/i,
    template: ["[TOOL_CALLS]", "Devstral"],
    // The card of mistralai/Devstral-Small-2-24B-Instruct-2512.
    sampling: { temperature: 0.15 },
  },
  {
    family: "GLM-5",
    name: /^(?!.*distill).*glm[-_ ]?5(?!\d|b)/i,
    architectures: ["glm-dsa"],
    // The defaults in Z.ai's API reference, docs.z.ai/api-reference/llm/chat-completion.
    sampling: { temperature: 1, topP: 0.95 },
    keepOption: CLEAR_THINKING,
  },
  {
    family: "GLM-4.7",
    name: /^(?!.*distill).*glm[-_ ]?4[-._p ]?7(?!\d|b)/i,
    architectures: ["glm4moe"],
    template: ["[gMASK]", "clear_thinking"],
    // The cards of zai-org/GLM-4.7 and GLM-4.7-Flash, for Terminal Bench and SWE-bench.
    sampling: { temperature: 0.7, topP: 1 },
    keepOption: CLEAR_THINKING,
  },
  {
    family: "GLM-4.6",
    name: /^(?!.*distill).*glm[-_ ]?4[-._p ]?6(?!\d|b)/i,
    architectures: ["glm4moe"],
    // The card of zai-org/GLM-4.6, for code.
    sampling: { temperature: 1, topP: 0.95, topK: 40 },
  },
  {
    family: "GLM-4.5",
    name: /^(?!.*distill).*glm[-_ ]?4[-._p ]?5(?!\d|b)/i,
    architectures: ["glm4moe"],
    // The defaults in Z.ai's API reference.
    sampling: { temperature: 0.6, topP: 0.95 },
  },
  {
    family: "DeepSeek V4.1",
    name: /^(?!.*distill).*deepseek[-_ ]?v4[._p]1(?!\d)/i,
    architectures: ["deepseek4"],
    template: ["｜DSML｜", "range 1-100"],
    // encoding/encoding.py in deepseek-ai/DeepSeek-V4.1-Flash.
    efforts: DEEPSEEK_EFFORTS,
    numericEffort: true,
  },
  {
    family: "DeepSeek V4",
    name: /^(?!.*distill).*deepseek[-_ ]?v4(?!\d)/i,
    architectures: ["deepseek4"],
    template: ["｜DSML｜", "Reasoning Effort:"],
    // The card of deepseek-ai/DeepSeek-V4-Flash-0731, "for agentic scenarios".
    sampling: { temperature: 1, topP: 0.95 },
    efforts: DEEPSEEK_EFFORTS,
  },
];

interface ModelEvidence {
  /** The most trustworthy first. */
  names: (string | undefined)[];
  architecture?: string;
  template?: string;
}

/** The architecture narrows the choice and never misleads. Then a name decides, or else the template. */
export function recogniseProfile({ names, architecture, template }: ModelEvidence): Profile | undefined {
  const sisters = profiles.filter((profile) => profile.architectures?.includes(architecture ?? ""));
  const candidates = sisters.length > 0 ? sisters : profiles;
  return (
    names.flatMap((name) => candidates.filter((profile) => profile.name.test(name ?? "")))[0] ??
    candidates.find((profile) => profile.template?.every((mark) => template?.includes(mark))) ??
    sisters.at(-1)
  );
}

export function profileOf(family: string | undefined): Profile | undefined {
  return profiles.find((profile) => profile.family === family);
}

export function recommendedSampling(profile: Profile | undefined, thinking: boolean): ProfileSampling {
  return (thinking ? undefined : profile?.samplingWithoutThinking) ?? profile?.sampling ?? {};
}

export function closingSentence(profile: Profile | undefined): string {
  return profile?.closingSentence ?? USUAL_CLOSING_SENTENCE;
}

/** Past reasoning stays unless the family forbids it. What the user `chose` wins either way. */
export function keepsReasoning(chose: boolean | undefined, profile: Profile | undefined): boolean {
  return chose ?? profile?.dropsReasoning !== true;
}
