import { existsSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { type CheckedModel, checkChatModel } from "../../engine/local/models/check.ts";
import { checkProjector, projectorBeside } from "../../engine/local/models/projector.ts";
import { openHome } from "../../os/home.ts";
import { realPath } from "../../os/paths.ts";
import type { CommandLine } from "../command-line.ts";
import type { Configured } from "../host.ts";

/** Finds the model that `reference` names, downloading it if need be, and checks its files. */
export async function locateModel(
  configured: Configured,
  reference: string | undefined,
  signal: AbortSignal,
): Promise<CheckedModel> {
  const { cwd, home, person, emit } = configured;
  if (reference !== undefined && !reference.startsWith("hf:")) {
    // A link at the end is kept: in the Hugging Face cache only the link has the model's name.
    return checkChatModel(join(realPath(cwd, dirname(reference)), basename(reference)));
  }
  const { locateHubModel } = await import("../../engine/local/models/locate.ts");
  const { ModelStore } = await import("../../engine/local/models/store.ts");
  return locateHubModel(reference, person, { store: new ModelStore(home), signal, emit });
}

export function locateProjector(
  { settings, cwd }: Configured,
  model: CheckedModel,
): CheckedModel | undefined {
  const chosen = settings["images.mmproj"];
  if (chosen !== undefined) {
    return chosen === "none" ? undefined : checkProjector(realPath(cwd, chosen));
  }
  const beside = projectorBeside(model.path);
  return existsSync(beside) ? checkProjector(beside) : undefined;
}

export async function runModelsCommand(commandLine: CommandLine): Promise<number> {
  const { runModels } = await import("../../engine/local/models/command.ts");
  return runModels(commandLine.words.slice(1), openHome());
}
