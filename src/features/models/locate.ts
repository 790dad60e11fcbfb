import { basename, dirname, join } from "node:path";
import type { CommandLine, Configured } from "../../config/configured.ts";
import { loadSettings } from "../../config/layers.ts";
import { describeError } from "../../core/failure.ts";
import { type CheckedModel, checkChatModel } from "../../engine/local/models/check.ts";
import type { MachineFacts } from "../../engine/local/models/machine.ts";
import { checkProjector, findProjector } from "../../engine/local/models/projector.ts";
import { ModelStore } from "../../engine/local/models/store.ts";
import { findProjectRoot, openHome, realPath } from "../../platform/paths.ts";

/** `projector` is set where another program's records name one. */
type Located = CheckedModel & { projector?: string };

/** Finds the model that `reference` names, downloading it if need be, and checks its files. */
export async function locateModel(
  { cwd, home, emit }: Configured,
  reference: string,
  signal: AbortSignal,
): Promise<Located> {
  if (reference.startsWith("hf:")) {
    const { locateHubModel } = await import("../../engine/local/models/locate.ts");
    return locateHubModel(reference, { store: new ModelStore(home), signal, emit });
  }
  // A link at the end is kept: in the Hugging Face cache only the link has the model's name.
  const model = checkChatModel(join(realPath(cwd, dirname(reference)), basename(reference)));
  const { ollamaModelAt } = await import("../../engine/local/models/ollama.ts");
  return { ...model, ...ollamaModelAt(model.path) };
}

export function locateProjector(
  { settings, cwd, warn }: Configured,
  model: Located,
): CheckedModel | undefined {
  const chosen = settings["images.mmproj"];
  if (chosen !== undefined) {
    return chosen === "none" ? undefined : checkProjector(realPath(cwd, chosen));
  }
  const found = model.projector ?? findProjector(model.path);
  try {
    return found === undefined ? undefined : checkProjector(found);
  } catch (error) {
    // Nobody asked for this file, so it must not keep the model from running.
    warn(`${describeError(error)} The model runs without vision.`);
    return undefined;
  }
}

export async function machineFacts(
  { settings, home }: Pick<Configured, "settings" | "home">,
  signal: AbortSignal,
): Promise<MachineFacts> {
  const { inspectMachine } = await import("../../engine/local/models/machine.ts");
  const { "engine.backend": backend, "engine.gpuLayers": gpuLayers } = settings;
  return inspectMachine({ home, backend, gpuLayers, memoryBytes: plannedMemory(settings) }, signal);
}

export function plannedMemory(settings: Configured["settings"]): number | undefined {
  return settings["engine.memoryGb"] && settings["engine.memoryGb"] * 1e9;
}

export async function describeModels(configured: Configured, signal: AbortSignal): Promise<string> {
  const { listModels } = await import("../../engine/local/models/choices.ts");
  return listModels(new ModelStore(configured.home), await machineFacts(configured, signal));
}

export async function runModelsCommand({ words, settings: flags }: CommandLine): Promise<number> {
  const { runModels } = await import("../../engine/local/models/command.ts");
  const home = openHome();
  return runModels(words.slice(1), home, async () => {
    const projectRoot = findProjectRoot(realPath(process.cwd(), "."));
    const sources = { home, projectRoot, environment: process.env, flags, trust: async () => false };
    return machineFacts({ ...(await loadSettings(sources)), home }, new AbortController().signal);
  });
}
