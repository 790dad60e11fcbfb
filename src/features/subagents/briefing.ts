import type { Conversation } from "../../core/conversation.ts";
import type { Generation } from "../../core/engine.ts";
import type { AnswerShape } from "../../core/json-schema.ts";
import opening from "./briefing.md" with { type: "text" };
import type { WorkItem } from "./parts.ts";
import type { Definition } from "./profiles.ts";

/** A request for a subagent that has been checked, so that starting it is all that is left. */
export interface Assignment {
  task: string;
  name: string | undefined;
  definition: Definition;
  role?: string;
  files: string[];
  result: AnswerShape | undefined;
  workItem?: WorkItem & { id: string };
  timeoutMs: number | undefined;
  /** For whoever reads the report. */
  remarks: string[];
}

export interface Surroundings {
  /** The declared tools that it may not use. */
  withheld: string[];
  mayDelegate: boolean;
  ownFolder: string | undefined;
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
    workItem && `This is for task ${workItem.id} of the list: ${workItem.text}`,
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
