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

export function describeHook({ event, matcher, command }: Hook): string {
  return `${event}${matcher === "" ? "" : ` (${matcher})`}: ${command}`;
}
