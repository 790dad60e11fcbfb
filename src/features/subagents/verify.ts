import { z } from "zod";
import type { Feature } from "../../agent/feature.ts";
import { compileSchema } from "../../core/json-schema.ts";
import { type JsonObject, parseJsonObject } from "../../core/json.ts";
import { plural } from "../../core/text.ts";
import { declareTool, defineTool } from "../../core/tool.ts";
import type { Turn } from "../../core/turn.ts";
import type { Assignment } from "./assignment.ts";
import { SKEPTIC } from "./definition.ts";
import instructions from "./skeptic.md" with { type: "text" };
import type { Team } from "./team.ts";

const ADVERSARIAL_VERIFY = declareTool("adversarial_verify", { kind: "delegate" });

const DEFAULT_TIMEOUT_MS = 15 * 60 * 1000;

export interface Inquiry {
  task: string;
  schema: JsonObject;
  timeoutMs: number;
  /** One skeptic for each. Undefined stands for the model in use. */
  models: (string | undefined)[];
}

export interface Testimony {
  /** JSON that fits the schema. */
  answer: string | undefined;
  /** Why there is no answer. */
  failure: string;
}

export interface VerifyParts {
  models(): string[];
  /** Runs subagents that can read and run commands, and cannot reach any other agent. */
  consult(inquiry: Inquiry, turn: Turn): Promise<Testimony[]>;
}

export function verifyFeature(parts: VerifyParts): Feature {
  const tool = defineTool({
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
      const listed = [...new Set(parts.models())];
      if (listed.length > 0 && listed.length < skeptics) {
        const cause = `agents.adversarialVerifyModels lists ${plural(listed.length, "different model")}`;
        return { text: `verdict=inconclusive\nNo skeptic ran: ${cause}, and ${skeptics} are needed.` };
      }
      const models = Array.from({ length: skeptics }, (_, index) => listed[index]);
      const { $schema: _draft, ...schema } = z.toJSONSchema(finding);
      const testimonies = await parts.consult(
        { task: instructions + claim, schema, timeoutMs, models },
        turn,
      );
      return { text: report(testimonies, models) };
    },
  });
  return { tools: [tool] };
}

function report(testimonies: Testimony[], models: (string | undefined)[]): string {
  const verdict = verdictOf(testimonies.map(({ answer }) => readFinding(answer)));
  const accounts = testimonies.map(({ answer, failure }, index) => {
    const found = readFinding(answer);
    const account = found
      ? JSON.stringify(found)
      : `no valid answer (${answer ? "blank evidence" : failure})`;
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
/** Puts one question to a skeptic on each model. None of them can reach, or be reached by, another agent. */
export async function consult(team: Team, { task, schema, timeoutMs, models }: Inquiry, turn: Turn) {
  const result = { schema, validate: await compileSchema(schema, "The skeptics' schema") };
  const assignments = models.map((model): Assignment => ({
    task,
    name: SKEPTIC.name,
    definition: { ...SKEPTIC, model },
    files: [],
    result,
    timeoutMs,
    remarks: [],
  }));
  return (await team.complete(assignments, turn)).map(({ status, result: { validated, problem } }) => ({
    answer: status === "completed" ? validated : undefined,
    failure: problem ?? status,
  }));
}
