import type { EventReader, Outcome } from "./outcome.ts";

/** The events of `--ui json` that an evaluation reads. */
type PlankEvent =
  | { type: "text" | "notice" | "tool_result"; text: string }
  | { type: "tool_call"; name: string; arguments: unknown }
  | {
      type: "usage";
      prompt_tokens: number;
      reused_tokens: number;
      generated_tokens: number;
      first_token_ms: number;
      tokens_per_second: number;
    }
  | { type: "check"; attempt: number; round: number; outcome: string }
  | { type: "attempt_discarded"; attempt: number; reason: string }
  | { type: "end"; reason: string };

/** Text that plank held back, in case it was a call, comes after its step's usage. */
export function eventReader(): EventReader<PlankEvent> {
  let text = "";
  const flush = (outcome: Outcome) => {
    outcome.transcript.push(...(text === "" ? [] : [`model: ${text}`]));
    text = "";
  };
  return (event, outcome) => {
    if (event.type === "text") {
      text += event.text;
    } else if (event.type === "usage") {
      outcome.steps += 1;
      outcome.prefilled += event.prompt_tokens - event.reused_tokens;
      outcome.generated += event.generated_tokens;
      outcome.prefillSeconds += event.first_token_ms / 1000;
      outcome.decodeSeconds +=
        event.tokens_per_second > 0 ? event.generated_tokens / event.tokens_per_second : 0;
      outcome.answer = text;
      flush(outcome);
    } else if (event.type === "tool_call") {
      flush(outcome);
      outcome.transcript.push(`call: ${event.name} ${JSON.stringify(event.arguments)}`);
    } else if (event.type === "tool_result" || event.type === "notice") {
      outcome.transcript.push(`${event.type}: ${event.text}`);
    } else if (event.type === "check") {
      outcome.transcript.push(`check: ${event.outcome} in attempt ${event.attempt}, round ${event.round}`);
    } else if (event.type === "attempt_discarded") {
      outcome.transcript.push(`attempt ${event.attempt} discarded: ${event.reason}`);
    } else if (event.type === "end") {
      outcome.stop = /cut off by the length/.test(outcome.transcript.at(-1) ?? "") ? "length" : event.reason;
      outcome.answer += text;
      flush(outcome);
    }
  };
}
