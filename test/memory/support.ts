import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { memoryFiles } from "../../src/features/memory/files.ts";
import { SpanQueue } from "../../src/features/memory/pass/span.ts";
import { MemoryStore } from "../../src/features/memory/store.ts";

export const PROJECT_FILE = ".plank/MEMORY.md";
export const EAGER = { autoExtract: true, minTurnSeconds: 0 };

export const storeOf = ({ home, cwd }) => new MemoryStore(home, memoryFiles(home, cwd, join(cwd, ".plank")));
export const factsOf = (space) =>
  storeOf(space)
    .load()
    .entries.map(({ text }) => text);
export const queued = ({ home, cwd }) => new SpanQueue(home, cwd).list().map(({ span }) => span);
export const textOf = (request) => request.messages.map(({ content }) => content).join("\n");
export const isPass = (request) => request.response_format !== undefined;
export const verdicts = (...list) => JSON.stringify({ verdicts: list });
export const completes = (event) => event.type === "notice" && event.text.startsWith("memory completed");

export function logOf({ home }) {
  const path = join(home, "memory-log.jsonl");
  const lines = existsSync(path) ? readFileSync(path, "utf8").split("\n") : [];
  return lines.filter(Boolean).map((line) => JSON.parse(line));
}
