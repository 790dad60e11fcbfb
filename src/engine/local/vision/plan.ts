import type { Measurement, Need, Plan } from "../fit/plan.ts";

/** Sets memory aside for the projector, unless the model would then not load at all. */
export function planWithProjector(
  need: Measurement & { projector: Need },
  plan: (need: Measurement) => Plan,
): Plan & { projectorFits: boolean } {
  const add = ({ hostBytes, gpuBytes }: Need) => ({
    hostBytes: hostBytes + need.projector.hostBytes,
    gpuBytes: gpuBytes + need.projector.gpuBytes,
  });
  try {
    const both = { ...need, smallest: add(need.smallest), largest: add(need.largest) };
    return { ...plan(both), projectorFits: true };
  } catch {
    return { ...plan(need), projectorFits: false };
  }
}
