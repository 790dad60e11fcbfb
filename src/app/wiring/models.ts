import { basename, dirname, join } from "node:path";
import { Failure } from "../../core/failure.ts";
import { type CheckedModel, checkModel } from "../../engine/local/models/check.ts";
import { realPath } from "../../os/paths.ts";
import type { CommandLine } from "../command-line.ts";
import type { Configured } from "../host.ts";

/** Finds the model that `reference` names, and checks its files. */
export async function locateModel(
  configured: Configured,
  reference: string | undefined,
  _signal: AbortSignal,
): Promise<CheckedModel> {
  if (reference === undefined || reference.startsWith("hf:")) {
    throw new Failure("This build cannot download models. Name a GGUF file with -m.");
  }
  return checkModel(join(realPath(configured.cwd, dirname(reference)), basename(reference)));
}

export async function runModelsCommand(_commandLine: CommandLine): Promise<number> {
  throw new Failure("This build cannot manage models.");
}
