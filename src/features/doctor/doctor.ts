import { cpus, release, totalmem } from "node:os";
import { join } from "node:path";
import manifest from "../../../package.json" with { type: "json" };
import type { Configured } from "../../config/configured.ts";
import { settingKeys } from "../../config/schema.ts";
import { Failure, UsageError, describeError } from "../../core/failure.ts";
import { formatBytes, plural } from "../../core/text.ts";
import { waitFor } from "../../core/waiting.ts";
import { selfTest } from "../../engine/local/self-test/self-test.ts";
import { backendFor } from "../../safety/sandbox/system.ts";
import { describeLanguageServers } from "../diagnostics/feature.ts";
import { engineChecks } from "./engine-checks.ts";
import { modelChecks } from "./model-checks.ts";
import { toolChecks } from "./tool-checks.ts";

const VERDICT_COLUMN = 6;
const DETAIL_COLUMN = 23;
/** A GPU's first use compiles its shaders, which can take most of a minute. */
const DEFAULT_LIMIT_SECONDS = 120;

/**
 * Writes the report as it goes, and throws a `Failure` at the end if any check failed.
 * `unload` frees the model that this plank holds, before the doctor loads its own copy.
 */
export async function runDoctor(
  configured: Configured,
  rules: string,
  signal: AbortSignal,
  unload?: () => Promise<void>,
): Promise<void> {
  const { settings, home, emit } = configured;
  const limit = limitSeconds(process.env.PLANK_DOCTOR_TIMEOUT_SEC);
  const backend = backendFor(process, home);
  const checks = [
    ...engineChecks(configured, (test, stop) => selfTest(home, test, stop)),
    ...toolChecks(home, settings["safety.sandbox"] ? backend : undefined),
    ...languageServerChecks(configured),
    ...modelChecks(configured, unload),
  ];
  const write = (text: string) => emit({ type: "output", text });
  const section = (title: string, body: string) => write(`\n${title}\n${indent(body)}\n`);
  write(`plank ${manifest.version} on ${describeMachine()}\nHome: ${home}\n`);
  section("Settings", changedSettings(configured).join("\n") || "All at their defaults.");
  section("Rules", rules);
  write("\nChecks\n");
  let failures = 0;
  for await (const result of runChecks(checks, limit, signal)) {
    failures += result.verdict === "FAIL" ? 1 : 0;
    write(`${indent(describeResult(result))}\n`);
  }
  if (failures > 0) {
    const log = join(home, "engine.log");
    throw new Failure(
      `${plural(failures, "check")} failed. If the advice does not help, report all of this output, with ${log} if there is one.`,
    );
  }
  write("\nNo check failed.\n");
}

export function describeMachine(): string {
  const system = `${process.platform}-${process.arch} ${release()}`;
  return `${system}, ${cpus()[0]?.model ?? "unknown processor"}, ${formatBytes(totalmem())}`;
}

function changedSettings({ settings, origins }: Configured): string[] {
  return settingKeys.flatMap((key) => {
    const origin = origins[key]?.name;
    return origin === undefined || settings[key] === undefined
      ? []
      : describeSetting(key, settings[key], origin);
  });
}

/** The report is made to be shared, and an address or a server's variables may carry a password or a key. */
function describeSetting(key: string, value: unknown, origin: string): string {
  const shown = JSON.stringify(value, (field, item: unknown) => {
    if (typeof item === "string" && /url$/i.test(key)) {
      return item.replace(/^(\w+:\/\/)?.*@/s, "$1…@").replace(/\?.*/s, "?…");
    }
    return field === "env" || key === "provider.headers" ? "…" : item;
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

function limitSeconds(given: string | undefined): number {
  const seconds = given ? Number(given) : DEFAULT_LIMIT_SECONDS;
  if (!(seconds > 0)) {
    throw new UsageError(`PLANK_DOCTOR_TIMEOUT_SEC is "${given}", expected a number of seconds.`);
  }
  return seconds;
}

function languageServerChecks(configured: Configured): Check[] {
  const run = () => describeLanguageServers(configured);
  const check = { name: "Language servers", remedy: "Correct lsp.servers.", run };
  return configured.settings["lsp.enabled"] ? [check] : [];
}

/** What a check saw, or why it does not apply. */
export type Finding = string | { skipped: string };

export interface Check {
  name: string;
  /** An earlier check that must pass for this one to mean anything. */
  needs?: Check;
  /** What the user can do when it fails. */
  remedy: string;
  /** It fails by throwing, and stops what it started when the signal is raised. */
  run(signal: AbortSignal): Promise<Finding>;
}

interface Result {
  check: Check;
  verdict: "ok" | "skip" | "FAIL";
  detail: string;
}

/** How long a stopped check may take to clear up. A process that is stuck in a driver may never end. */
const CLEARING_UP_SECONDS = 5;

/** Runs the checks in order. Only an interrupt stops the ones after a failure, and then this throws. */
export async function* runChecks(
  checks: Check[],
  limitSeconds: number,
  signal: AbortSignal,
): AsyncGenerator<Result> {
  const results = new Map<Check, Result>();
  for (const check of checks) {
    const earlier = check.needs && results.get(check.needs);
    const result =
      earlier === undefined || earlier.verdict === "ok"
        ? await attempt(check, limitSeconds, signal)
        : skipAfter(earlier, check);
    signal.throwIfAborted();
    results.set(check, result);
    yield result;
  }
}

function skipAfter(earlier: Result, check: Check): Result {
  const detail = earlier.verdict === "skip" ? earlier.detail : `"${earlier.check.name}" failed`;
  return { check, verdict: "skip", detail };
}

async function attempt(check: Check, limitSeconds: number, signal: AbortSignal): Promise<Result> {
  const stopping = new AbortController();
  let result: Result | undefined;
  const settled = settle(check, stopping.signal).then((outcome) => void (result = outcome));
  await waitFor(settled, limitSeconds, signal);
  if (result !== undefined) {
    return result;
  }
  stopping.abort();
  await waitFor(settled, CLEARING_UP_SECONDS);
  return { check, verdict: "FAIL", detail: `It did not finish in ${limitSeconds} s, and was stopped.` };
}

async function settle(check: Check, signal: AbortSignal): Promise<Result> {
  try {
    const finding = await check.run(signal);
    return typeof finding === "string"
      ? { check, verdict: "ok", detail: finding }
      : { check, verdict: "skip", detail: finding.skipped };
  } catch (error) {
    return { check, verdict: "FAIL", detail: describeError(error) };
  }
}
