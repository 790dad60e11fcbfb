import { type Collaborators, compactionFeature } from "../agent/compaction/compaction.ts";
import type { Feature } from "../agent/feature.ts";
import { type Host, createHost } from "../agent/host.ts";
import { loopGuardFeature } from "../agent/loop-guard.ts";
import { prefixBuilder } from "../agent/prefix.ts";
import { recoveryFeature } from "../agent/recovery/recovery.ts";
import { reminderFeature } from "../agent/reminder.ts";
import { firstToolChoice } from "../agent/request.ts";
import { readShape, schemaFeature } from "../agent/schema.ts";
import { fillToolbox } from "../agent/tools/discovery.ts";
import { Toolbox } from "../agent/tools/toolbox.ts";
import { compactAhead } from "../agent/work-ahead.ts";
import { configCommand } from "../config/command.ts";
import type { Configured } from "../config/configured.ts";
import { EngineSlot } from "../engine/slot.ts";
import { type Check, checkFeature } from "../features/check/feature.ts";
import { codeSearchFeature } from "../features/code-search/feature.ts";
import { diagnosticsFeature } from "../features/diagnostics/feature.ts";
import { doctorFeature } from "../features/doctor/feature.ts";
import { documentsFeature } from "../features/documents/feature.ts";
import { readQuietly } from "../features/files/attachments.ts";
import { filesFeature } from "../features/files/feature.ts";
import { maskingFeature } from "../features/files/masking.ts";
import { forgetReadsExcept } from "../features/files/reads.ts";
import { guidanceFeature } from "../features/guidance/feature.ts";
import { type Hooks, hooksFeature } from "../features/hooks/feature.ts";
import { instructionsFeature } from "../features/instructions/feature.ts";
import { splitProject } from "../features/instructions/files.ts";
import { describeFolder } from "../features/instructions/overview.ts";
import { mcpFeature } from "../features/mcp/feature.ts";
import { memoryFeature } from "../features/memory/feature.ts";
import { createEngine } from "../features/models/engine.ts";
import { modelsFeature } from "../features/models/feature.ts";
import { planningFeature } from "../features/planning/feature.ts";
import { PlanMode } from "../features/planning/plan-mode.ts";
import { openSessions, sessionsFeature } from "../features/sessions/feature.ts";
import { goingBackFeature } from "../features/sessions/going-back.ts";
import { type Shell, shellFeature } from "../features/shell/feature.ts";
import { type Skills, skillsFeature } from "../features/skills/feature.ts";
import { subagentsFeature } from "../features/subagents/feature.ts";
import { syntaxErrorsFeature } from "../features/syntax-errors/feature.ts";
import { undoFeature } from "../features/undo/feature.ts";
import { webFeature } from "../features/web/feature.ts";
import { worktreesFeature } from "../features/worktrees/feature.ts";
import { WorktreeState } from "../features/worktrees/state.ts";
import { sandboxCommand } from "../safety/command.ts";
import { Safety } from "../safety/safety.ts";
import { type Modes, modesFeature } from "./modes.ts";

export interface Assembly {
  host: Host;
  check: Check;
  shell: Shell;
  skills: Skills;
  hooks: Hooks;
  modes: Modes;
}

/** Joins the engine, the gate, the session and every feature. `features` starts with the caller's own. */
export async function assemble(
  configured: Configured,
  features: Feature[],
  wake: () => void,
): Promise<Assembly> {
  const { settings, commandLine } = configured;
  const sessions = openSessions(configured, () => prefixes.fresh());
  const planMode = new PlanMode(() => sessions.conversation(), commandLine.has("plan"));
  const worktreeState = new WorktreeState(() => sessions.conversation(), configured);
  const safety = new Safety(
    configured,
    () => planMode.on,
    () => worktreeState.folder,
  );
  const engines = new EngineSlot(await createEngine(configured));
  const toolbox = new Toolbox(settings, engines);
  const host = createHost(configured, features, toolbox, safety, {
    engines,
    conversation: () => sessions.conversation(),
    folder: () => worktreeState.folder,
    wake,
  });
  const instructions = instructionsFeature(host);
  const undo = undoFeature(host, () => shell.jobs.running().some(({ request }) => !request.typed));
  const shape = await readShape(commandLine.value("schema"));
  const diagnostics = diagnosticsFeature(host);
  const models = modelsFeature(host);
  const shell = shellFeature(host);
  const check = checkFeature(host, { undo, jobs: shell.jobs }, sessions, () => planMode.on);
  const worktrees = worktreesFeature(host, worktreeState, shell.jobs);
  const skills = skillsFeature(host);
  const mcp = await mcpFeature(host);
  const hooks = await hooksFeature(host, () => planMode.on, undo);
  const modes = modesFeature(configured, planMode);
  const forCompaction: Collaborators = {
    read: (path, turn) => readQuietly(host, path, turn),
    forgetReadsExcept,
    splitProject,
    beforeSummary: hooks.beforeCompaction,
  };
  features.push(
    goingBackFeature(host, sessions, undo),
    modes,
    ...instructions,
    compactionFeature(host, forCompaction),
    reminderFeature(host),
    ...(shape ? [schemaFeature(shape, settings["agent.schemaRetries"])] : []),
    loopGuardFeature(host),
    recoveryFeature(host, shape),
    ...models.thinking,
    guidanceFeature(host),
    filesFeature(host, undo),
    maskingFeature,
    undo,
    check,
    ...codeSearchFeature(host),
    syntaxErrorsFeature(host),
    diagnostics,
    shell,
    ...models.engine,
    ...planningFeature(host, planMode, sessions),
    worktrees,
    subagentsFeature(host, hooks, planMode, worktrees),
    compactAhead(host, forCompaction),
    documentsFeature(host),
    webFeature(host),
    skills,
    mcp,
    hooks,
    ...memoryFeature(host),
    ...models.choice,
    doctorFeature(host, safety),
    { commands: [sandboxCommand(safety), configCommand(configured)] },
  );
  fillToolbox(host, toolbox, features, mcp.lateTools);
  firstToolChoice(
    settings,
    toolbox.all().map((tool) => tool.spec),
  );
  const prefixes = prefixBuilder(host, toolbox, () => describeFolder(host.cwd, (path) => host.mayRead(path)));
  features.push(await sessionsFeature(host, sessions, undo), prefixes.feature);
  return { host, check, shell, skills, hooks, modes };
}
