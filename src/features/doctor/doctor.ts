import { cpus, release, totalmem } from "node:os";
import { join } from "node:path";
import { Failure } from "../../core/failure.ts";
import { formatBytes, plural } from "../../core/text.ts";
import { type Check, type Result, runChecks } from "./checks.ts";

export interface DoctorParts {
  version: string;
  home: string;
  /** Those that are not at their default. */
  settings: { key: string; value: unknown; origin: string }[];
  describeRules(): string;
  checks: Check[];
  limitSeconds: number;
  write(text: string): void;
}

const VERDICT_COLUMN = 6;
const DETAIL_COLUMN = 23;

/** Writes the report as it goes, and throws a `Failure` at the end if any check failed. */
export async function examine(parts: DoctorParts, signal: AbortSignal): Promise<void> {
  const section = (title: string, body: string) => parts.write(`\n${title}\n${indent(body)}\n`);
  parts.write(`plank ${parts.version} on ${describeMachine()}\nHome: ${parts.home}\n`);
  section("Settings", parts.settings.map(describeSetting).join("\n") || "All at their defaults.");
  section("Rules", parts.describeRules());
  parts.write("\nChecks\n");
  let failures = 0;
  for await (const result of runChecks(parts.checks, parts.limitSeconds, signal)) {
    failures += result.verdict === "FAIL" ? 1 : 0;
    parts.write(`${indent(describeResult(result))}\n`);
  }
  if (failures > 0) {
    const log = join(parts.home, "engine.log");
    throw new Failure(
      `${plural(failures, "check")} failed. If the advice does not help, report all of this output, with ${log} if there is one.`,
    );
  }
  parts.write("\nNo check failed.\n");
}

function describeMachine(): string {
  const system = `${process.platform}-${process.arch} ${release()}`;
  return `${system}, ${cpus()[0]?.model ?? "unknown processor"}, ${formatBytes(totalmem())}`;
}

/** The report is made to be shared, and an address or a server's variables may carry a password or a key. */
function describeSetting({ key, value, origin }: DoctorParts["settings"][number]): string {
  const shown = JSON.stringify(value, (field, item: unknown) => {
    if (typeof item === "string" && /url$/i.test(key)) {
      return item.replace(/^(\w+:\/\/)?.*@/s, "$1…@").replace(/\?.*/s, "?…");
    }
    return field === "env" ? "…" : item;
  });
  return `${key} = ${shown}  (${origin})`;
}

function describeResult({ check, verdict, detail }: Result): string {
  const lead = `${verdict.padEnd(VERDICT_COLUMN)}${check.name} `.padEnd(DETAIL_COLUMN);
  const lines = verdict === "FAIL" ? `${detail}\nWhat to do: ${check.remedy}` : detail;
  return lead + lines.replaceAll("\n", `\n${" ".repeat(DETAIL_COLUMN)}`);
}

function indent(text: string): string {
  return text.replaceAll(/^/gm, "  ");
}
