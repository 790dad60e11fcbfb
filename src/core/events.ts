import type { Usage } from "./conversation.ts";
import type { EngineInfo } from "./engine.ts";
import type { FileDiff, JobState, ToolOutput } from "./tool.ts";

export type EndReason = "done" | "interrupted" | "max_steps" | "loop" | "error";

type Count = { done?: number; total?: number; unit?: string; secondsLeft?: number };

/** What an engine reports while it works. */
export type StreamEvent =
  | { type: "text"; text: string }
  | { type: "thinking"; text: string }
  /** More of the JSON arguments of a call that is still being written. For display only. */
  | { type: "call_delta"; index: number; name: string; text: string }
  /** What plank is waiting for. It replaces the last one, and holds until any other event. `unit` is a plural noun, and bytes if left out. */
  | ({ type: "progress"; activity: string; kind?: "compaction" | "download" } & Count)
  /** One sample of the engine's speed, taken about once a second. */
  | { type: "speed"; phase: "prefill" | "decode"; tokensPerSecond: number }
  | { type: "notice"; text: string; level?: "warning" | "error" };

/** What a turn changed, by any tool or command. `text` says it in one line. */
export interface ChangeSummary {
  text: string;
  files: Pick<FileDiff, "path" | "change">[];
}

/** Everything that a UI can show. Text from a model, file or command is untrusted. */
export type AgentEvent =
  | StreamEvent
  | ({ type: "session"; id: string } & EngineInfo)
  /** The answer to a slash command or a typed shell command. It carries its own line breaks. */
  | { type: "output"; text: string }
  | { type: "tool_call"; id: string; name: string; arguments: unknown }
  /** Comes several times a second while a call waits for a command. For display only. */
  | { type: "tool_progress"; id: string; job: JobState }
  | ({ type: "tool_result"; id: string; name: string; ok: boolean } & ToolOutput)
  /** Ends each generation. `model` is set when it was not the one in use. */
  | ({ type: "usage"; lane: string; model?: { name: string; local: boolean } } & Usage)
  /** Precedes the end of a turn that changed files. */
  | ({ type: "changes" } & ChangeSummary)
  /** Ends each prompt. `answer` is the text of the turn's last reply, if that reply called no tool. The length limit may have `cut` it. */
  | { type: "end"; reason: EndReason; answer?: string; cut?: boolean };

export type Emit = (event: AgentEvent) => void;

/** For a fault that is found again each time that something is read afresh. */
export function warnOnce(warn: (text: string) => void): (text: string) => void {
  const warned = new Set<string>();
  return (text) => {
    if (!warned.has(text)) {
      warned.add(text);
      warn(text);
    }
  };
}
