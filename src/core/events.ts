import type { Usage } from "./conversation.ts";
import type { EngineInfo } from "./engine.ts";
import type { FileDiff, JobState, ToolOutput } from "./tool.ts";

export type EndReason = "done" | "interrupted" | "max_steps" | "loop" | "error";

/** `missing`: its program could not start. `refused`: the gate or a hook did not let it run. */
export type CheckOutcome = "passed" | "failed" | "timeout" | "missing" | "refused";

export type StuckReason = "check" | "loop" | "max_steps";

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
  /** With `isCheck`, the call is plank's own, and the reply before it may still be the answer. */
  | { type: "tool_call"; id: string; name: string; arguments: unknown; isCheck?: boolean }
  /** Comes several times a second while a call waits for a command. For display only. */
  | { type: "tool_progress"; id: string; job: JobState }
  | ({ type: "tool_result"; id: string; name: string; ok: boolean } & ToolOutput)
  /** Ends each generation. `model` is set when it was not the one in use. */
  | ({ type: "usage"; lane: string; model?: { name: string; local: boolean } } & Usage)
  /** Follows each run of the check. `round` counts the failures fed back in this attempt. Attempt 0 is before any change. */
  | { type: "check"; attempt: number; round: number; outcome: CheckOutcome }
  | { type: "attempt_discarded"; attempt: number; reason: StuckReason; checkpoint: string }
  /** Precedes the end of a turn that changed files. */
  | ({ type: "changes" } & ChangeSummary)
  /** Ends each prompt. `answer` is the text of the turn's last reply, if that reply called no tool. The length limit may have `cut` it. */
  | { type: "end"; reason: EndReason; answer?: string; cut?: boolean; check?: "passed" | "failed" };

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
