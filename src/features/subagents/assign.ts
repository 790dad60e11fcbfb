import { Failure } from "../../core/failure.ts";
import { compileSchema } from "../../core/json-schema.ts";
import type { JsonObject } from "../../core/json.ts";
import type { Assignment } from "./briefing.ts";
import type { Catalogue } from "./catalogue.ts";
import type { TeamParts } from "./parts.ts";
import { GENERAL } from "./profiles.ts";

const NAMES_OF_GENERAL = /^general(?:[ _-]purpose)?$/i;

export interface Request {
  task: string;
  /** A definition or profile, or else just what to call this subagent. */
  name?: string;
  role?: string;
  files?: string[];
  result_schema?: JsonObject;
  work_item_id?: string;
  timeout_ms?: number;
}

/** Checks all of a request before anything starts. */
export async function assign(request: Request, catalogue: Catalogue, parts: TeamParts): Promise<Assignment> {
  const { task, name, role, files = [], result_schema: schema } = request;
  const named = name ? await catalogue.find(name) : undefined;
  const byRole = role && named === undefined ? await catalogue.find(role) : undefined;
  const definition = named ?? byRole ?? GENERAL;
  return {
    task,
    name: named?.name ?? (name ? asLabel(name) : byRole?.name),
    definition,
    role: byRole ? undefined : role,
    files,
    result: schema && { schema, validate: await compileSchema(schema, "result_schema") },
    workItem: findWorkItem(request.work_item_id, parts),
    timeoutMs: request.timeout_ms,
    remarks:
      name && definition === GENERAL && !NAMES_OF_GENERAL.test(name)
        ? [remarkOnUnknown(name, catalogue)]
        : [],
  };
}

function asLabel(name: string): string {
  return name
    .trim()
    .slice(0, 40)
    .toLowerCase()
    .replaceAll(/[^\p{L}\p{N}_-]+/gu, "-");
}

/** A slip in the name of a restricted agent must not start one with every tool. */
function remarkOnUnknown(name: string, catalogue: Catalogue): string {
  const nearest = catalogue.nearest(name);
  if (nearest !== undefined) {
    throw new Failure(`no subagent is defined as "${name}". Did you mean ${nearest}? Or leave name out.`);
  }
  return `(No subagent is defined as ${asLabel(name)}, so this was a general one.)`;
}

function findWorkItem(id: string | undefined, { workItems }: TeamParts): Assignment["workItem"] {
  if (!id) {
    return undefined;
  }
  const item = workItems.find(id);
  if (item === undefined) {
    throw new Failure(`the task list has no entry ${id}. List it with task, or leave work_item_id out.`);
  }
  return { ...item, id };
}
