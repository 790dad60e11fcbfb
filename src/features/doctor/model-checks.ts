import type { Configured } from "../../config/configured.ts";
import { EXIT, describeError, exitStatusOf } from "../../core/failure.ts";
import { formatBytes, plural } from "../../core/text.ts";
import { describeFiles, findDownloaded } from "../../engine/local/models/locate.ts";
import type { MemoryUse, ModelRun, Speed } from "../../engine/local/protocol.ts";
import { tryModel } from "../../engine/local/self-test/self-test.ts";
import { engineOptions } from "../models/engine.ts";
import { locateModel } from "../models/locate.ts";
import type { Check, Finding } from "./doctor.ts";

type ModelKey = "engine.model" | "engine.draftModel";

export function modelChecks(configured: Configured, unload?: () => Promise<void>): Check[] {
  const { settings } = configured;
  // The run is given the files that the earlier checks found, so it has nothing to download.
  const found: Record<ModelKey, string | undefined> = {
    "engine.model": undefined,
    "engine.draftModel": undefined,
  };
  const fileCheck = (name: string, key: ModelKey): Check => ({
    name,
    remedy: 'Name another file, or get this one again. For an hf: model: "plank models rm", then "pull".',
    async run(signal) {
      const model = await findModel(configured, settings[key], signal);
      if ("skipped" in model) {
        return model;
      }
      found[key] = model.path;
      return describeFiles(model);
    },
  });
  const model = fileCheck("Model", "engine.model");
  const drafts = settings["engine.speculate"] && settings["engine.draftModel"];
  const run: Check = {
    name: "Model run",
    needs: model,
    remedy:
      "If memory ran out, use a smaller --ctx or model. If the GPU failed, try --backend cpu. For a slow load, raise PLANK_DOCTOR_TIMEOUT_SEC.",
    async run(signal) {
      await unload?.();
      return runModel({ ...configured, settings: { ...settings, ...found } }, signal);
    },
  };
  return [model, ...(drafts ? [fileCheck("Draft model", "engine.draftModel")] : []), run];
}

async function findModel(configured: Configured, reference: string | undefined, signal: AbortSignal) {
  if (configured.settings["provider.name"] !== undefined) {
    return { skipped: "a provider runs the model, and no server is contacted" };
  }
  const model =
    reference === undefined || reference.startsWith("hf:")
      ? await findDownloaded(configured.home, reference, signal)
      : await locateModel(configured, reference, signal);
  const pull = `plank models pull ${reference ?? ""}`.trimEnd();
  return model ?? { skipped: `not downloaded yet; get it with: ${pull}` };
}

async function runModel(configured: Configured, signal: AbortSignal): Promise<Finding> {
  const options = await engineOptions(configured, configured.settings["engine.model"] ?? "", signal);
  try {
    return describeRun(await tryModel(options, signal));
  } catch (error) {
    if (exitStatusOf(error) !== EXIT.busy) {
      throw error;
    }
    // The doctor does not wait for memory, so the advice to pass --wait is left out.
    return { skipped: describeError(error).replace(/, or pass --wait\.$/, " first.") };
  }
}

function describeRun({ place, window, host, gpu, prefill, decode }: ModelRun): string {
  return [
    `on ${place}, ${window.toLocaleString("en-US")}-token window`,
    ...(gpu ? [`GPU memory: ${describeMemory(gpu)}`] : []),
    `Main memory: ${describeMemory(host)}`,
    `Prefill: ${describeSpeed(prefill)}`,
    `Decode: ${describeSpeed(decode)}`,
  ].join("\n");
}

function describeMemory({ plannedBytes, usedBytes, freeBytes }: MemoryUse): string {
  return `${formatBytes(plannedBytes)} planned, ${formatBytes(usedBytes)} used, ${formatBytes(freeBytes)} free before`;
}

function describeSpeed({ tokens, seconds }: Speed): string {
  return `${(tokens / seconds).toFixed(1)} tokens/s, over ${plural(tokens, "token")}`;
}
