import { join } from "node:path";
import { findToolSpec } from "../../agent/arguments/tool-names.ts";
import { resultTokenLimit } from "../../agent/cap.ts";
import type { Feature, Verdict } from "../../agent/feature.ts";
import { type Host, mainTurn } from "../../agent/host.ts";
import { type Agent, runTurn } from "../../agent/loop.ts";
import { projectFolder } from "../../config/layers.ts";
import { callSubject } from "../../core/call-subject.ts";
import type { Conversation } from "../../core/conversation.ts";
import { MAIN_LANE } from "../../core/engine.ts";
import { Pager } from "../../core/pager.ts";
import { headWithin, plural } from "../../core/text.ts";
import type { Turn } from "../../core/turn.ts";
import { isLocal } from "../../engine/slot.ts";
import { memoryConversation } from "../../session/memory.ts";
import { attachFiles, findMentions } from "../files/attachments.ts";
import type { Hooks } from "../hooks/feature.ts";
import { type Request, assign } from "./assignment.ts";
import { Catalogue } from "./catalog.ts";
import { type CommandParts, subagentCommand } from "./command.ts";
import { PROFILES } from "./definition.ts";
import { type Limits, type Steering, SubagentModels, type TeamParts } from "./models.ts";
import { describeAgent, reportAll } from "./report.ts";
import { Team } from "./team.ts";
import { type Desk, delegationTools } from "./tools.ts";
import { consult, verifyFeature } from "./verify.ts";

const LIVE_ON_A_SERVER = 4;

/** What other features lend to subagents. */
type SubagentExtras = Pick<TeamParts, "isolate" | "workItems">;

export function wireSubagents(host: Host, hooks: Hooks, extras: SubagentExtras): Feature[] {
  const { settings, commandLine, person, agent } = host;
  if (settings["agents.maxDepth"] === 0 || !settings["tools.enabled"]) {
    return [];
  }
  const models = new SubagentModels(host);
  const parts: TeamParts = {
    ...extras,
    limits: () => limitsOf(host),
    newConversation: memoryConversation,
    openModel: (reference, signal) => models.open(reference, signal),
    runTurn: (turn, prompt, steering) => runTurn(steered(agent, steering), turn, prompt),
    attach: (paths, turn) => attachFiles(agent, paths, turn),
    callSubject,
    emit: host.emit,
    wake: () => host.wake(),
  };
  const team = new Team(parts);
  const catalogue = openCatalogue(host, models);
  const desk = {
    team,
    assign: (request: Request) => assign(request, catalogue, parts),
    waitMs: () => settings["agents.waitTimeoutSec"] * 1000,
  };
  return [
    subagentsFeature(desk, catalogue, {
      sessionId: () => host.conversation().id,
      onlyTurn: commandLine.has("prompt") || (!person.present && !commandLine.has("ui")),
      screen: (task, turn) => hooks.screenPrompt(task, turn),
      mentions: findMentions,
      resultTokens: (turn) => resultTokenLimit(turn.contextWindow),
      async idleTurn(signal) {
        await host.engines.open(signal);
        return mainTurn(host, new Pager(), signal);
      },
    }),
    verifyFeature({
      models: () => settings["agents.adversarialVerifyModels"],
      consult: (inquiry, turn) => consult(team, inquiry, turn),
    }),
    { close: () => models.close() },
  ];
}

function limitsOf({ settings, engines }: Host): Limits {
  const slots = isLocal(engines.engine) ? 1 : (engines.info?.slots ?? Infinity);
  return {
    depth: settings["agents.maxDepth"],
    live: settings["agents.maxLive"] ?? Math.min(slots, LIVE_ON_A_SERVER),
    steps: settings["agents.maxSteps"],
    schemaRetries: settings["agents.maxResultSchemaRetries"],
  };
}

function steered(agent: Agent, steering: Steering): Agent {
  return {
    features: [...agent.features, steering.feature],
    maxSteps: Math.min(agent.maxSteps, steering.maxSteps),
    request: (turn, step) => steering.adjust(agent.request(turn, step)),
    generate: (generation) => steering.generate(generation),
    dispatch: (calls, turn) => agent.dispatch(calls, turn),
  };
}

function openCatalogue(host: Host, models: SubagentModels): Catalogue {
  const specs = () => host.tools.map((tool) => tool.spec);
  return new Catalogue({
    userFolder: join(host.home, "agents"),
    projectFolder() {
      const folder = projectFolder(host.home, host.projectRoot);
      return folder && join(folder, "agents");
    },
    findTool: (written) => findToolSpec(written, specs())?.name,
    mayChooseModel: async (model, file) =>
      models.staysOnServer(model) || host.trust({ ...file, effects: [`send a subagent's work to ${model}`] }),
    warn: (text) => host.emit({ type: "notice", level: "warning", text }),
  });
}

const MOST_LISTED = 20;
const DESCRIPTION_TOKENS = 50;

export interface SessionParts extends CommandParts {
  sessionId(): string;
  /** plank exits when this turn ends, so nothing may be left for a later one. */
  onlyTurn: boolean;
}

export function subagentsFeature(desk: Desk, catalogue: Catalogue, parts: SessionParts): Feature {
  const { team } = desk;
  let session: string | undefined;
  return {
    stage: "subagents",
    tools: delegationTools(desk),
    commands: [subagentCommand(desk, catalogue, parts)],
    projectText: () => describeDefinitions(catalogue),
    async beforeTurn({ lane, signal, conversation }) {
      if (lane === MAIN_LANE) {
        reportLost(team, conversation);
        signal.addEventListener("abort", () => void team.stopAll("interrupted"), { once: true });
      }
    },
    async beforeStep(turn) {
      const text = takeNews(team, turn, parts);
      if (text !== "") {
        turn.conversation.append({ type: "note", text });
      }
    },
    aroundCall: (call, next, turn) => next(call).finally(() => keepRoll(team, turn)),
    async afterStep(reply, turn) {
      const isLastChance = reply.calls.length === 0 && (parts.onlyTurn || turn.lane !== MAIN_LANE);
      return isLastChance ? awaitNews(team, turn, parts) : undefined;
    },
    afterRollback: () => team.disband(),
    // Later features' idle work would compete with them for the model.
    idle: (signal) =>
      team.wait(Promise.all(team.busy().map(({ done }) => done)), { lane: MAIN_LANE, signal }),
    survivesCompaction({ lane }) {
      const owed = team.owedTo(lane).map((agent) => describeAgent(agent));
      return owed.length > 0 ? ["Subagents that have yet to report:", ...owed].join("\n") : undefined;
    },
    pendingWakeUps() {
      // The user who interrupted wants quiet. The model is told at their next prompt.
      const ended = team.owedTo(MAIN_LANE).filter(({ busy, status }) => !busy && status !== "interrupted");
      return ended.length + team.mailFor(MAIN_LANE).length;
    },
    observe(event) {
      if (event.type === "session" || event.type === "end") {
        const left = session !== undefined && session !== parts.sessionId();
        session = parts.sessionId();
        if (left) {
          void team.disband();
        }
      }
    },
    status() {
      const { length } = team.busy();
      return length > 0 ? plural(length, "subagent") : undefined;
    },
    close: () => team.disband(),
  };
}

function describeDefinitions(catalogue: Catalogue): string {
  const lines = catalogue
    .all()
    .filter((definition) => !PROFILES.includes(definition))
    .slice(0, MOST_LISTED)
    .map(({ name, description }) => `- ${name}: ${headWithin(description, DESCRIPTION_TOKENS)}`)
    .map((line) => line.replaceAll(/\s+/g, " ").replace(/: $/, ""));
  return lines.length === 0 ? "" : ["Subagents, by name for the agent tool:", ...lines].join("\n");
}

function keepRoll(team: Team, { conversation, lane }: Turn): void {
  const ids = team.owedTo(lane).map(({ id }) => id);
  recordAwaited(conversation, ids);
}

function reportLost(team: Team, conversation: Conversation): void {
  const present = team.all().map(({ id }) => id);
  const lost = awaited(conversation).filter((id) => !present.includes(id));
  if (lost.length > 0) {
    const text = `No report will come from ${lost.join(", ")}: closed when the session was left. Changes to files remain. Start the work again if it is still needed.`;
    conversation.append({ type: "note", text: `[SUBAGENT NOTIFICATION]\n${text}` });
  }
}

function takeNews(team: Team, turn: Turn, parts: SessionParts): string {
  const ended = team.owedTo(turn.lane).filter(({ busy }) => !busy);
  const reports = reportAll(team.collect(ended, turn.lane), parts.resultTokens(turn));
  keepRoll(team, turn);
  const notification = reports && `[SUBAGENT NOTIFICATION]\n${reports}`;
  return [...team.takeMail(turn.lane), notification].filter(Boolean).join("\n\n");
}

async function awaitNews(team: Team, turn: Turn, parts: SessionParts): Promise<Verdict | undefined> {
  const owed = team.owedTo(turn.lane);
  if (owed.length > 0 && team.mailFor(turn.lane).length === 0) {
    await team.wait(Promise.all(owed.map(({ done }) => done)), turn);
  }
  if (turn.signal.aborted) {
    return { end: "interrupted" };
  }
  const note = takeNews(team, turn, parts);
  return note === "" ? undefined : { note };
}

// Subagents end with the run, but a resumed conversation still speaks of them. The log keeps just enough to keep it true.

const LAST_NUMBER_KEY = "subagents.lastNumber";
const AWAITED_KEY = "subagents.awaited";

/** The highest number in an id that this conversation has been given. */
export function lastNumber(conversation: Conversation): number {
  return Number(conversation.state(LAST_NUMBER_KEY) ?? 0);
}

export function recordNumber(conversation: Conversation, number: number): void {
  conversation.setState(LAST_NUMBER_KEY, number);
}

/** Those whose report the conversation was waiting for when that was last recorded. */
export function awaited(conversation: Conversation): string[] {
  const stored = conversation.state(AWAITED_KEY);
  return Array.isArray(stored) ? stored.map(String) : [];
}

export function recordAwaited(conversation: Conversation, ids: string[]): void {
  if (!Bun.deepEquals(awaited(conversation), ids)) {
    conversation.setState(AWAITED_KEY, ids);
  }
}
