import { z } from "zod";
import {
  type Kind,
  type Setting,
  decimal,
  flag,
  integer,
  liveSetting,
  onlyOff,
  liveOptional,
  setting,
} from "../../config/setting.ts";

const points = decimal(-100, 100);

const biases: Kind<number | Record<string, number>> = {
  schema: z.union([points.schema, z.record(z.string(), points.schema)]),
  expected: `${points.expected}, or one for each model family`,
};

/** A pass costs time or money, so a project may turn it off but not on. */
const autoExtract: Setting<boolean | undefined> = {
  ...liveOptional(
    flag,
    "Update memory from finished turns while idle. By default, only with a model on this machine.",
  ),
  project: { tighten: (user, project) => (project === false ? false : user) },
};

function budget(type: string, bytes: number): Setting<number> {
  return setting(integer(0, 1_000_000), bytes, `The most bytes of \`${type}\` entries in the prompt.`);
}

export const memorySettings = {
  "tools.remember": setting(flag, true, "Offer the `remember` and `forget` tools.", onlyOff),
  "memory.budgets.user": budget("user", 4096),
  "memory.budgets.feedback": budget("feedback", 4096),
  "memory.budgets.project": budget("project", 6144),
  "memory.budgets.reference": budget("reference", 2048),
  "memory.autoExtract": autoExtract,
  "memory.extractEveryNTurns": liveSetting(integer(1, 1000), 1, "How many turns one memory pass waits for."),
  "memory.minTurnSeconds": liveSetting(
    decimal(0, 86_400),
    30,
    "A shorter turn is left for a later memory pass.",
  ),
  "memory.gate": liveSetting(flag, false, "Ask a local model yes or no before each memory pass."),
  "memory.gatePercent": liveSetting(decimal(0, 100), 60, "How sure of a yes the model must be."),
  "memory.gateBias": liveSetting(biases, 0, "Points added to `memory.gatePercent`; see `/memory calibrate`."),
  "memory.heldSpanCap": liveSetting(
    integer(0, 100),
    0,
    "How many rejected spans wait to be judged with the next.",
  ),
};
