import type { AssistantMessage } from "../../core/conversation.ts";
import type { Generation } from "../../core/engine.ts";
import { type AnswerShape, isWholeAnswer } from "../../core/json-schema.ts";
import type { Turn } from "../../core/turn.ts";
import type { Feature } from "../feature.ts";

/** Keeps `reader`, which finds calls in a reply's text, from taking an answer that looks like one. */
export function sparingAnswers(reader: Feature, shapeOf: (turn: Turn) => AnswerShape | undefined): Feature {
  return {
    ...reader,
    async aroundGenerate(generation, next, turn) {
      const shape = shapeOf(turn);
      let answer: AssistantMessage | undefined;
      const watch = async (inner: Generation) => {
        const reply = await next(inner);
        answer = shape && isWholeAnswer(reply.text, shape) ? reply : undefined;
        return reply;
      };
      const read = await (reader.aroundGenerate?.(generation, watch, turn) ?? watch(generation));
      return answer ?? read;
    },
  };
}
