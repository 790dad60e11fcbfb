import type { ToolContext } from "../../core/tool.ts";
import type { FileChange } from "./change.ts";

/** What the file tools know about the conversation that they work for. Paths are real. */
export interface Journal {
  /** Notes that the model has been shown this content. */
  markSeen(path: string, bytes: Uint8Array): void;
  /** Whether the model has seen this content, some other content of the file, or none. */
  seen(path: string, bytes: Uint8Array): "current" | "stale" | "never";
  /** Makes every change or none, and keeps what `/undo` needs. */
  commit(changes: FileChange[]): void;
}

/** The journal of the agent that makes a call. */
export type JournalOf = (context: ToolContext) => Journal;
