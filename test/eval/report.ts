import type { Attempt } from "../../src/features/eval/attempt.ts";
import { markdownTable } from "../../src/features/eval/table.ts";

const HEADINGS = [
  "Tasks",
  "Agent",
  "Solved",
  "By seed",
  "Wrongly changed files",
  "Seconds in all",
  "Seconds per solved task",
  "CPU seconds per run",
  "Prefilled",
  "Generated",
  "Why runs stopped",
];

/** A Markdown table. The time of failed runs counts against the solved ones, since a user waits for those too. */
export function report(rows: { tasks: string; agent: string; attempts: Attempt[] }[]): string {
  const lines = rows
    .filter(({ attempts }) => attempts.length > 0)
    .map(({ tasks, agent, attempts }) => [tasks, agent, ...summarise(attempts)]);
  return markdownTable(HEADINGS, lines);
}

function summarise(attempts: Attempt[]): string[] {
  const total = (key) => attempts.reduce((sum, attempt) => sum + Number(attempt[key]), 0);
  const seeds = [...Map.groupBy(attempts, ({ seed }) => seed)].sort(([left], [right]) => left - right);
  const stops = [...Map.groupBy(attempts, ({ stop }) => stop)].sort(
    ([, left], [, right]) => right.length - left.length,
  );
  return [
    `${total("solved")} of ${attempts.length}`,
    seeds.map(([, runs]) => runs.filter(({ solved }) => solved).length).join(", "),
    String(attempts.flatMap(({ wronglyChanged }) => wronglyChanged).length),
    total("seconds").toFixed(0),
    total("solved") === 0 ? "none solved" : (total("seconds") / total("solved")).toFixed(1),
    (total("cpuSeconds") / attempts.length).toFixed(1),
    total("prefilled").toLocaleString("en"),
    total("generated").toLocaleString("en"),
    stops.map(([stop, runs]) => `${stop} ${runs.length}`).join(", "),
  ];
}
