import type { DisplaySettings } from "../../../core/driver.ts";
import type { AgentEvent } from "../../../core/events.ts";
import { isJsonObject } from "../../../core/json.ts";
import { oneLine, sanitize } from "../../../core/sanitize.ts";
import { plural } from "../../../core/text.ts";
import { callSubject, errorLine } from "../../../core/tool-text.ts";
import type { Extent, JobState } from "../../../core/tool.ts";
import { renderCard } from "./cards.ts";
import { clip, fold, formatSeconds, style, wrap } from "./style.ts";

const TAIL_LINES = { running: 5, ok: 4, failed: 10, failedTests: 3 };
const MOST_ERROR_ROWS = 2;
const MOST_WARNING_ROWS = 12;
/** A shorter silence is ordinary. */
const QUIET_SECONDS = 5;
/** What a narrow window leaves of a call's name and subject before its outcome moves to a row of its own. */
const FEWEST_SUBJECT_CELLS = 16;
const GUTTER = "  │ ";
const FILLER = /([ =_*─-])\1{8,}/g;
const STOPS = { timeout: "timed out", interrupt: "interrupted", stop: "stopped" };

export interface Call {
  name: string;
  arguments: unknown;
  /** Its card was shown for approval, so its result need not repeat it. */
  previewed?: boolean;
  /** plank made it, to run the user's check. */
  isCheck?: boolean;
  /** The command that it waits for. */
  job?: JobState;
}

export type Result = Extract<AgentEvent, { type: "tool_result" }>;

interface View extends Pick<DisplaySettings, "showToolCalls" | "showToolResults"> {
  width: number;
  /** Whether Ctrl-O works. */
  expands: boolean;
}

/** A call that has no result yet, with the end of its command's output. */
export function renderRunning(call: Call, width: number): string[] {
  const tail = textLines(call.job?.tail).slice(-TAIL_LINES.running);
  return [...runningHeading(call, width), ...tail.flatMap((line) => fitLine(line, width))];
}

export function runningHeading(call: Call, width: number): string[] {
  const { job } = call;
  const time = job && job.seconds >= 1 && formatSeconds(job.seconds);
  const silence = job && job.quietSeconds >= QUIET_SECONDS && `silent for ${formatSeconds(job.quietSeconds)}`;
  const facts = [time && style.dim(time), silence && style.yellow(silence)].flatMap((fact) => fact || []);
  return heading(style.dim("○"), call, facts, width);
}

/** The call and how it went, or the card of a change. Then the end of any output, and every warning. */
export function renderResult(call: Call, result: Result, view: View): string[] {
  const { width, showToolCalls, showToolResults } = view;
  const card = result.display && !call.previewed ? renderCard(result.display, width, false) : [];
  const isDrawn = result.display?.kind === "diff" || result.checklist !== undefined;
  const needsHeading = !isDrawn || !result.ok;
  // The model has often just run the same tests, and a notice gives the verdict.
  const tail = call.isCheck && result.ok ? [] : tailRows(result, view);
  const brief = () => [...extentRows(result, width), ...tail, ...errorRows(result, width)];
  return [
    ...(needsHeading ? resultHeading(call, result, width) : []),
    ...card,
    ...(showToolCalls ? indented(describeArguments(call.arguments), "  ") : []),
    ...(showToolResults ? indented(result.text, GUTTER) : brief()),
    ...(showToolResults ? [] : warningsOf(result).flatMap((text) => warningRows(text, width))),
  ];
}

export function resultHeading(call: Call, result: Result, width: number): string[] {
  const { ok, job, exitStatus, extents = [] } = result;
  const good = exitStatus === 0 ? style.green("✓") : style.dim("●");
  const facts = job ? jobFacts(job, exitStatus) : extents.length === 1 ? extents.map(describeExtent) : [];
  const painted = facts.map((fact, index) => (index === 0 && !ok ? style.red(fact) : style.dim(fact)));
  return heading(ok ? good : style.red("✗"), call, painted, width);
}

/** A long subject gives way to the facts, which say how the call went. */
function heading(mark: string, call: Call, facts: string[], width: number): string[] {
  const words = oneLine(`${call.isCheck ? "check" : call.name} ${callSubject(call.arguments)}`);
  const dot = style.dim(" · ");
  const ending = facts.map((fact) => dot + fact).join("");
  const room = width - 2 - Bun.stringWidth(ending);
  if (facts.length === 0 || room >= Math.min(FEWEST_SUBJECT_CELLS, Bun.stringWidth(words))) {
    return [`${mark} ${style.dim(clip(words, room))}${ending}`];
  }
  return [`${mark} ${style.dim(clip(words, width - 2))}`, ...wrap(facts.join(dot), width, "  ")];
}

function jobFacts({ id, seconds, alive, stopReason }: JobState, exitStatus: number | undefined): string[] {
  const outcome = stopReason ? STOPS[stopReason] : exitStatus && `exit ${exitStatus}`;
  const time = seconds < 10 ? `${seconds.toFixed(1)}s` : formatSeconds(seconds);
  return [...(outcome ? [outcome] : []), time, ...(alive ? [`runs on as job ${id}`] : [])];
}

function describeExtent({ unit, first, last, total }: Extent): string {
  if (first === 1 && last === total) {
    return total === 1 ? `1 ${unit === "lines" ? "line" : "entry"}` : `${total} ${unit}`;
  }
  const part = first === last && unit === "lines" ? `line ${first}` : `${unit} ${first}-${last}`;
  return total === undefined ? part : `${part} of ${total}`;
}

/** The extent of a single file is in the heading. */
function extentRows({ extents = [] }: Result, width: number): string[] {
  return (extents.length > 1 ? extents : []).map((extent) => {
    const ending = ` · ${describeExtent(extent)}`;
    return style.dim(clip(`  ${clip(oneLine(extent.path), width - 2 - ending.length)}${ending}`, width));
  });
}

/** Rows are few, so none is spent on an empty line. */
function textLines(text = ""): string[] {
  return sanitize(text)
    .split("\n")
    .map((line) => line.trimEnd())
    .filter(Boolean);
}

/** Test runners rule and pad their lines to 80 columns, so in a line that is too wide that goes first. */
function fitLine(line: string, width: number, isFailure = false): string[] {
  const room = width - GUTTER.length;
  const short = Bun.stringWidth(line) > room ? line.replaceAll(FILLER, "$1$1$1") : line;
  const rows = isFailure ? inTwoRows(short, room) : [short];
  return rows.map((row) => style.dim(GUTTER) + (isFailure ? String : style.dim)(clip(row, room)));
}

/** Breaks between words, unless that would push the end of the line out of sight. */
function inTwoRows(line: string, room: number): string[] {
  const [first = "", ...rest] = fold(line, room);
  if (rest.length === 0) {
    return [line];
  }
  const lastWord = /(?<=\S +)\S*$/.exec(first)?.[0] ?? "";
  const second = rest.join("");
  return second.startsWith(" ") || Bun.stringWidth(lastWord + second) > room
    ? [first, second.trimStart()]
    : [first.slice(0, first.length - lastWord.length).trimEnd(), lastWord + second];
}

/** The output of a failure is what the user came for, so it gets more lines, two rows for each, and is not dimmed. */
function tailRows({ job, ok }: Result, { width, expands }: View): string[] {
  const lines = textLines(job?.tail);
  const most = TAIL_LINES[ok ? "ok" : "failed"];
  const rowsOf = (shown: string[]) => shown.flatMap((line) => fitLine(line, width, !ok));
  if (!job?.cut && lines.length <= most) {
    return rowsOf(lines);
  }
  const gap = fitLine(expands ? "… Ctrl-O shows the rest" : "…", width);
  if (job?.failedTests === undefined) {
    return [...gap, ...rowsOf(lines.slice(-most))];
  }
  const last = lines.slice(-TAIL_LINES.failedTests);
  const earlier = (part: string[]) => textLines(part.join("\n")).filter((line) => !last.includes(line));
  const { first, counts } = job.failedTests;
  return [...rowsOf(earlier(first)), ...gap, ...rowsOf([...earlier(counts), ...last])];
}

/** A refusal by the sandbox is among the warnings, whole. */
function errorRows(result: Result, width: number): string[] {
  const reason = result.denial ? undefined : errorLine(result);
  return reason === undefined ? [] : wrap(reason, width, "  ").slice(0, MOST_ERROR_ROWS).map(style.dim);
}

function warningsOf({ denial, warnings = [] }: Result): string[] {
  return denial ? [denial.text, ...warnings] : warnings;
}

function warningRows(text: string, width: number): string[] {
  const rows = sanitize(text)
    .trim()
    .split("\n")
    .flatMap((line, index) => wrap(line, width, index === 0 ? "  ! " : "    "));
  const hidden = rows.splice(MOST_WARNING_ROWS).length;
  const rest = hidden > 0 ? [style.dim(clip(`    … ${plural(hidden, "more line")}`, width))] : [];
  return [...rows.map(style.yellow), ...rest];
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
