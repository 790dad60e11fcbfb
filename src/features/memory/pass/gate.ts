import type { Message } from "../../../core/conversation.ts";
import { Failure } from "../../../core/failure.ts";
import { plural } from "../../../core/text.ts";
import { type Model, weighSpan } from "./ask.ts";
import { type Span, endsTurn, transcribe } from "./span.ts";

export interface Calibration {
  model: Model;
  /** Loads the model, and gives its name. */
  open: () => Promise<string>;
  /** The messages of each saved session, the latest first. */
  sessions: Iterable<Message[]>;
  gatePercent: number;
}

const MOST_TURNS = 20;

/** `Qwen3.5-0.8B-Q8_0.gguf` is of the family `qwen3`. */
function familyOf(modelName: string): string {
  const name = modelName.toLowerCase().split("/").at(-1) ?? "";
  return /[a-z][a-z\d]*(?:-\d+(?![\d.]*[bm]))?/.exec(name)?.[0] ?? name;
}

export function biasFor(biases: number | Record<string, number>, modelName: string): number {
  if (typeof biases === "number") {
    return biases;
  }
  return Object.entries(biases).find(([family]) => family.toLowerCase() === familyOf(modelName))?.[1] ?? 0;
}

/** Asks the gate's question both ways round, and reports how far the answer follows the letter. */
export async function calibrate(
  { model, open, sessions, gatePercent }: Calibration,
  signal: AbortSignal,
): Promise<string> {
  const turns = [...Iterator.from(sessions).flatMap(spansOf).take(MOST_TURNS)];
  if (turns.length === 0) {
    throw new Failure("This project has no saved turns to calibrate on. Talk to the model first.");
  }
  const modelName = await open();
  const pairs: { first: number; second: number }[] = [];
  for (const span of turns) {
    const first = await weighSpan(model, span, "A", signal);
    const second = await weighSpan(model, span, "B", signal);
    signal.throwIfAborted();
    if (first !== undefined && second !== undefined) {
      pairs.push({ first, second });
    }
  }
  const answered = `${modelName} answered with a letter both ways for ${pairs.length} of ${plural(turns.length, "saved turn")}.`;
  if (pairs.length === 0) {
    return `${answered} The gate would let every span through, so leave memory.gate off for this model.`;
  }
  const mean = (key: "first" | "second") => pairs.reduce((sum, pair) => sum + pair[key], 0) / pairs.length;
  const bias = Math.round((mean("first") - mean("second")) / 2);
  return [
    answered,
    `"Yes" averaged ${Math.round(mean("first"))}% as answer A and ${Math.round(mean("second"))}% as answer B.`,
    `To move the threshold from ${gatePercent} to ${gatePercent + bias} and cancel that, put this in settings.json:`,
    `  "memory": { "gateBias": { ${JSON.stringify(familyOf(modelName))}: ${bias} } }`,
  ].join("\n");
}

function* spansOf(messages: Message[]): Generator<Span> {
  let start = 0;
  for (const [index, message] of messages.entries()) {
    if (endsTurn(message)) {
      yield { version: 1, text: transcribe(messages.slice(start, index + 1)), parts: 1, failures: 0 };
      start = index + 1;
    }
  }
}
