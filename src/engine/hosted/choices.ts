import type { ToolSpec } from "../../core/conversation.ts";
import type { Sampling, Thinking, ToolChoice } from "../../core/engine.ts";
import type { JsonObject } from "../../core/json.ts";
import { type EffortName, type Profile, recommendedSampling } from "../../core/profiles.ts";
import type { ServedModel } from "./discovery.ts";
import type { Exchange } from "./protocol.ts";

type Level = Exclude<Thinking, number>;

/** Tokens of thinking, for a server that takes a budget rather than a level. */
export const thinkingBudgets = { low: 2048, medium: 8192, max: 32_000 };

/** For a server that needs a limit on the reply, when neither it nor the user gives one. */
export const USUAL_REPLY_LIMIT = 16_384;

/** Undefined leaves it to the server. */
export function replyLimit({ request, quirks, room }: Exchange): number | undefined {
  const needsOne = quirks.has("shortReplies") && !quirks.has("noLimit");
  const limit = request.sampling.maxTokens ?? (needsOne ? USUAL_REPLY_LIMIT : undefined);
  return limit && Math.min(limit, room);
}

/** Undefined leaves it to the server. */
export function thinkingLevel(exchange: Exchange): Level | undefined {
  const level = wantedLevel(exchange);
  return level === "off" && exchange.quirks.has("alwaysThinks") ? "low" : level;
}

export function wantedLevel({ request: { thinking }, quirks }: Exchange): Level | undefined {
  if (typeof thinking !== "number") {
    return quirks.has("toolsForbidThinking") ? "off" : thinking;
  }
  if (thinking === 0 || quirks.has("toolsForbidThinking")) {
    return "off";
  }
  return thinking <= 33 ? "low" : thinking <= 66 ? "medium" : "max";
}

/** `high` is the most that every server knows. */
const USUAL_EFFORTS = { off: "none", low: "low", medium: "medium", max: "high" } as const;

export function appliedProfile({ model, quirks }: Exchange): Profile | undefined {
  return quirks.has("noProfile") ? undefined : model.profile;
}

export function effortName(exchange: Exchange, level: Level): EffortName {
  const own = exchange.quirks.has("usualEfforts") ? undefined : appliedProfile(exchange)?.efforts?.[level];
  return own ?? USUAL_EFFORTS[level];
}

/** What the user set, and for the rest what the model or its profile gives and the server is known to take. */
export function samplingFor(exchange: Exchange): Sampling {
  const { sampling: user } = exchange.request;
  const profile = recommendedSampling(appliedProfile(exchange), thinkingLevel(exchange) !== "off");
  const { own, usual } = exchange.model.sampling ?? {};
  const chosen = (key: keyof typeof profile, field: string) => {
    const value = own?.[key] ?? profile[key] ?? usual?.[key];
    return user[key] ?? (takes(exchange.model, field, value) ? value : undefined);
  };
  return {
    ...user,
    temperature: chosen("temperature", "temperature"),
    topP: chosen("topP", "top_p"),
    topK: chosen("topK", "top_k"),
    minP: chosen("minP", "min_p"),
    presencePenalty: chosen("presencePenalty", "presence_penalty"),
  };
}

/** These take top-k and min-p, which OpenAI's API lacks. */
const SOFTWARE_WITH_FILTERS: ServedModel["software"][] = ["llama.cpp", "vllm", "sglang", "lmstudio", "mlx"];

function takes({ software, entry }: ServedModel, field: string, value: number | undefined): boolean {
  // llama-server filters unless told not to, while SGLang and older vLLM refuse a top-k of 0.
  if (field === "top_k" && value === 0) {
    return software === "llama.cpp";
  }
  const listed = entry.supported_parameters;
  return Array.isArray(listed)
    ? listed.includes(field)
    : !["top_k", "min_p"].includes(field) || SOFTWARE_WITH_FILTERS.includes(software);
}

/** A server can force only a declared tool, and any other is called through `use_tool`. */
export function offeredTools({ request, quirks }: Exchange): { tools: ToolSpec[]; choice: ToolChoice } {
  const { toolChoice } = request;
  const { tools } = request.prefix;
  if (quirks.has("noForcedChoice") && toolChoice !== "none") {
    return { tools, choice: "auto" };
  }
  if (typeof toolChoice === "string") {
    return { tools, choice: toolChoice };
  }
  const forced =
    tools.find(({ name }) => name === toolChoice.name) ?? tools.find(({ name }) => name === "use_tool");
  if (forced === undefined) {
    return { tools, choice: "required" };
  }
  // Offering nothing else is the only way left to force it, at the price of the server's cache.
  return quirks.has("noNamedChoice")
    ? { tools: [forced], choice: "required" }
    : { tools, choice: { name: forced.name } };
}

/** Many servers enforce a schema with a grammar that leaves no way to call a tool. */
export function safeSchema({ request, quirks }: Exchange): JsonObject | undefined {
  const mayCall = request.prefix.tools.length > 0 && request.toolChoice !== "none";
  return mayCall || quirks.has("noSchema") ? undefined : request.schema;
}
