import { UsageError } from "../../core/failure.ts";
import type { SlashCommand } from "../../core/turn.ts";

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

export function hooksCommand(files: HookFile[]): SlashCommand {
  return {
    name: "hooks",
    summary: "List the hooks",
    immediate: true,
    async run(argument) {
      if (argument !== "") {
        throw new UsageError("/hooks takes no arguments. Edit hooks.json, then start plank again.");
      }
      return files.map(describeFile).join("\n");
    },
  };
}

function describeFile({ path, hooks, problems, trusted }: HookFile): string {
  const lines = [...hooks.map((hook) => `${describeHook(hook)} [${hook.timeoutSeconds} s]`), ...problems];
  const heading = trusted ? path : `${path} (not trusted, so these do not run)`;
  return [heading, ...(lines.length > 0 ? lines : ["No hooks."])].join("\n  ");
}
