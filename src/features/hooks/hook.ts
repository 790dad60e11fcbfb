export const EVENTS = [
  "SessionStart",
  "UserPromptSubmit",
  "PreToolUse",
  "PostToolUse",
  "PreCompact",
  "Stop",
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
}

/** One `hooks.json`, as it was when plank started. */
export interface HookFile {
  path: string;
  hooks: Hook[];
  problems: string[];
  trusted: boolean;
}

export function describeHook({ event, matcher, command }: Hook): string {
  return `${event}${matcher === "" ? "" : ` (${matcher})`}: ${command}`;
}
