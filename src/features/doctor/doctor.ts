import { cpus, release, totalmem } from "node:os";
import { join } from "node:path";
import manifest from "../../../package.json" with { type: "json" };
import type { Configured } from "../../config/configured.ts";
import { settingKeys } from "../../config/schema.ts";
import { Failure, UsageError } from "../../core/failure.ts";
import { formatBytes, plural } from "../../core/text.ts";
import { describeFiles, findDownloaded } from "../../engine/local/self-test/model-files.ts";
import { selfTest } from "../../engine/local/self-test/self-test.ts";
import { landlock } from "../../safety/sandbox/landlock.ts";
import { seatbelt } from "../../safety/sandbox/seatbelt.ts";
import { describeLanguageServers } from "../diagnostics/feature.ts";
import { ripgrep, rootOf } from "../files/search/ripgrep.ts";
import { locateModel } from "../models/locate.ts";
import { type Check, type Finding, type Result, runChecks } from "./checks.ts";
import { engineChecks } from "./engine-checks.ts";
import { toolChecks } from "./tool-checks.ts";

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

/** A GPU's first use compiles its shaders, which can take most of a minute. */
const DEFAULT_LIMIT_SECONDS = 120;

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

export function doctorParts(configured: Configured): Omit<DoctorParts, "describeRules"> {
  const { settings, origins, home, emit } = configured;
  const chosen = settings["engine.backend"];
  const cpuOnly = chosen === "cpu" || settings["engine.gpuLayers"] === 0;
  const backend = process.platform === "darwin" ? seatbelt : landlock(home);
  return {
    version: manifest.version,
    home,
    settings: settingKeys.flatMap((key) => {
      const origin = origins[key]?.name;
      return origin === undefined || settings[key] === undefined ? [] : { key, value: settings[key], origin };
    }),
    checks: [
      ...engineChecks({
        home,
        cpuOnly,
        wantedBackend: cpuOnly || chosen === "auto" ? undefined : chosen,
        selfTest: (test, signal) => selfTest(home, test, signal),
      }),
      ...toolChecks({
        home,
        backend: settings["safety.sandbox"] ? backend : undefined,
        search: (folder, word, signal) => search(home, folder, word, signal),
      }),
      ...languageServerChecks(configured),
      ...modelChecks(configured),
    ],
    limitSeconds: limitSeconds(process.env.PLANK_DOCTOR_TIMEOUT_SEC),
    write: (text) => emit({ type: "output", text }),
  };
}

function limitSeconds(given: string | undefined): number {
  const seconds = given ? Number(given) : DEFAULT_LIMIT_SECONDS;
  if (!(seconds > 0)) {
    throw new UsageError(`PLANK_DOCTOR_TIMEOUT_SEC is "${given}", expected a number of seconds.`);
  }
  return seconds;
}

async function search(home: string, folder: string, word: string, signal: AbortSignal): Promise<string[]> {
  const found: string[] = [];
  const { stderr } = await ripgrep({
    home,
    root: rootOf(folder, "."),
    flags: ["--no-ignore", "--files-with-matches", `--regexp=${word}`],
    record: /([^\0]*)\0/gy,
    take: ([, path = ""]) => found.push(path) > 0,
    signal,
  });
  if (stderr !== "") {
    throw new Failure(`ripgrep failed: ${stderr.trim()}`);
  }
  return found;
}

function languageServerChecks(configured: Configured): Check[] {
  const run = () => describeLanguageServers(configured);
  const check = { name: "Language servers", remedy: "Correct lsp.servers.", run };
  return configured.settings["lsp.enabled"] ? [check] : [];
}

function modelChecks(configured: Configured): Check[] {
  const { settings } = configured;
  const draft = settings["engine.speculate"] ? settings["engine.draftModel"] : undefined;
  const check = (name: string, reference: string | undefined): Check => ({
    name,
    remedy: 'Name another file, or get this one again. For an hf: model: "plank models rm", then "pull".',
    run: (signal) => inspectModel(configured, reference, signal),
  });
  return [check("Model", settings["engine.model"]), ...(draft ? [check("Draft model", draft)] : [])];
}

async function inspectModel(
  configured: Configured,
  reference: string | undefined,
  signal: AbortSignal,
): Promise<Finding> {
  if (configured.settings["provider.name"] !== undefined) {
    return { skipped: "a provider runs the model, and no server is contacted" };
  }
  const model =
    reference === undefined || reference.startsWith("hf:")
      ? await findDownloaded(configured.home, reference, signal)
      : await locateModel(configured, reference, signal);
  const pull = `plank models pull ${reference ?? ""}`.trimEnd();
  return model ? describeFiles(model) : { skipped: `not downloaded yet; get it with: ${pull}` };
}
