import { z } from "zod";
import { parseJsonObject } from "../../../core/json.ts";

const words = z.string().trim().min(1);

export const finding = z.object({
  assessment: z.enum(["refuted", "not_refuted", "inconclusive"]),
  reason: words,
  evidence: z.array(words).min(1).max(3),
});

export type Finding = z.output<typeof finding>;

export function readFinding(json: string | undefined): Finding | undefined {
  return finding.safeParse(parseJsonObject(json ?? "")).data;
}

/** Undefined stands for a skeptic that gave no valid answer. */
export function verdictOf(findings: (Finding | undefined)[]): Finding["assessment"] {
  const count = (assessment: string) => findings.filter((found) => found?.assessment === assessment).length;
  if (count("refuted") >= 2) {
    return "refuted";
  }
  return findings.length >= 2 && count("not_refuted") === findings.length ? "not_refuted" : "inconclusive";
}
