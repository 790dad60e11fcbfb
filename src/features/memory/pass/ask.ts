import type { AssistantMessage, Conversation, Message } from "../../../core/conversation.ts";
import type { Engine, Generation, GenerationRequest } from "../../../core/engine.ts";
import type { Emit } from "../../../core/events.ts";
import { ContextOverflow } from "../../../core/failure.ts";
import { tailWithin } from "../../../core/text.ts";
import gatePrompt from "./gate.md" with { type: "text" };
import { type Span, messagesThrough } from "./span.ts";

const MEMORY_LANE = "memory";

export interface Model {
  engine(): Engine;
  /** Undefined until the model is open. */
  window(): number | undefined;
  conversation(): Conversation;
  request(conversation: Conversation, lane: string): GenerationRequest;
  generate(generation: Generation): Promise<AssistantMessage>;
  emit: Emit;
}

/** Below this, the model wanted to say something other than either letter. */
const LEAST_ANSWER_SHARE = 0.5;

/**
 * Puts a question about a span. While the conversation holds the span, the question follows it there and is
 * all that the model reads. The request depends on nothing later, so a retry resumes from the same prefill.
 */
export async function askAbout<Answer>(
  model: Model,
  span: Span,
  question: string,
  signal: AbortSignal,
  send: (generation: Generation) => Promise<Answer>,
): Promise<Answer> {
  const conversation = model.conversation();
  const ask = (earlier: Message[], subject: string) => {
    const messages: Message[] = [...earlier, { type: "note", text: `${subject}\n${question.trim()}` }];
    return send({
      request: { ...model.request(conversation, MEMORY_LANE), messages, toolChoice: "none" },
      emit: (event) => (event.type === "progress" || event.type === "speed") && model.emit(event),
      signal,
    });
  };
  const asText = () => {
    const text = tailWithin(span.text, (model.window() ?? Infinity) / 4);
    return ask(
      [],
      `Consider this earlier conversation, and do not continue it:\n<conversation>\n${text}\n</conversation>`,
    );
  };
  const live = messagesThrough(span, conversation);
  if (live === undefined) {
    return asText();
  }
  const subject = `Consider the conversation from the user's message that starts ${JSON.stringify(span.place?.opening)}.`;
  return ask(live, subject).catch((error: unknown) => {
    if (error instanceof ContextOverflow) {
      return asText();
    }
    throw error;
  });
}

/** How likely the model holds it, in percent, that the span is worth a pass. Undefined if it does not say. */
export async function weighSpan(
  model: Model,
  span: Span,
  yes: "A" | "B",
  signal: AbortSignal,
): Promise<number | undefined> {
  const question = gatePrompt + (yes === "A" ? "A. yes\nB. no" : "A. no\nB. yes");
  const weighing = await askAbout(model, span, question, signal, async (generation) =>
    model
      .engine()
      .weigh?.({ ...generation, request: { ...generation.request, thinking: "off" } }, ["A", "B"]),
  );
  if (weighing === undefined) {
    return undefined;
  }
  model.emit({ type: "usage", lane: MEMORY_LANE, ...weighing.usage });
  const [first = 0, second = 0] = weighing.probabilities;
  return first + second >= LEAST_ANSWER_SHARE
    ? (100 * (yes === "A" ? first : second)) / (first + second)
    : undefined;
}
