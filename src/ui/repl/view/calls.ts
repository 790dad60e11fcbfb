import { callSubject, errorLine } from "../../../core/call-subject.ts";
import type { DisplaySettings } from "../../../core/driver.ts";
import type { AgentEvent } from "../../../core/events.ts";
import { isJsonObject } from "../../../core/json.ts";
import { oneLine, sanitize } from "../../../core/sanitize.ts";
import { renderCard } from "./cards.ts";
import { clip, style, wrap } from "./style.ts";

export interface Call {
  name: string;
  arguments: unknown;
  /** Its card was shown for approval, so its result need not repeat it. */
  previewed?: boolean;
}

type Result = Extract<AgentEvent, { type: "tool_result" }>;

const MOST_ERROR_ROWS = 2;

export function callLine(mark: string, call: Call, width: number, ending = ""): string {
  const words = oneLine(`${call.name} ${callSubject(call.arguments)}`);
  return `${mark} ${style.dim(clip(words, width - 2 - ending.length) + ending)}`;
}

/** One dim line, or the card of a change, and more if the settings ask for it. */
export function renderResult(call: Call, result: Result, settings: DisplaySettings, width: number): string[] {
  const card = result.display && !call.previewed ? renderCard(result.display, width, false) : [];
  const status = result.ok ? undefined : result.exitStatus;
  const mark = result.ok ? style.dim("●") : style.red("✗");
  const line = callLine(mark, call, width, status === undefined ? "" : ` · exit ${status}`);
  const cardSaysAll = result.display?.kind === "diff" && result.ok;
  return [
    ...(cardSaysAll ? [] : [line]),
    ...card,
    ...(settings.showToolCalls ? indented(describeArguments(call.arguments), "  ") : []),
    ...(settings.showToolResults ? indented(result.text, "  │ ") : errorRows(result, width)),
  ];
}

function errorRows(result: Result, width: number): string[] {
  const reason = errorLine(result);
  return reason === undefined ? [] : wrap(reason, width, "  ").slice(0, MOST_ERROR_ROWS).map(style.dim);
}

function describeArguments(args: unknown): string {
  const show = (value: unknown) => (typeof value === "string" ? value : JSON.stringify(value));
  const entries = isJsonObject(args) ? Object.entries(args) : [["arguments", args] as const];
  return entries.map(([name, value]) => `${name}: ${show(value)}`).join("\n");
}

function indented(text: string, lead: string): string[] {
  const lines = text === "" ? [] : sanitize(text).trimEnd().split("\n");
  return lines.map((line) => style.dim(lead + line));
}
