import { z } from "zod";
import type { Conversation } from "../../core/conversation.ts";
import type { Generation } from "../../core/engine.ts";
import { Failure } from "../../core/failure.ts";
import { type AnswerShape, compileSchema } from "../../core/json-schema.ts";
import type { JsonObject } from "../../core/json.ts";
import { type Task, TaskList } from "../planning/tasks.ts";
import opening from "./briefing.md" with { type: "text" };
import type { AgentCatalog } from "./catalog.ts";
import { type Definition, GENERAL } from "./definition.ts";

const NAMES_OF_GENERAL = /^general(?:[ _-]purpose)?$/i;

/** The arguments that describe one subagent. A `name` that nothing defines is just what to call it. */
export const job = z.object({
  task: z.string().trim().min(1),
  name: z.string().optional().describe("explore, edit, reviewer, tester, or one that the user defined"),
  role: z.string().optional(),
  files: z.array(z.string().trim().min(1)).max(20).optional().describe("Read in advance"),
  work_item_id: z.string().optional().describe("An entry of the task list"),
});

type Request = z.output<typeof job> & { result_schema?: JsonObject; timeout_ms?: number };

/** A request for a subagent that has been checked, so that starting it is all that is left. */
export interface Assignment {
  task: string;
  name: string | undefined;
  definition: Definition;
  role?: string;
  files: string[];
  result: AnswerShape | undefined;
  workItem?: Task;
  timeoutMs: number | undefined;
  /** For whoever reads the report. */
  remarks: string[];
}

interface Surroundings {
  /** The declared tools that it may not use. */
  withheld: string[];
  mayDelegate: boolean;
  ownFolder: string | undefined;
}

/** Checks all of a request before anything starts. */
export async function assign(
  request: Request,
  catalog: AgentCatalog,
  session: Conversation,
): Promise<Assignment> {
  const { task, name, role, files = [], result_schema: schema } = request;
  const named = name ? await catalog.find(name) : undefined;
  const byRole = role && named === undefined ? await catalog.find(role) : undefined;
  const definition = named ?? byRole ?? GENERAL;
  return {
    task,
    name: named?.name ?? (name ? asLabel(name) : byRole?.name),
    definition,
    role: byRole ? undefined : role,
    files,
    result: schema && { schema, validate: await compileSchema(schema, "result_schema") },
    workItem: findWorkItem(request.work_item_id, session),
    timeoutMs: request.timeout_ms,
    remarks:
      name && definition === GENERAL && !NAMES_OF_GENERAL.test(name) ? [remarkOnUnknown(name, catalog)] : [],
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
function remarkOnUnknown(name: string, catalog: AgentCatalog): string {
  const nearest = catalog.nearest(name);
  if (nearest !== undefined) {
    throw new Failure(`no subagent is defined as "${name}". Did you mean ${nearest}? Or leave name out.`);
  }
  return `(No subagent is defined as ${asLabel(name)}, so this was a general one.)`;
}

function findWorkItem(id: string | undefined, session: Conversation): Task | undefined {
  if (!id) {
    return undefined;
  }
  const item = new TaskList(session).find(id);
  if (item === undefined) {
    throw new Failure(`the task list has no entry ${id}. List it with task, or leave work_item_id out.`);
  }
  return { ...item, id };
}

/** All that sets a subagent apart goes in this note, so that its prefix stays the parent's and is cached. */
export function briefing({ definition, role, result, workItem }: Assignment, around: Surroundings): string {
  const lines = [
    opening.trim(),
    role && `Your role: ${role}`,
    definition.instructions,
    around.withheld.length > 0 && `You may not use: ${around.withheld.join(", ")}.`,
    !around.mayDelegate && "You cannot start other agents.",
    around.ownFolder && `You work in a copy of the project, at ${around.ownFolder}.`,
    workItem && `This is for task ${workItem.id} of the list: ${workItem.subject}`,
    workItem?.blockedReason && `It was blocked by: ${workItem.blockedReason}`,
    workItem?.result && `An earlier result: ${workItem.result}`,
    result && `Give your report as JSON alone, fitting this schema:\n${JSON.stringify(result.schema)}`,
  ];
  return lines.filter(Boolean).join("\n").toWellFormed();
}

/** Gives the briefing again if compaction has just summarised it away. */
export function stillBriefed(generation: Generation, conversation: Conversation, text: string): Generation {
  if (conversation.messages().some((message) => message.text.includes(text))) {
    return generation;
  }
  conversation.append({ type: "note", text });
  return { ...generation, request: { ...generation.request, messages: conversation.messages() } };
}
