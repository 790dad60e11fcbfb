import type { Host } from "../../../agent/host.ts";
import type { Message } from "../../../core/conversation.ts";
import type { Generation } from "../../../core/engine.ts";
import { ContextOverflow } from "../../../core/failure.ts";
import { tailWithin } from "../../../core/text.ts";
import { type Span, messagesThrough } from "./span.ts";

export const MEMORY_LANE = "memory";

/**
 * Puts a question about a span. While the conversation holds the span, the question follows it there and is
 * all that the model reads. The request depends on nothing later, so a retry resumes from the same prefill.
 */
export async function askAbout<Answer>(
  host: Host,
  span: Span,
  question: string,
  signal: AbortSignal,
  send: (generation: Generation) => Promise<Answer>,
): Promise<Answer> {
  const conversation = host.conversation();
  const ask = (earlier: Message[], subject: string) => {
    const messages: Message[] = [...earlier, { type: "note", text: `${subject}\n${question.trim()}` }];
    return send({
      request: { ...host.request(conversation, MEMORY_LANE), messages, toolChoice: "none" },
      emit: (event) => (event.type === "progress" || event.type === "speed") && host.emit(event),
      signal,
    });
  };
  const asText = () => {
    const text = tailWithin(span.text, (host.engines.info?.contextWindow ?? Infinity) / 4);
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
