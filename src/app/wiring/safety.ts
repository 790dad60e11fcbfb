import type { Configured, Safety } from "../host.ts";

export async function wireSafety(_configured: Configured): Promise<Safety> {
  return {
    gate: { pass: async (_call, bound, context) => (await bound.stage(context)).run(), mayRead: () => true },
    sandbox: { confine: (argv) => argv, explainDenial: () => undefined },
    features: [],
  };
}
