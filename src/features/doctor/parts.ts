import manifest from "../../../package.json" with { type: "json" };
import type { Configured } from "../../config/configured.ts";
import { settingKeys } from "../../config/schema.ts";
import { Failure, UsageError } from "../../core/failure.ts";
import { describeFiles, findDownloaded } from "../../engine/local/self-test/model-files.ts";
import { selfTest } from "../../engine/local/self-test/self-test.ts";
import { landlock } from "../../safety/sandbox/landlock.ts";
import { seatbelt } from "../../safety/sandbox/seatbelt.ts";
import { languageServerChecks } from "../diagnostics/feature.ts";
import { ripgrep, rootOf } from "../files/search/ripgrep.ts";
import { locateModel } from "../models/locate.ts";
import type { Check, Finding } from "./checks.ts";
import type { DoctorParts } from "./doctor.ts";
import { engineChecks } from "./engine-checks.ts";
import { toolChecks } from "./tool-checks.ts";

/** A GPU's first use compiles its shaders, which can take most of a minute. */
const DEFAULT_LIMIT_SECONDS = 120;

export function doctorParts(configured: Configured): Omit<DoctorParts, "describeRules"> {
  const { settings, origins, home, emit } = configured;
  const chosen = settings["engine.backend"];
  const cpuOnly = chosen === "cpu" || settings["engine.gpuLayers"] === 0;
  const backend = process.platform === "darwin" ? seatbelt : landlock(home);
  return {
    version: manifest.version,
    home,
    settings: settingKeys.flatMap((key) => {
      const origin = origins[key];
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
