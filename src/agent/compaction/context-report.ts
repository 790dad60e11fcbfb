import type { Conversation, Message } from "../../core/conversation.ts";
import { asPrompted } from "../../core/reasoning.ts";
import { estimateTokens } from "../../core/text.ts";
import type { Feature } from "../feature.ts";

const BAR_CELLS = 40;
const ROW_CELLS = 20;

export interface ReportParts {
  conversation: () => Conversation;
  window(signal: AbortSignal): Promise<number>;
  /** The best count of the whole prompt. */
  used(conversation: Conversation): number;
  estimate: (messages: readonly Message[]) => number;
  splitProject: (project: string) => { name: string; text: string }[];
  compactAtPercent(): number;
  keepsReasoning: () => boolean;
}

type Row = [label: string, tokens: number];

export function contextReportFeature(parts: ReportParts): Feature {
  const run = async (_argument: string, signal: AbortSignal) => report(parts, await parts.window(signal));
  return { commands: [{ name: "context", summary: "Show what fills the window", immediate: true, run }] };
}

/** Only the total is counted by the model, so it is shared out among the categories by their estimates. */
function report(parts: ReportParts, window: number): string {
  const used = parts.used(parts.conversation());
  const estimates = categories(parts).filter(([, tokens]) => tokens > 0);
  const total = estimates.reduce((sum, [, tokens]) => sum + tokens, 0);
  const rows: Row[] = [
    ...estimates.map(([label, tokens]): Row => [label, Math.round((tokens * used) / total)]),
    ["Free", Math.max(0, window - used)],
  ];
  const width = Math.max(...rows.map(([label]) => label.length));
  const line = ([label, tokens]: Row) =>
    `${label.padEnd(width)} ${count(tokens).padStart(9)} ${percent(tokens / window).padStart(4)}  ${bar(tokens / window, ROW_CELLS)}`;
  return [
    `Context: ${count(used)} of ${count(window)} tokens (${percent(used / window)}), compacted at ${parts.compactAtPercent()}%`,
    bar(used / window, BAR_CELLS),
    ...rows.map(line),
  ].join("\n");
}

function categories({ conversation, estimate, splitProject, keepsReasoning }: ReportParts): Row[] {
  const { system, tools, project } = conversation().prefix();
  const messages = asPrompted(conversation().messages(), keepsReasoning());
  const ofType = (...types: Message["type"][]) =>
    estimate(messages.filter(({ type }) => types.includes(type)));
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
