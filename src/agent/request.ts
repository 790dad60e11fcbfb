import type { Settings } from "../config/schema.ts";
import type { Conversation, ToolSpec } from "../core/conversation.ts";
import { type GenerationRequest, MAIN_LANE, type Sampling, type ToolChoice } from "../core/engine.ts";
import { UsageError } from "../core/failure.ts";
import { keepsReasoning, profileOf } from "../core/profiles.ts";
import type { Turn } from "../core/turn.ts";
import { isLocal } from "../engine/slot.ts";
import type { Host } from "./host.ts";
import type { Toolbox } from "./tools/toolbox.ts";

/** The smallest model that plank recommends has twice as many, and is left to itself. */
const MOST_GUIDED_PARAMETERS = 2.1e9;
/** The full prompt would take a quarter of it. */
const LARGEST_CRAMPED_WINDOW = 8192;

export function buildRequest(
  settings: Settings,
  callable: ToolSpec[],
  conversation: Conversation,
  lane: string,
): GenerationRequest {
  return {
    lane,
    prefix: conversation.prefix(),
    messages: conversation.messages(),
    callable,
    toolChoice: settings["engine.toolChoice"] === "none" ? "none" : "auto",
    thinking: settings["engine.think"],
    keepReasoning: settings["engine.keepReasoning"],
    sampling: samplingFrom(settings),
  };
}

export function stepRequest(host: Host, toolbox: Toolbox, turn: Turn, step: number): GenerationRequest {
  const request = buildRequest(host.settings, toolbox.callable(turn), turn.conversation, turn.lane);
  const opensPrompt = step === 0 && turn.lane === MAIN_LANE;
  const toolChoice = opensPrompt ? firstToolChoice(host.settings, request.callable) : request.toolChoice;
  const isForced = toolChoice !== "auto" && toolChoice !== "none";
  const isSimple = isForced || isGuided(host) || wantsShortPrompt(host);
  const simple = (spec: ToolSpec) => toolbox.builtIn.find((tool) => tool.spec === spec)?.simpleSpec ?? spec;
  return { ...request, toolChoice, callable: isSimple ? request.callable.map(simple) : request.callable };
}

/** For measuring a prompt. A request leaves the choice open, since it may go to a model of another family. */
export function keepsReasoningNow({ settings, engines }: Pick<Host, "settings" | "engines">): boolean {
  return keepsReasoning(settings["engine.keepReasoning"], profileOf(engines.info?.family));
}

export function samplingFrom(settings: Settings): Sampling {
  return {
    maxTokens: settings["sampling.maxTokens"],
    temperature: settings["sampling.temperature"],
    topP: settings["sampling.topP"],
    topK: settings["sampling.topK"],
    minP: settings["sampling.minP"],
    presencePenalty: settings["sampling.presencePenalty"],
    seed: settings["sampling.seed"],
  };
}

/** The choice for a turn's first step. Forcing later steps too would leave the model no way to answer. */
export function firstToolChoice(settings: Settings, tools: ToolSpec[]): ToolChoice {
  const choice = settings["engine.toolChoice"];
  if (choice === "auto" || choice === "none" || (choice === "required" && tools.length > 0)) {
    return choice;
  }
  const names = tools.map((tool) => tool.name);
  if (!names.includes(choice)) {
    throw new UsageError(
      `The tool choice "${choice}" matches no tool. The tools are: ${names.join(", ") || "off"}.`,
    );
  }
  return { name: choice };
}

/** As for any step but the first, which may force a tool. */
export function laterRequest(host: Host, turn: Turn): GenerationRequest {
  const request = host.agent.request(turn, 1);
  return turn.subagent ? request : { ...request, keepReasoning: keepsReasoningNow(host) };
}

/** With a seed, what the model says must not depend on how long the user took. */
export function worksAhead({ settings, engines }: Host): boolean {
  const isLoadedHere = engines.info !== undefined && isLocal(engines.engine);
  return isLoadedHere && settings["context.workAhead"] && settings["sampling.seed"] === undefined;
}

export function isGuided(host: Host): boolean {
  const wish = host.settings["agent.guidance"];
  return host.settings["tools.enabled"] && (wish === "auto" ? isSmall(host) : wish === "on");
}

export function wantsShortPrompt(host: Host): boolean {
  const wish = host.settings["context.prompt"];
  const isCramped = (host.engines.info?.contextWindow ?? Infinity) <= LARGEST_CRAMPED_WINDOW;
  return wish === "auto" ? isSmall(host) || isGuided(host) || isCramped : wish === "short";
}

function isSmall({ engines }: Host): boolean {
  return (engines.info?.parameters ?? Infinity) <= MOST_GUIDED_PARAMETERS;
}
