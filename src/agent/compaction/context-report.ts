import type { Conversation, Message } from "../../core/conversation.ts";
import { Failure } from "../../core/failure.ts";
import { asPrompted } from "../../core/reasoning.ts";
import { estimateTokens, formatBytes, plural } from "../../core/text.ts";
import type { SlashCommand } from "../../core/turn.ts";
import type { Host } from "../host.ts";
import { keepsReasoningNow } from "../request.ts";
import { sparedOf } from "./layout.ts";
import { lastReplyIndex, measure, sizeOf, sizeOfMessage } from "./size.ts";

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

/** Unread input above this share of the window is taken back when the prompt cannot be made to fit. */
const WITHDRAWN_SHARE = 0.1;
const WITHDRAWN = "[A message was left out here: it did not fit the window.]";
const WIDEN = "give the model a larger window (--ctx)";

export interface NamedText {
  name: string;
  text: string;
}

/** Takes the project part of a prefix apart, for the user to see what is large. */
export type SplitProject = (project: string) => NamedText[];

interface Suspect extends NamedText {
  advice: string;
}

/**
 * Names the largest part of the prompt that no compaction can remove.
 * Large unread input is taken out of the conversation, or it would fail every later turn too.
 */
export function explainMisfit(
  conversation: Conversation,
  projectParts: NamedText[],
  window: number,
  cause?: Error,
): Failure {
  const { system, tools } = conversation.prefix();
  const spared = sparedOf(conversation.messages());
  const withdrawn = withdrawLargeInput(conversation, window);
  const suspects: Suspect[] = [
    ...projectParts.map((part) => ({ ...part, advice: `Shorten it and start a new session, or ${WIDEN}.` })),
    ...spared.map((message) => suspectOf(message, withdrawn.includes(message))),
  ];
  const largest = suspects.reduce(
    (most, suspect) => (suspect.text.length > most.text.length ? suspect : most),
    {
      name: "The system prompt with its tools",
      text: system + JSON.stringify(tools),
      advice: `Use --no-tools, or ${WIDEN}.`,
    },
  );
  const size = `${formatBytes(Buffer.byteLength(largest.text))}, about ${plural(estimateTokens(largest.text), "token")}`;
  const verdict = `${largest.name} (${size}) does not fit a window of ${plural(window, "token")} with the rest of the prompt.`;
  return new Failure(
    [cause?.message.replace(/\.?$/, "."), verdict, largest.advice].filter(Boolean).join(" "),
  );
}

function suspectOf({ type, text }: Message, isWithdrawn: boolean): Suspect {
  const name = type === "user" ? "Your message" : `The note "${text.split("\n", 1)[0]?.slice(0, 80)}"`;
  const advice = isWithdrawn
    ? `It is left out of the conversation. Send less, name a file for the model to read in parts, or ${WIDEN}.`
    : `Send a shorter message to go on, or ${WIDEN}.`;
  return { name, text, advice };
}

/** All up to the last reply keeps its token ids, so the cache still holds. */
function withdrawLargeInput(conversation: Conversation, window: number): Message[] {
  const messages = conversation.messages();
  const large = messages
    .slice(lastReplyIndex(messages) + 1)
    .filter((message) => message.type !== "result" && sizeOfMessage(message) > window * WITHDRAWN_SHARE);
  if (large.length > 0) {
    const stub: Message = { type: "note", text: WITHDRAWN };
    conversation.rebuild(
      "oversized",
      messages.map((message) => (large.includes(message) ? stub : message)),
    );
  }
  return large;
}
