import { compactionFeature } from "../agent/compaction/compaction.ts";
import { reminderFeature } from "../agent/reminder.ts";
import { readShape, schemaFeature } from "../agent/schema.ts";
import { loopGuardFeature } from "../agent/loop-guard.ts";
import { recoveryFeature } from "../agent/recovery/recovery.ts";
import { thinkingFeature } from "../features/models/thinking.ts";
import { readQuietly } from "../features/files/attachments.ts";
import { forgetReadsExcept } from "../features/files/reads.ts";
import { splitProject } from "../features/instructions/files.ts";
import { dispatch } from "../agent/dispatch.ts";
import type { Feature } from "../agent/feature.ts";
import type { Host } from "../agent/host.ts";
import type { Agent } from "../agent/loop.ts";
import { buildPrefix } from "../agent/prefix.ts";
import { buildRequest, firstToolChoice } from "../agent/request.ts";
import { wireSafety } from "../agent/safety.ts";
import { isGuided, wantsShortPrompt } from "../agent/request.ts";
import { fillToolbox, toolWorks } from "../agent/tools/discovery.ts";
import { Toolbox } from "../agent/tools/toolbox.ts";
import { wireConfigCommand } from "../config/configure.ts";
import type { Configured } from "../config/configured.ts";
import type { AssistantMessage, Prefix, ToolSpec } from "../core/conversation.ts";
import { type Generation, MAIN_LANE } from "../core/engine.ts";
import { EngineSlot } from "../engine/slot.ts";
import { checksFeature } from "../features/checks/feature.ts";
import { wireProjectIndex } from "../features/code-search/feature.ts";
import { wireDiagnostics } from "../features/diagnostics/feature.ts";
import { wireDoctor } from "../features/doctor/feature.ts";
import { wireImages } from "../features/documents/images/feature.ts";
import { filesFeature } from "../features/files/feature.ts";
import { wireGuidance } from "../features/guidance/project.ts";
import { type Hooks, wireHooks } from "../features/hooks/feature.ts";
import { instructionsFeature } from "../features/instructions/feature.ts";
import { describeFolder } from "../features/instructions/overview.ts";
import { wireMcp } from "../features/mcp/feature.ts";
import { wireMemory } from "../features/memory/feature.ts";
import { createEngine, wireEngine } from "../features/models/engine.ts";
import { wireProviders } from "../features/models/feature.ts";
import { wirePlanning, wireWorkItems } from "../features/planning/feature.ts";
import { PlanMode } from "../features/planning/plan/mode.ts";
import { openSessions, sessionsFeature } from "../features/sessions/feature.ts";
import { type Shell, wireShell } from "../features/shell/feature.ts";
import { wireSkills } from "../features/skills/feature.ts";
import type { Skills } from "../features/skills/skills.ts";
import { wireSubagents } from "../features/subagents/feature.ts";
import { undoFeature } from "../features/undo/feature.ts";
import { wireWeb } from "../features/web/feature.ts";
import { openWorkshop, wireIsolation, wireWorktrees } from "../features/worktrees/feature.ts";
import { Whereabouts } from "../features/worktrees/whereabouts.ts";
import { thinkingDial } from "./guards.ts";

export interface Assembly {
  host: Host;
  agent: Agent;
  shell: Shell;
  skills: Skills;
  hooks: Hooks;
}

/** Joins the engine, the gate, the session and every feature. `features` starts with the caller's own. */
export async function assemble(
  configured: Configured,
  features: Feature[],
  wake: () => void,
): Promise<Assembly> {
  const { settings, commandLine } = configured;
  const model = () => host.engines.info?.model ?? "";
  const family = () => host.engines.info?.family;
  const toolbox = new Toolbox({ exposure: settings["tools.exposure"], model, family });
  const sessions = openSessions(configured, () => prefixes.fresh());
  const planMode = new PlanMode(() => sessions.conversation(), commandLine.has("plan"));
  const { from = configured.cwd, worktree } = configured.launch ?? {};
  const whereabouts = new Whereabouts(() => sessions.conversation(), from, worktree);
  const safety = await wireSafety(
    configured,
    () => planMode.on,
    () => whereabouts.folder,
  );
  const agent: Agent = {
    features,
    get maxSteps() {
      return settings["agent.maxSteps"] ?? Infinity;
    },
    request(turn, step) {
      const request = buildRequest(settings, toolbox.callable(turn), turn.conversation, turn.lane);
      const opensPrompt = step === 0 && turn.lane === MAIN_LANE;
      const toolChoice = opensPrompt ? firstToolChoice(settings, request.callable) : request.toolChoice;
      const isForced = toolChoice !== "auto" && toolChoice !== "none";
      const isSimple = isForced || isGuided(host) || wantsShortPrompt(host);
      return {
        ...request,
        toolChoice,
        callable: isSimple ? simplify(request.callable, toolbox) : request.callable,
      };
    },
    generate: (generation) => host.generate(generation),
    dispatch: async (calls, turn) =>
      dispatch(
        { tools: await toolbox.forCalls(calls, turn.signal), features, gate: safety.gate },
        calls,
        turn,
      ),
  };
  const host: Host = {
    ...configured,
    engines: new EngineSlot(await createEngine(configured)),
    sandbox: safety.sandbox,
    mayRead: (path) => safety.gate.mayRead(path),
    agent,
    get tools() {
      return toolbox.all();
    },
    conversation: () => sessions.conversation(),
    request: (conversation, lane) =>
      buildRequest(settings, toolbox.callable({ conversation }), conversation, lane),
    generate: (generation) => generateAndReport(host, generation),
    folder: () => whereabouts.folder,
    wake,
  };
  const instructions = instructionsFeature(host);
  const undo = undoFeature(host);
  const shape = await readShape(commandLine.value("schema"));
  const diagnostics = wireDiagnostics(host);
  const engine = wireEngine(host);
  const shell = wireShell(host);
  const workshop = openWorkshop(host, shell.jobs);
  const skills = wireSkills(host);
  const mcp = await wireMcp(host);
  const hooks = await wireHooks(host);
  features.push(
    ...instructions,
    compactionFeature(host, {
      read: (path, turn) => readQuietly(host, path, turn),
      forgetReadsExcept,
      splitProject,
      beforeSummary: hooks.beforeCompaction,
    }),
    reminderFeature(host),
    ...(shape ? [schemaFeature(shape, settings["agent.schemaRetries"])] : []),
    loopGuardFeature(host),
    recoveryFeature(host, shape),
    thinkingFeature(thinkingDial(host)),
    ...wireGuidance(host, () => planMode.on),
    filesFeature(host, undo),
    undo,
    ...wireProjectIndex(host),
    checksFeature(host),
    ...diagnostics,
    ...shell.features,
    ...engine,
    ...wirePlanning(host, planMode, sessions),
    ...wireWorktrees(host, whereabouts, workshop),
    ...wireSubagents(host, hooks, {
      workItems: wireWorkItems(host),
      isolate: wireIsolation(host, workshop, () => planMode.on),
    }),
    ...wireImages(host),
    ...wireWeb(host),
    skills,
    mcp,
    ...hooks.features,
    ...wireMemory(host),
    ...wireProviders(host),
    ...wireDoctor(host, () => safety.describeRules()),
    ...safety.features,
    wireConfigCommand(configured),
  );
  fillToolbox(host, toolbox, features, mcp.lateTools);
  firstToolChoice(
    settings,
    toolbox.all().map((tool) => tool.spec),
  );
  const prefixes = wirePrefixes(host, toolbox);
  features.push(await sessionsFeature(host, sessions), prefixes.feature);
  return { host, agent, shell, skills, hooks };
}

/** A UI may ask for the session before the model is known, so a prefix that no model has answered yet is fitted again. */
function wirePrefixes(host: Host, toolbox: Toolbox): { fresh: () => Prefix; feature: Feature } {
  const builtFor = new WeakMap<Prefix, string>();
  const modelTraits = () => {
    const tools = toolbox.exposed(toolbox.builtIn).map((tool) => [tool.spec.name, toolbox.isRevealed(tool)]);
    const viewer = toolbox.builtIn.find(({ spec }) => spec.name === "view_image");
    return [wantsShortPrompt(host), viewer && toolWorks(host, viewer), ...tools].join();
  };
  const declareAll = !host.settings["tools.toolSearch"];
  const fresh = () => {
    const prefix = buildPrefix({
      features: host.agent.features,
      toolbox,
      declareAll,
      system: host.commandLine.value("system"),
      isShort: wantsShortPrompt(host),
      works: (tool) => toolWorks(host, tool),
      overview: () => describeFolder(host.cwd, (path) => host.mayRead(path)),
    });
    builtFor.set(prefix, modelTraits());
    return prefix;
  };
  const refit = (conversation = host.conversation()) => {
    const traits = builtFor.get(conversation.prefix());
    const isStale = traits !== undefined && traits !== modelTraits();
    if (isStale && !conversation.messages().some(({ type }) => type === "assistant")) {
      conversation.rebuild("model", [...conversation.messages()], fresh());
    }
  };
  return { fresh, feature: { observe: ({ type }) => (type === "session" ? refit() : undefined) } };
}

function simplify(specs: ToolSpec[], { builtIn }: Toolbox): ToolSpec[] {
  return specs.map((spec) => builtIn.find((tool) => tool.spec === spec)?.simpleSpec ?? spec);
}

/** Every generation passes through here, a side one too, so that each reports its usage once. */
async function generateAndReport(host: Host, generation: Generation): Promise<AssistantMessage> {
  const reply = await host.engines.generate(generation);
  if (reply.usage !== undefined) {
    host.emit({ type: "usage", lane: generation.request.lane, ...reply.usage });
  }
  return reply;
}
