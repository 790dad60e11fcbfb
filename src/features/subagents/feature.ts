import { join } from "node:path";
import { findToolSpec } from "../../agent/arguments/tool-names.ts";
import { resultTokenLimit } from "../../agent/cap.ts";
import type { Feature } from "../../agent/feature.ts";
import { type Host, mainTurn } from "../../agent/host.ts";
import { type Agent, runTurn } from "../../agent/loop.ts";
import { projectFolder } from "../../config/layers.ts";
import { callSubject } from "../../core/call-subject.ts";
import { Pager } from "../../core/pager.ts";
import { isLocal } from "../../engine/slot.ts";
import { memoryConversation } from "../../session/memory.ts";
import { attachFiles, findMentions } from "../files/attachments.ts";
import type { Hooks } from "../hooks/feature.ts";
import { type Request, assign } from "./assign.ts";
import { Catalogue } from "./catalogue.ts";
import { consult } from "./consult.ts";
import { SubagentModels } from "./models.ts";
import type { Limits, Steering, TeamParts } from "./parts.ts";
import { subagentsFeature } from "./subagents.ts";
import { Team } from "./team.ts";
import { verifyFeature } from "./verify/verify.ts";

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
