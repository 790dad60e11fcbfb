import type { SlashCommand } from "../../core/turn.ts";
import type { Host } from "../host.ts";
import { keepsReasoningNow } from "../request.ts";
import type { SplitProject } from "./misfit.ts";
import { measure, sizeOf } from "./size.ts";
import type { Message } from "../../core/conversation.ts";
import { asPrompted } from "../../core/reasoning.ts";
import { estimateTokens } from "../../core/text.ts";

const BAR_CELLS = 40;
const ROW_CELLS = 20;

type Row = [label: string, tokens: number];

export function contextCommand(host: Host, splitProject: SplitProject): SlashCommand {
  async function run(_argument: string, signal: AbortSignal) {
    const { contextWindow } = host.engines.info ?? (await host.engines.refresh(signal));
    return report(host, splitProject, contextWindow);
  }
  return { name: "context", summary: "Show what fills the window", immediate: true, run };
}

/** Only the total is counted by the model, so it is shared out among the categories by their estimates. */
function report(host: Host, splitProject: SplitProject, window: number): string {
  const { used } = measure(host.conversation(), keepsReasoningNow(host));
  const estimates = categories(host, splitProject).filter(([, tokens]) => tokens > 0);
  const total = estimates.reduce((sum, [, tokens]) => sum + tokens, 0);
  const rows: Row[] = [
    ...estimates.map(([label, tokens]): Row => [label, Math.round((tokens * used) / total)]),
    ["Free", Math.max(0, window - used)],
  ];
  const width = Math.max(...rows.map(([label]) => label.length));
  const line = ([label, tokens]: Row) =>
    `${label.padEnd(width)} ${count(tokens).padStart(9)} ${percent(tokens / window).padStart(4)}  ${bar(tokens / window, ROW_CELLS)}`;
  return [
    `Context: ${count(used)} of ${count(window)} tokens (${percent(used / window)}), compacted at ${host.settings["context.compactAtPercent"]}%`,
    bar(used / window, BAR_CELLS),
    ...rows.map(line),
  ].join("\n");
}

function categories(host: Host, splitProject: SplitProject): Row[] {
  const { system, tools, project } = host.conversation().prefix();
  const messages = asPrompted(host.conversation().messages(), keepsReasoningNow(host));
  const ofType = (...types: Message["type"][]) => sizeOf(messages.filter(({ type }) => types.includes(type)));
  const thinking = estimateTokens(
    messages.map((message) => (message.type === "assistant" ? message.thinking : "")).join(""),
  );
  return [
    ["System prompt", estimateTokens(system)],
    ["Tool definitions", tools.length > 0 ? estimateTokens(JSON.stringify(tools)) : 0],
    ...splitProject(project).map(({ name, text }): Row => [name, estimateTokens(text)]),
    ["Session context", ofType("note")],
    ["Conversation", ofType("user", "assistant") - thinking],
    ["Thinking", thinking],
    ["Tool results", ofType("result")],
  ];
}

function bar(share: number, cells: number): string {
  return "█".repeat(Math.min(cells, Math.round(share * cells))).padEnd(cells, "░");
}

function percent(share: number): string {
  return `${Math.round(share * 100)}%`;
}

function count(tokens: number): string {
  return tokens.toLocaleString("en-US");
}
