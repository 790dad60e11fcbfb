import { isJsonObject } from "../../core/json.ts";
import type { ToolOutput } from "../../core/tool.ts";
import type { ResolvedCall } from "../../core/turn.ts";

/** What differs between two runs of a command that did the same: its job, its output file and its timings. */
const INCIDENTAL = /\bjob=\S+|\boutput_file=.*|\b\d+(?:\.\d+)? ?(?:ms|s|secs?|seconds)\b/g;

/** Counts, for one turn, how often each call has given the same result with no change in between. */
export class RepeatedCalls {
  readonly #seen = new Set<string>();
  readonly #runs = new Map<string, { outcome: string; count: number }>();

  count(call: ResolvedCall): number {
    return this.#runs.get(keyOf(call))?.count ?? 0;
  }

  /** Returns whether this turn had not yet seen this call give this result. */
  record(call: ResolvedCall, output: ToolOutput): boolean {
    const key = keyOf(call);
    const outcome = `${key}:${Bun.hash(output.text.replaceAll(INCIDENTAL, ""))}`;
    const isNew = !this.#seen.has(outcome);
    this.#seen.add(outcome);
    // A change that was made before is part of a cycle, and starts nothing afresh.
    if (isNew && mayHaveChangedSomething(call, output)) {
      this.#runs.clear();
    }
    const last = this.#runs.get(key);
    this.#runs.set(key, { outcome, count: last?.outcome === outcome ? last.count + 1 : 1 });
    return isNew;
  }

  /** While a job runs, anything may change. */
  recordPoll(output: ToolOutput): void {
    if (output.text.includes("status=running")) {
      this.#runs.clear();
    }
  }
}

function keyOf({ tool, args }: ResolvedCall): string {
  const sorted = JSON.stringify(args, (_key, value: unknown) =>
    isJsonObject(value)
      ? Object.fromEntries(Object.entries(value).sort(([left], [right]) => (left < right ? -1 : 1)))
      : value,
  );
  return `${tool.spec.name}:${Bun.hash(sorted)}`;
}

/** A file tool that failed changed nothing, while a command may have. */
function mayHaveChangedSomething({ tool, args }: ResolvedCall, output: ToolOutput): boolean {
  const bound = tool.bind(args);
  const kinds = "effects" in bound ? bound.effects.map((effect) => effect.kind) : [];
  return kinds.some(
    (kind) => kind === "execute" || (kind !== "read" && kind !== "network" && output.ok !== false),
  );
}
