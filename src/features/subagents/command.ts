import { Failure, UsageError } from "../../core/failure.ts";
import { headWithin, plural } from "../../core/text.ts";
import type { SlashCommand, Turn } from "../../core/turn.ts";
import type { Catalogue } from "./catalog.ts";
import { describeAgent, reportOne, resultOf } from "./report.ts";
import type { Desk } from "./tools.ts";

export interface CommandParts {
  /** A turn of the main agent in which it generates nothing. */
  idleTurn(signal: AbortSignal): Promise<Turn>;
  /** Throws if a hook refuses the task. */
  screen(task: string, turn: Turn): Promise<void>;
  mentions(text: string, cwd: string): string[];
  resultTokens(turn: Turn): number;
}

export function subagentCommand(desk: Desk, catalogue: Catalogue, parts: CommandParts): SlashCommand {
  const { team } = desk;
  return {
    name: "subagent",
    usage: "[TASK|list|stop]",
    summary: "List subagents, or give one a task; /subagent:NAME picks which",
    variants: () => catalogue.all().map(({ name }) => name),
    async run(argument, signal, name) {
      const task = argument.trim();
      if (name === undefined && (task === "" || task === "list")) {
        return listing(desk, catalogue);
      }
      if (name === undefined && task === "stop") {
        return `Stopped ${plural(await team.stopAll("interrupted"), "subagent")}.`;
      }
      requireUsable(name, task, catalogue);
      const assignment = await desk.assign({ task, name });
      const turn = await parts.idleTurn(signal);
      await parts.screen(task, turn);
      const agents = await team.complete([{ ...assignment, files: parts.mentions(task, turn.cwd) }], turn);
      const room = parts.resultTokens(turn);
      const report = headWithin(agents.map(reportOne).join(), room);
      turn.conversation.append({
        type: "note",
        text: `The user gave a subagent this task:\n${headWithin(task.toWellFormed(), room / 4)}\n\n${report}`,
      });
      if (agents.some(({ status }) => status !== "completed")) {
        throw new Failure("The subagent did not finish its task.");
      }
      return agents.map(resultOf).join();
    },
  };
}

function requireUsable(name: string | undefined, task: string, catalogue: Catalogue): void {
  if (name !== undefined && !catalogue.has(name)) {
    const names = catalogue.all().map((definition) => definition.name);
    throw new UsageError(`No subagent is defined as "${name}". There are: ${names.join(", ")}.`);
  }
  if (task === "") {
    throw new UsageError(`Give it a task: /subagent:${name} TASK.`);
  }
}

function listing({ team }: Desk, catalogue: Catalogue): string {
  const kinds = catalogue.all().map(({ name, description }) => `${name.padEnd(11)} ${description}`.trimEnd());
  return [kinds.join("\n"), ...team.all().map((agent) => describeAgent(agent))].join("\n\n");
}
