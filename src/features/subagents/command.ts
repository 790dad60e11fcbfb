import { resultTokenLimit } from "../../agent/cap.ts";
import { mainTurn } from "../../agent/host.ts";
import { Failure, UsageError } from "../../core/failure.ts";
import { Pager } from "../../core/pager.ts";
import { headWithin, plural } from "../../core/text.ts";
import type { SlashCommand } from "../../core/turn.ts";
import { findMentions } from "../files/attachments.ts";
import type { Hooks } from "../hooks/feature.ts";
import { assign } from "./assignment.ts";
import type { AgentCatalog } from "./catalog.ts";
import { describeAll, reportOne, resultOf } from "./report.ts";
import type { Team } from "./team.ts";

export function subagentCommand(team: Team, catalog: AgentCatalog, hooks: Hooks): SlashCommand {
  const { host } = team;
  return {
    name: "subagent",
    usage: "[TASK|list|stop]",
    summary: "List subagents, or give one a task; /subagent:NAME picks which",
    variants: () => catalog.all().map(({ name }) => name),
    async run(argument, signal, name) {
      const task = argument.trim();
      if (name === undefined && (task === "" || task === "list")) {
        return listing(team, catalog);
      }
      if (name === undefined && task === "stop") {
        return `Stopped ${plural(await team.stopAll("interrupted"), "subagent")}.`;
      }
      requireUsable(name, task, catalog);
      const assignment = await assign({ task, name }, catalog, host.conversation());
      await host.engines.open(signal);
      const turn = mainTurn(host, new Pager(), signal);
      await hooks.screenPrompt(task, turn);
      const agents = await team.complete([{ ...assignment, files: findMentions(task, turn.cwd) }], turn);
      const room = resultTokenLimit(turn.contextWindow);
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

function requireUsable(name: string | undefined, task: string, catalog: AgentCatalog): void {
  if (name !== undefined && !catalog.has(name)) {
    const names = catalog.all().map((definition) => definition.name);
    throw new UsageError(`No subagent is defined as "${name}". There are: ${names.join(", ")}.`);
  }
  if (task === "") {
    throw new UsageError(`Give it a task: /subagent:${name} TASK.`);
  }
}

function listing(team: Team, catalog: AgentCatalog): string {
  const kinds = catalog.all().map(({ name, description }) => `${name.padEnd(11)} ${description}`.trimEnd());
  return [kinds.join("\n"), ...describeAll(team.all())].join("\n\n");
}
