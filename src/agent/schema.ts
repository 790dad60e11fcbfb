import { readFileSync } from "node:fs";
import { readJsonFile } from "../config/jsonc.ts";
import type { AssistantMessage } from "../core/conversation.ts";
import { MAIN_LANE } from "../core/engine.ts";
import { Failure, UsageError, describeError } from "../core/failure.ts";
import { type AnswerShape, checkAnswer, compileSchema } from "../core/json-schema.ts";
import type { JsonObject } from "../core/json.ts";
import { plural } from "../core/text.ts";
import type { Turn } from "../core/turn.ts";
import type { Feature, Verdict } from "./feature.ts";

interface Attempts {
  retries: number;
  /** Why the last reply was not the answer. */
  problem?: string;
}

/** Makes each turn's answer bare JSON that fits a schema. A model with tools works freely until it first misses. */
export function schemaFeature({ schema, validate }: AnswerShape, mostRetries: number): Feature {
  const note = `Give your final answer as JSON alone, fitting this schema:\n${JSON.stringify(schema)}`;
  const turns = new WeakMap<Turn, Attempts>();
  return {
    stage: "schema",
    async beforeTurn(turn) {
      if (turn.lane === MAIN_LANE) {
        turns.set(turn, { retries: 0 });
        turn.conversation.append({ type: "note", text: note });
      }
    },
    beforeRestart: async (turn) => void turns.set(turn, { retries: 0 }),
    survivesCompaction: (turn) => (turns.has(turn) ? note : undefined),
    async aroundGenerate(generation, next, turn) {
      const attempts = turns.get(turn);
      if (attempts === undefined) {
        return next(generation);
      }
      const { request, emit } = generation;
      const mayCall = attempts.retries === 0 && request.toolChoice !== "none" && request.callable.length > 0;
      const reply = await next({
        ...generation,
        request: mayCall ? request : { ...request, schema, toolChoice: "none" },
        // Only the answer is shown as text, so that a script can parse all the text that it gets.
        emit: (event) => event.type !== "text" && emit(event),
      });
      const checked = isAttempt(reply) ? checkAnswer(reply, validate) : {};
      attempts.problem = checked.problem;
      if (checked.json === undefined) {
        return reply;
      }
      emit({ type: "text", text: checked.json });
      return { ...reply, text: checked.json };
    },
    async afterStep(_reply, turn) {
      const attempts = turns.get(turn);
      return attempts?.problem === undefined ? undefined : retry(attempts, mostRetries, turn);
    },
  };
}

function isAttempt({ calls, text, stop }: AssistantMessage): boolean {
  return calls.length === 0 && text.trim() !== "" && stop !== "interrupted";
}

function retry(attempts: Attempts, mostRetries: number, { emit }: Turn): Verdict {
  const { problem, retries } = attempts;
  if (retries >= mostRetries) {
    const text = `No answer fitted the schema in ${plural(retries + 1, "attempt")}. In the last, ${problem}.`;
    emit({ type: "notice", level: "error", text });
    return { end: "error" };
  }
  attempts.retries += 1;
  emit({
    type: "notice",
    text: `The answer does not fit the schema (${problem}), so plank is asking again.`,
  });
  return { note: `That answer does not fit the schema: ${problem}. Reply with the corrected JSON alone.` };
}

/** `source` is the value of `--schema`. */
export async function readShape(source: string | undefined): Promise<AnswerShape | undefined> {
  if (source === undefined) {
    return undefined;
  }
  const schema = readSchema(source);
  return { schema, validate: await compileSchema(schema, source) };
}

function readSchema(path: string): JsonObject {
  try {
    const schema = readJsonFile(path);
    // A missing or blank file reads as empty, and an empty schema would let any answer through.
    if (Object.keys(schema).length === 0 && !readFileSync(path).includes("{")) {
      throw new Failure(`${path} is empty.`);
    }
    return schema;
  } catch (error) {
    throw new UsageError(`--schema: ${describeError(error)}`);
  }
}
