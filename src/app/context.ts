import { compactionFeature } from "../agent/compaction/compaction.ts";
import { contextReportFeature } from "../agent/compaction/context-report.ts";
import type { NamedText } from "../agent/compaction/misfit.ts";
import { measure, sizeOf } from "../agent/compaction/size.ts";
import type { Feature } from "../agent/feature.ts";
import type { Host } from "../agent/host.ts";
import { mainTurn } from "../agent/main-turn.ts";
import { hasOwnInstructions, splitOverview } from "../agent/prefix.ts";
import { reminderFeature } from "../agent/reminder.ts";
import { keepsReasoningNow } from "../agent/request.ts";
import { resolveCall } from "../agent/resolve.ts";
import { useTool } from "../agent/tools/use-tool.ts";
import type { ToolCall } from "../core/conversation.ts";
import type { GenerationRequest } from "../core/engine.ts";
import { Pager } from "../core/pager.ts";
import { asPrompted } from "../core/reasoning.ts";
import { traitsOf } from "../core/tool.ts";
import type { Turn } from "../core/turn.ts";
import { readQuietly } from "../features/files/attachments.ts";
import { forgetReadsExcept } from "../features/files/reads.ts";
import type { Hooks } from "../features/hooks/feature.ts";
import { splitInstructions } from "../features/instructions/files.ts";
import { realPath } from "../platform/paths.ts";

export function wireContext(host: Host, hooks: () => Hooks): Feature[] {
  const { settings } = host;
  const conversation = () => host.conversation();
  const window = async (signal: AbortSignal) => (await host.engines.refresh(signal)).contextWindow;
  const compactAtPercent = () => settings["context.compactAtPercent"];
  const keepsReasoning = () => keepsReasoningNow(host);
  return [
    compactionFeature({
      learnWindow: window,
      mainTurn: (signal) => mainTurn(host, new Pager(), signal),
      splitProject,
      request: (turn) => laterRequest(host, turn),
      generate: (generation) => host.generate(generation),
      beforeSummary: (turn, emphasis) => hooks().beforeCompaction(turn, emphasis),
      survivors: (turn) => host.agent.features.flatMap((feature) => feature.survivesCompaction?.(turn) ?? []),
      threshold: () => compactAtPercent() / 100,
      keepsReasoning,
      files: {
        shownBy: (call, turn) => filesShownBy(host, call, turn),
        read: (path, turn) => readQuietly(host, path, turn),
        forgetReadsExcept,
      },
    }),
    wireReminder(host),
    contextReportFeature({
      conversation,
      window: async (signal) => host.engines.info?.contextWindow ?? window(signal),
      splitProject,
      compactAtPercent,
      used: (measured) => measure(measured, keepsReasoning()).used,
      keepsReasoning,
      estimate: sizeOf,
    }),
  ];
}

/** As for any step but the first, which may force a tool. */
function laterRequest(host: Host, turn: Turn): GenerationRequest {
  const request = host.agent.request(turn, 1);
  return turn.subagent ? request : { ...request, keepReasoning: keepsReasoningNow(host) };
}

function wireReminder(host: Host): Feature {
  const { settings } = host;
  const keepsReasoning = () => keepsReasoningNow(host);
  return reminderFeature({
    distance: () => settings["context.reminderTokens"],
    isShort: () => settings["context.shortReminder"],
    // Read from the prefix and not the flag, which a resumed session is not given again.
    customSystem: ({ system }) => (hasOwnInstructions(system) ? undefined : system),
    callable: (turn) => laterRequest(host, turn).callable.map(({ name }) => name),
    count: (conversation, messages) =>
      sizeOf(asPrompted(messages, keepsReasoning())) * measure(conversation, keepsReasoning()).density,
    headroom: ({ conversation, contextWindow }) =>
      (contextWindow * settings["context.compactAtPercent"]) / 100 -
      measure(conversation, keepsReasoning()).used,
  });
}

function splitProject(project: string): NamedText[] {
  const { files, rest: others } = splitInstructions(project);
  const { overview, rest } = splitOverview(others);
  return [...files, { name: "Memory", text: rest }, { name: "Project overview", text: overview }];
}

function filesShownBy({ agent }: Host, call: ToolCall, { cwd }: Turn): string[] {
  try {
    const tools = [...agent.features.flatMap((feature) => feature.tools ?? []), useTool];
    const { tool, args } = resolveCall(call, tools);
    const bound = tool.bind(args);
    const effects = traitsOf(tool.spec.name).showsFile && "effects" in bound ? bound.effects : [];
    return effects.flatMap((effect) => ("path" in effect ? [realPath(cwd, effect.path)] : []));
  } catch {
    return [];
  }
}
