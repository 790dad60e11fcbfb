import { existsSync } from "node:fs";
import { resolve } from "node:path";
import { THREADS } from "../bench/support/measure.ts";
import { agentModel } from "../models/real.ts";

/** What both agents get alike. */
export type Conditions = Awaited<ReturnType<typeof readConditions>>;

export async function readConditions() {
  const given = process.env.MODEL;
  if (given && !existsSync(given)) {
    throw new Error(`MODEL names ${given}, which does not exist.`);
  }
  return {
    model: given ? resolve(given) : await agentModel(),
    threads: number("THREADS", THREADS),
    // pi keeps 16,384 tokens free, so in a smaller window it would compact at once.
    window: 32_768,
    temperature: number("TEMPERATURE", 0.6),
    topP: 0.95,
    topK: 40,
    minP: 0.05,
    steps: number("STEPS", given ? 20 : 10),
    // A larger model may think first.
    tokens: number("TOKENS", given ? 4096 : 400),
    // Only for a run that hangs: steps and tokens are the limits, since a busy machine does not change them.
    seconds: number("LIMIT", given ? 3600 : 900),
  };
}

export function number(variable: string, usual): number {
  const value = Number(process.env[variable] || usual);
  if (!(value >= 0)) {
    throw new Error(`${variable} must be a number, and is "${process.env[variable]}".`);
  }
  return value;
}
