import { resultTokenLimit } from "../../agent/cap.ts";
import type { Feature, Verdict } from "../../agent/feature.ts";
import { type Host, mainTurn } from "../../agent/host.ts";
import { type Conversation, SUBAGENT_NOTICE } from "../../core/conversation.ts";
import { MAIN_LANE } from "../../core/engine.ts";
import { Failure, UsageError } from "../../core/failure.ts";
import { Pager } from "../../core/page.ts";
import { headWithin, plural } from "../../core/text.ts";
import type { SlashCommand, Turn } from "../../core/turn.ts";
import { findMentions } from "../files/mentions.ts";
import type { Hooks } from "../hooks/feature.ts";
import type { PlanMode } from "../planning/plan-mode.ts";
import type { Worktrees } from "../worktrees/feature.ts";
import { assign } from "./assignment.ts";
import { AgentCatalog } from "./catalog.ts";
import { PROFILES } from "./definition.ts";
import { describeAll, reportAll, reportOne, resultOf } from "./report.ts";
import { Team } from "./team.ts";
import { delegationTools } from "./tools.ts";

const MOST_LISTED = 20;
const DESCRIPTION_TOKENS = 50;
/** Subagents end with the run, so the log keeps the ids of those whose report the conversation waits for. */
const AWAITED_KEY = "subagents.awaited";

export function subagentsFeature(
  host: Host,
  hooks: Hooks,
  planMode: PlanMode,
  worktrees: Worktrees,
): Feature {
  const { settings, commandLine, person } = host;
  if (settings["agents.maxDepth"] === 0 || !settings["tools.enabled"]) {
    return {};
  }
  const team = new Team(host, planMode, worktrees.manager);
  const catalog = new AgentCatalog(host, team.models);
  // plank exits when such a turn ends, so nothing may be left for a later one.
  const isOnlyTurn = commandLine.has("prompt") || (!person.present && !commandLine.has("ui"));
  let session: string | undefined;
  return {
    stage: "subagents",
    tools: delegationTools(team, catalog),
    commands: [subagentCommand(team, catalog, hooks)],
    projectText: () => describeDefinitions(catalog),
    async beforeTurn({ lane, signal, conversation }) {
      if (lane === MAIN_LANE) {
        reportLost(team, conversation);
        signal.addEventListener("abort", () => void team.stopAll("interrupted"), { once: true });
      }
    },
    async beforeStep(turn) {
      const text = takeNews(team, turn);
      if (text !== "") {
        turn.conversation.append({ type: "note", text });
      }
    },
    aroundCall: (call, next, turn) => next(call).finally(() => recordAwaited(team, turn)),
    async afterStep(reply, turn) {
      const isLastChance = reply.calls.length === 0 && (isOnlyTurn || turn.lane !== MAIN_LANE);
      return isLastChance ? awaitNews(team, turn) : undefined;
    },
    afterRollback: () => team.disband(),
    beforeRestart: () => team.disband(),
    // Later features' idle work would compete with them for the model.
    idle: (signal) => team.wait(team.busy(), { lane: MAIN_LANE, signal }),
    survivesCompaction({ lane }) {
      const owed = describeAll(team.owedTo(lane));
      return owed.length > 0 ? ["Subagents that have yet to report:", ...owed].join("\n") : undefined;
    },
    pendingWakeUps() {
      // The user who interrupted wants quiet. The model is told at their next prompt.
      const ended = team.owedTo(MAIN_LANE).filter(({ busy, status }) => !busy && status !== "interrupted");
      return ended.length + team.mailFor(MAIN_LANE).length;
    },
    observe(event) {
      if (event.type === "session") {
        catalog.report();
      }
      if (event.type === "session" || event.type === "end") {
        const left = session !== undefined && session !== host.conversation().id;
        session = host.conversation().id;
        if (left) {
          void team.disband();
        }
      }
    },
    status() {
      const { length } = team.busy();
      return length > 0 ? plural(length, "subagent") : undefined;
    },
    async close() {
      await team.disband();
      await team.models.close();
    },
  };
}

function describeDefinitions(catalog: AgentCatalog): string {
  const lines = catalog
    .all()
    .filter((definition) => !PROFILES.includes(definition))
    .slice(0, MOST_LISTED)
    .map(({ name, description }) => `- ${name}: ${headWithin(description, DESCRIPTION_TOKENS)}`)
    .map((line) => line.replaceAll(/\s+/g, " ").replace(/: $/, ""));
  return lines.length === 0 ? "" : ["Subagents, by name for the agent tool:", ...lines].join("\n");
}

function recordAwaited(team: Team, { conversation, lane }: Turn): void {
  const ids = team.owedTo(lane).map(({ id }) => id);
  if (!Bun.deepEquals(awaited(conversation), ids)) {
    conversation.setState(AWAITED_KEY, ids);
  }
}

function awaited(conversation: Conversation): string[] {
  const stored = conversation.state(AWAITED_KEY);
  return Array.isArray(stored) ? stored.map(String) : [];
}

function reportLost(team: Team, conversation: Conversation): void {
  const present = team.all().map(({ id }) => id);
  const lost = awaited(conversation).filter((id) => !present.includes(id));
  if (lost.length > 0) {
    const text = `No report will come from ${lost.join(", ")}: closed when the session was left. Changes to files remain. Start the work again if it is still needed.`;
    conversation.append({ type: "note", text: `${SUBAGENT_NOTICE}\n${text}` });
  }
}

function takeNews(team: Team, turn: Turn): string {
  const ended = team.owedTo(turn.lane).filter(({ busy }) => !busy);
  const reports = reportAll(team.collect(ended, turn.lane), resultTokenLimit(turn.contextWindow));
  recordAwaited(team, turn);
  const notification = reports && `${SUBAGENT_NOTICE}\n${reports}`;
  return [...team.takeMail(turn.lane), notification].filter(Boolean).join("\n\n");
}

async function awaitNews(team: Team, turn: Turn): Promise<Verdict | undefined> {
  const owed = team.owedTo(turn.lane);
  if (owed.length > 0 && team.mailFor(turn.lane).length === 0) {
    await team.wait(owed, turn);
  }
  if (turn.signal.aborted) {
    return { end: "interrupted" };
  }
  const note = takeNews(team, turn);
  return note === "" ? undefined : { note };
}

function subagentCommand(team: Team, catalog: AgentCatalog, hooks: Hooks): SlashCommand {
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
      const agents = await team.complete(
        [{ ...assignment, files: findMentions(task, turn.cwd).found }],
        turn,
      );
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
