import type { Generation } from "../../../core/engine.ts";
import type { JsonObject } from "../../../core/json.ts";
import { type Budgets, promptLine, withinBudgets } from "../budget.ts";
import type { Entry } from "../entries.ts";
import { describeChange, readLog } from "../log.ts";
import type { MemoryStore } from "../store.ts";
import { type Model, askAbout } from "./ask.ts";
import extractPrompt from "./extract.md" with { type: "text" };
import type { Span } from "./span.ts";
import { type Verdict, decide, readVerdicts, verdictSchema } from "./verdicts.ts";

export interface ExtractionParts extends Model {
  store: MemoryStore;
  budgets(): Budgets;
}

const MOST_REPLY_TOKENS = 768;

/** Runs one pass and applies it. Returns what follows "completed" in its report, or undefined if it was stopped. */
export async function extract(
  parts: ExtractionParts,
  span: Span,
  signal: AbortSignal,
): Promise<string | undefined> {
  const { entries, counters } = parts.store.load();
  const shown = withinBudgets(entries, counters, parts.budgets());
  const question = extractPrompt + describeMemory(shown, parts.conversation().prefix().project);
  const isLocal = parts.engine().weigh !== undefined;
  const schema = verdictSchema(shown, span.text, isLocal);
  const reply = await askAbout(parts, span, question, signal, (generation) =>
    parts.generate(constrained(generation, schema, isLocal)),
  );
  if (reply.stop === "interrupted") {
    return undefined;
  }
  const verdicts = readVerdicts(reply.text);
  return verdicts === undefined ? ", with no usable answer" : apply(parts.store, verdicts, shown);
}

/** The prefix shows most entries already, and the model need not read those again. */
function describeMemory(entries: Entry[], prefixText: string): string {
  const added = entries.filter(({ id }) => !prefixText.includes(id)).map(promptLine);
  if (added.length === entries.length) {
    return added.length === 0 ? "Memory is empty." : ["Memory holds:", ...added].join("\n");
  }
  return ["Memory holds the entries at the start of this conversation.", ...added].join("\n");
}

function constrained(generation: Generation, schema: JsonObject, isLocal: boolean): Generation {
  const request = { ...generation.request, schema };
  const maxTokens = Math.min(request.sampling.maxTokens ?? Infinity, MOST_REPLY_TOKENS);
  const sampling = { ...request.sampling, temperature: 0, maxTokens };
  // A provider drops its cache of the conversation when the thinking changes.
  return { ...generation, request: isLocal ? { ...request, thinking: "off", sampling } : request };
}

async function apply(store: MemoryStore, verdicts: Verdict[], shown: Entry[]): Promise<string> {
  // Read again, since an entry may have been pinned while the model worked.
  const ids = new Set(shown.map(({ id }) => id));
  const { entries } = store.load();
  const allowed = verdicts.filter((verdict) => !("id" in verdict) || ids.has(verdict.id));
  const { edits, used } = decide(allowed, entries, await readLog(store.home));
  const lines: string[] = [];
  for (const [scope, group] of Map.groupBy(used, (entry) => entry.scope)) {
    const usedIds = group.map(({ id }) => id);
    await store.markUsed(store.file(scope), usedIds);
  }
  for (const [scope, group] of Map.groupBy(edits, (edit) => edit.scope)) {
    lines.push(...(await store.edit(store.file(scope), "pass", group)).map(describeChange));
  }
  return lines.length > 0 ? `:\n${lines.join("\n")}` : "";
}
