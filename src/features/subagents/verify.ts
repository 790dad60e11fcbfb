import { z } from "zod";
import { compileSchema } from "../../core/json-schema.ts";
import { parseJsonObject } from "../../core/json.ts";
import { plural } from "../../core/text.ts";
import { type Tool, declareTool, defineTool } from "../../core/tool.ts";
import type { Assignment } from "./assignment.ts";
import { SKEPTIC } from "./definition.ts";
import instructions from "./skeptic.md" with { type: "text" };
import type { Subagent } from "./subagent.ts";
import type { Team } from "./team.ts";

const ADVERSARIAL_VERIFY = declareTool("adversarial_verify", { kind: "delegate" });

const DEFAULT_TIMEOUT_MS = 15 * 60 * 1000;

const words = z.string().trim().min(1);

const finding = z.object({
  assessment: z.enum(["refuted", "not_refuted", "inconclusive"]),
  reason: words,
  evidence: z.array(words).min(1).max(3),
});

type Finding = z.output<typeof finding>;

export function verifyTool(team: Team): Tool {
  return defineTool({
    name: ADVERSARIAL_VERIFY,
    description: "Verify one claim: independent skeptics try to refute it.",
    args: z.object({
      claim: z.string().trim().min(1),
      skeptics: z.int().min(2).max(3).default(2).describe("2 or 3"),
      timeout_ms: z.int().min(1).max(86_400_000).default(DEFAULT_TIMEOUT_MS),
    }),
    example: { claim: "parse() never throws on empty input.", skeptics: 2 },
    effects: () => [],
    async run({ claim, skeptics, timeout_ms: timeoutMs }, { turn }) {
      const listed = [...new Set(team.host.settings["agents.adversarialVerifyModels"])];
      if (listed.length > 0 && listed.length < skeptics) {
        const cause = `agents.adversarialVerifyModels lists ${plural(listed.length, "different model")}`;
        return { text: `verdict=inconclusive\nNo skeptic ran: ${cause}, and ${skeptics} are needed.` };
      }
      const { $schema: _draft, ...schema } = z.toJSONSchema(finding);
      const result = { schema, validate: await compileSchema(schema, "The skeptics' schema") };
      const assignments = Array.from({ length: skeptics }, (_, index): Assignment => ({
        task: instructions + claim,
        name: SKEPTIC.name,
        definition: { ...SKEPTIC, model: listed[index] },
        files: [],
        result,
        timeoutMs,
        remarks: [],
      }));
      return { text: report(await team.complete(assignments, turn), listed) };
    },
  });
}

/** With no `models`, each skeptic ran on the one in use. */
function report(skeptics: Subagent[], models: string[]): string {
  const answers = skeptics.map(({ status, result }) =>
    status === "completed" ? result.validated : undefined,
  );
  const findings = answers.map((answer) => finding.safeParse(parseJsonObject(answer ?? "")).data);
  const verdict = verdictOf(findings);
  const accounts = skeptics.map(({ status, result }, index) => {
    const failure = answers[index] ? "blank evidence" : (result.problem ?? status);
    const account = findings[index] ? JSON.stringify(findings[index]) : `no valid answer (${failure})`;
    return `skeptic ${index + 1}${models[index] ? ` (${models[index]})` : ""}: ${account}`;
  });
  return [
    `verdict=${verdict}`,
    ...(verdict === "not_refuted" ? ["No skeptic found a flaw. That is not proof."] : []),
    ...(models[0] === undefined
      ? ["Every skeptic used the active model, so they may share its blind spots."]
      : []),
    ...accounts,
  ].join("\n");
}

/** Undefined stands for a skeptic that gave no valid answer. */
export function verdictOf(findings: (Finding | undefined)[]): Finding["assessment"] {
  const count = (assessment: string) => findings.filter((found) => found?.assessment === assessment).length;
  if (count("refuted") >= 2) {
    return "refuted";
  }
  return findings.length >= 2 && count("not_refuted") === findings.length ? "not_refuted" : "inconclusive";
}
