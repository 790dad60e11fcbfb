import { reveal } from "../../core/sanitize.ts";

export const EVENTS = [
  "SessionStart",
  "UserPromptSubmit",
  "PreToolUse",
  "PostToolUse",
  "PostToolUseFailure",
  "PreCompact",
  "Stop",
  "SubagentStop",
  "SessionEnd",
] as const;

export type HookEvent = (typeof EVENTS)[number];

export interface Hook {
  event: HookEvent;
  /** As it was written. Empty, it matches everything. */
  matcher: string;
  command: string;
  timeoutSeconds: number;
  /** Whether a failure counts as exit status 2. */
  failClosed: boolean;
  /** A permission rule that the call must fit as well. */
  condition?: string;
  /** Nothing waits for it, so it can refuse nothing. */
  background?: true;
  /** Set for a hook in Claude Code's settings, which gets that program's names and rules. */
  claude?: { projectDir: string };
}

/** One file of hooks, as it was when plank started. */
export interface HookFile {
  path: string;
  hooks: Hook[];
  problems: string[];
  /** What its hooks wait for, if they do not run. */
  held?: string;
}

export const UNTRUSTED = "until you trust this file, or pass --trust-project";

export function isToolEvent(event: HookEvent): boolean {
  return event.includes("ToolUse");
}

export function describeHook({ event, matcher, condition, command }: Hook): string {
  const limits = [matcher, condition && `if ${condition}`].filter(Boolean).join(", ");
  return `${event}${limits && ` (${limits})`}: ${command}`;
}

/** What trusting them allows, a line each. */
export function effectsOf(hooks: Hook[]): string[] {
  return hooks.map((hook) => `run at ${reveal(describeHook(hook)).replaceAll("\n", "^J")}`);
}
