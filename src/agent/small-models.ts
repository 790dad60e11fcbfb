import type { Host } from "./host.ts";

/** The smallest model that plank recommends has twice as many, and is left to itself. */
const MOST_GUIDED_PARAMETERS = 2.1e9;
/** The full prompt would take a quarter of it. */
const LARGEST_CRAMPED_WINDOW = 8192;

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
