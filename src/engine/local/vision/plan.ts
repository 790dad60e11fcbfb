import { statSync } from "node:fs";
import { addMeasurements } from "../fit/measure.ts";
import type { Measurement, Plan } from "../fit/plan.ts";
import type { ModelFiles } from "../protocol.ts";

/** An allowance for the buffers that encoding takes beside the weights. */
const WORKING_SHARE = 0.25;

/** Sets memory aside for the projector, unless the model would then not load at all. */
export function planWithProjector(
  need: Measurement,
  projector: ModelFiles | undefined,
  onGpu: boolean,
  plan: (need: Measurement) => Plan,
): Plan & { projectorFits: boolean } {
  const bytes = projector === undefined ? 0 : statSync(projector.path).size * (1 + WORKING_SHARE);
  const own = { hostBytes: onGpu ? 0 : bytes, gpuBytes: onGpu ? bytes : 0 };
  try {
    return { ...plan(addMeasurements(need, { ...need, smallest: own, largest: own })), projectorFits: true };
  } catch {
    return { ...plan(need), projectorFits: false };
  }
}
