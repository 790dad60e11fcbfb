import type { Attempt } from "./attempt.ts";

const HEADINGS = [
  "Task",
  "Solved",
  "Wrongly changed files",
  "Seconds",
  "Steps",
  "Prefill tokens/s",
  "Decode tokens/s",
  "Stopped",
];

export function markdownTable(headings: string[], rows: string[][]): string {
  return [headings, headings.map(() => "---"), ...rows].map((cells) => `| ${cells.join(" | ")} |`).join("\n");
}

/** A row for each task, and one for all. The time of failed runs counts against the solved ones, since a user waits for those too. */
export function describeAttempts(attempts: Attempt[]): string {
  const solved = attempts.filter((attempt) => attempt.solved).length;
  const rows = attempts.map((attempt) => [
    attempt.task,
    attempt.solved ? "yes" : "no",
    ...costs([attempt]),
    attempt.stop,
  ]);
  const table = markdownTable(HEADINGS, [
    ...rows,
    ["All", `${solved} of ${attempts.length}`, ...costs(attempts), ""],
  ]);
  const each = sum(attempts, ({ seconds }) => seconds) / solved;
  return solved === 0 ? table : `${table}\n\n${each.toFixed(1)} seconds for each task solved.`;
}

function costs(attempts: Attempt[]): string[] {
  const total = (key: "seconds" | "steps" | "prefilled" | "generated" | "prefillSeconds" | "decodeSeconds") =>
    sum(attempts, (attempt) => attempt[key]);
  const speed = (tokens: number, seconds: number) =>
    tokens > 0 && seconds > 0 ? (tokens / seconds).toFixed(1) : "-";
  return [
    String(sum(attempts, ({ wronglyChanged }) => wronglyChanged.length)),
    total("seconds").toFixed(1),
    String(total("steps")),
    speed(total("prefilled"), total("prefillSeconds")),
    speed(total("generated"), total("decodeSeconds")),
  ];
}

function sum(attempts: Attempt[], of: (attempt: Attempt) => number): number {
  return attempts.reduce((total, attempt) => total + of(attempt), 0);
}
