import type { Emit } from "../../../core/events.ts";
import { Failure } from "../../../core/failure.ts";
import type { SlashCommand } from "../../../core/turn.ts";
import { type IndexAccess, reportingTo } from "./access.ts";
import type { Outcome } from "./project-index.ts";

export interface CommandParts extends IndexAccess {
  enabled(): boolean;
  folder(): string;
  emit: Emit;
}

export async function runIndex(parts: CommandParts, argument: string, signal: AbortSignal): Promise<Outcome> {
  if (!parts.enabled()) {
    throw new Failure("The project index is turned off: index.enabled is false.");
  }
  const index = await parts.open();
  try {
    const root = parts.rootOf(parts.folder());
    return await index.command(root, argument, parts.ranking(), reportingTo(parts.emit, signal));
  } catch (error) {
    if (signal.aborted && argument.trim() === "build") {
      parts.emit({
        type: "notice",
        text: "Cancelled. What was indexed is kept, and the next build goes on from it.",
      });
    }
    throw error;
  }
}

export function indexCommand(parts: CommandParts): SlashCommand {
  return {
    name: "index",
    usage: "[build|status|query TEXT]",
    summary: "Build, inspect or search the project index",
    async run(argument, signal) {
      const { ok, text } = await runIndex(parts, argument, signal);
      if (!ok) {
        throw new Failure(text);
      }
      return text;
    },
  };
}
