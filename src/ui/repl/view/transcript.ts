import type { DisplaySettings, Exchange } from "../../../core/driver.ts";
import { MAIN_LANE } from "../../../core/engine.ts";
import type { AgentEvent } from "../../../core/events.ts";
import type { ApprovalRequest } from "../../../core/person.ts";
import { oneLine, reveal, sanitize } from "../../../core/sanitize.ts";
import { plural } from "../../../core/text.ts";
import type { ChecklistItem, JobState } from "../../../core/tool.ts";
import { type Call, type Result, renderResult, renderRunning } from "./calls.ts";
import { renderCard } from "./cards.ts";
import { renderChecklist } from "./checklist.ts";
import { RecentResults } from "./expand.ts";
import { LineStream, Markdown, eachLine } from "./markdown.ts";
import { clip, fold, style, wrap, wrapRow } from "./style.ts";

const MOST_ECHO_ROWS = 12;
const NOTICE_STYLES = { plain: style.dim, warning: style.yellow, error: style.red };

export interface Page {
  /** Whether Ctrl-O works here. */
  readonly expands: boolean;
  columns(): number;
  print(rows: string[]): void;
}

/** Blocks of different kinds are set apart by an empty row. */
type Kind = "prompt" | "thinking" | "text" | "call" | "card" | "checklist" | "output";

const MOST_ROWS = 10;
const ESCAPED: Record<string, string> = { n: "\n", t: "\t", r: "\r", b: "", f: "" };

/** Turns events into rows: those that are final, and those that are still changing. */
export class Transcript {
  settings = (): DisplaySettings => ({
    showThinking: true,
    showToolCalls: false,
    showToolResults: false,
    notify: "off",
    notifyAfterSec: 0,
  });
  readonly #page: Page;
  readonly #calls = new Map<string, Call>();
  readonly #recent = new RecentResults();
  /** It stays live while the calls that change it follow each other, so that a batch draws it once. */
  #checklist: { tool: string; items: readonly ChecklistItem[] } | undefined;
  readonly #output = new LineStream(
    eachLine((line) => (this.#reporting ? wrapRow(line, this.#page.columns()) : [line])),
  );
  /** Whether output is a slash command's prose. A diff and a program's output keep their lines. */
  #reporting = false;
  #reply: { kind: Kind; stream: LineStream } | undefined;
  #draft: { index: number; name: string; json: string } | undefined;
  #lastKind: Kind | undefined;
  /** Empty rows wait for a row after them, so that no block starts or ends with one. */
  #gap = 0;

  constructor(page: Page) {
    this.#page = page;
  }

  show(event: AgentEvent): void {
    if (!("name" in event && event.name === this.#checklist?.tool)) {
      this.#printChecklist();
    }
    switch (event.type) {
      case "thinking":
        return this.settings().showThinking ? this.#stream("thinking", event.text) : undefined;
      case "text":
        return this.#stream("text", event.text);
      case "call_delta": {
        const json = this.#draft?.index === event.index ? this.#draft.json : "";
        this.endReply();
        this.#draft = { index: event.index, name: event.name, json: json + event.text };
        return;
      }
      case "usage":
        return event.lane === MAIN_LANE ? this.endReply() : undefined;
      case "tool_call":
        this.endReply();
        this.#calls.set(event.id, { name: event.name, arguments: event.arguments, isCheck: event.isCheck });
        return;
      case "tool_progress":
        return this.#progress(event.id, event.job);
      case "tool_result":
        return this.#result(event);
      case "output":
        return this.#print("output", this.#output.push(event.text));
      case "notice":
        return this.notice(event.text, event.level);
      case "changes":
        this.endReply();
        return this.notice(event.text);
      case "end":
        return this.#end(event.reason === "interrupted");
      default:
        return;
    }
  }

  /** The rows that later events will replace. */
  live(): string[] {
    const width = this.#page.columns();
    const calls = [...this.#calls.values()].flatMap((call) => renderRunning(call, width));
    const draft = this.#draft ? renderDraft(this.#draft.name, this.#draft.json, width) : [];
    const blocks: [Kind, string[]][] = [
      ["checklist", this.#checklist ? renderChecklist(this.#checklist.items, width) : []],
      ["output", this.#output.preview()],
      [this.#reply?.kind ?? "text", this.#reply?.stream.preview() ?? []],
      ["call", [...calls, ...draft]],
    ];
    return blocks.flatMap(([kind, rows]) => (rows.length > 0 ? [...this.#gapBefore(kind), ...rows] : []));
  }

  notice(text: string, level?: "warning" | "error"): void {
    this.#print("output", this.#output.end());
    // An address that is broken here could not be clicked or copied, so one on its own line is left to the terminal.
    const rows = sanitize(text)
      .split("\n")
      .flatMap((line) => (/^https?:\S+$/.test(line) ? [line] : wrap(line, this.#page.columns())));
    this.#print("output", rows.map(NOTICE_STYLES[level ?? "plain"]));
  }

  echo(text: string): void {
    const width = this.#page.columns();
    const lines = reveal(text).split("\n");
    this.#reporting = /^\/(?!diff\b)/i.test(text);
    const rows = lines.flatMap((line) =>
      Bun.stringWidth(line) + 2 > width ? wrap(line, width - 2) : [line],
    );
    const hidden = rows.splice(MOST_ECHO_ROWS).length;
    this.#print("prompt", [
      ...rows.map((row, index) => `${index === 0 ? style.cyan("›") : " "} ${style.bold(row)}`),
      ...(hidden > 0 ? [style.dim(`  … ${plural(hidden, "more line")}`)] : []),
    ]);
  }

  recap({ prompt, answer }: Exchange): void {
    this.echo(prompt);
    this.#stream("text", answer);
    this.endReply();
  }

  /** Shows exactly what an approval would allow. A call with no preview shows its arguments. */
  preview({ callId, tool, args, preview }: ApprovalRequest): void {
    const width = this.#page.columns();
    const call = this.#calls.get(callId);
    if (call !== undefined) {
      call.previewed = true;
    }
    const plain = () => fold(reveal(`● ${tool} ${JSON.stringify(args)}`), width);
    this.#print("card", preview ? renderCard(preview, width, true) : plain());
  }

  /** Prints the command that runs, or else the latest result, in full. Each further call goes one result back. */
  async expand(): Promise<void> {
    const running = [...this.#calls.values()].findLast(({ job }) => job !== undefined);
    const rows = await this.#recent.expand(running, this.#page.columns());
    this.#print("card", rows);
  }

  #stream(kind: "text" | "thinking", text: string): void {
    if (this.#reply?.kind !== kind) {
      this.endReply();
      const width = () => this.#page.columns();
      const thinking = eachLine((line) =>
        wrap(line, width()).map((row) => row && style.dim(style.italic(row))),
      );
      this.#reply = { kind, stream: new LineStream(kind === "text" ? new Markdown(width) : thinking) };
    }
    this.#print(kind, this.#reply.stream.push(text));
  }

  endReply(): void {
    if (this.#reply !== undefined) {
      this.#print(this.#reply.kind, this.#reply.stream.end());
    }
    this.#reply = undefined;
    this.#draft = undefined;
  }

  #progress(id: string, job: JobState): void {
    const call = this.#calls.get(id);
    if (call !== undefined) {
      call.job = job;
    }
  }

  #result(event: Result): void {
    const call = this.#calls.get(event.id) ?? { name: event.name, arguments: {} };
    this.#calls.delete(event.id);
    this.#recent.add(call, event);
    const view = { ...this.settings(), width: this.#page.columns(), expands: this.#page.expands };
    const isCard = (event.display !== undefined && !call.previewed) || Boolean(event.job?.tail.trim());
    this.#print(isCard ? "card" : "call", renderResult(call, event, view));
    if (event.checklist !== undefined) {
      this.#checklist = { tool: event.name, items: event.checklist };
    }
  }

  #printChecklist(): void {
    const items = this.#checklist?.items;
    this.#checklist = undefined;
    if (items !== undefined) {
      this.#print("checklist", renderChecklist(items, this.#page.columns()));
    }
  }

  #end(interrupted: boolean): void {
    this.endReply();
    this.#calls.clear();
    this.#print("output", this.#output.end());
    if (interrupted) {
      this.notice("Interrupted.", "warning");
    }
  }

  #gapBefore(kind: Kind): string[] {
    const apart = kind !== this.#lastKind || kind === "card" || kind === "checklist" || kind === "prompt";
    return this.#lastKind === undefined ? [] : Array.from({ length: apart ? 1 : this.#gap }, () => "");
  }

  #print(kind: Kind, rows: string[]): void {
    const first = rows.findIndex((row) => row !== "");
    if (first < 0) {
      this.#gap += rows.length;
      return;
    }
    this.#printChecklist();
    const end = rows.findLastIndex((row) => row !== "") + 1;
    this.#gap += first;
    this.#page.print([...this.#gapBefore(kind), ...rows.slice(first, end)]);
    this.#gap = rows.length - end;
    this.#lastKind = kind;
  }
}

/** The value so far of a string in JSON that is still being written. */
export function partialString(json: string, key: string): string | undefined {
  const opening = new RegExp(String.raw`[{,]\s*"(?:${key})"\s*:\s*"`).exec(json);
  if (opening === null) {
    return undefined;
  }
  const rest = json.slice(opening.index + opening[0].length);
  // The last branch drops the closing quote or half an escape, and all that follows.
  return rest.replaceAll(/\\u([\da-fA-F]{4})|\\([^u])|["\\].*/gs, (_, code?: string, letter?: string) => {
    if (code !== undefined) {
      return String.fromCharCode(Number.parseInt(code, 16));
    }
    return letter === undefined ? "" : (ESCAPED[letter] ?? letter);
  });
}

/** Shows a call while the model writes it: the end of a new file, or else what the call is about. */
function renderDraft(name: string, json: string, width: number): string[] {
  const subject = partialString(json, "path|file_path|command|query|pattern") ?? "";
  const content = partialString(json, "content|new|new_string|script|patch");
  const lines = content ? sanitize(content).replace(/\n$/, "").split("\n") : [];
  const count = lines.length > 0 ? ` · ${plural(lines.length, "line")}` : "";
  const rows = [
    `○ ${oneLine(`${name} ${subject}`)}${count}`,
    ...lines.slice(-MOST_ROWS).map((line) => `  ${line}`),
  ];
  return rows.map((row) => style.dim(clip(row, width)));
}
