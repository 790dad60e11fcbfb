import { compileSchema } from "../../core/json-schema.ts";
import type { JsonObject } from "../../core/json.ts";
import type { Turn } from "../../core/turn.ts";
import type { Assignment } from "./briefing.ts";
import { SKEPTIC } from "./profiles.ts";
import type { Team } from "./team.ts";

interface Inquiry {
  task: string;
  schema: JsonObject;
  timeoutMs: number;
  models: (string | undefined)[];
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
