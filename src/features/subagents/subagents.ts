import type { Feature, Verdict } from "../../agent/feature.ts";
import type { Conversation } from "../../core/conversation.ts";
import { MAIN_LANE } from "../../core/engine.ts";
import { headWithin, plural } from "../../core/text.ts";
import type { Turn } from "../../core/turn.ts";
import type { Catalogue } from "./catalogue.ts";
import { type CommandParts, subagentCommand } from "./command.ts";
import { PROFILES } from "./profiles.ts";
import { describeAgent, reportAll } from "./report.ts";
import { awaited, recordAwaited } from "./roll.ts";
import type { Team } from "./team.ts";
import { type Desk, delegationTools } from "./tools.ts";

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
