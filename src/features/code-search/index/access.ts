import type { Emit } from "../../../core/events.ts";
import type { Ranking, Work } from "./parts.ts";
import type { ProjectIndex } from "./project-index.ts";

/** What the tool, the command and retrieval need. None of it loads the index until it is used. */
export interface IndexAccess {
  open(): Promise<ProjectIndex>;
  /** The tree that an agent in this folder searches. */
  rootOf(folder: string): string;
  ranking(): Ranking;
}

export function reportingTo(emit: Emit, signal: AbortSignal): Work {
  return { signal, progress: (activity, count) => emit({ type: "progress", activity, ...count }) };
}
