// The yes-or-no question that decides whether a span is worth a pass, and its calibration.
import type { Host } from "../../../agent/host.ts";
import type { Message } from "../../../core/conversation.ts";
import { Failure } from "../../../core/failure.ts";
import { plural } from "../../../core/text.ts";
import { inMainCheckout } from "../../../core/worktree.ts";
import { logPath } from "../../../session/format.ts";
import { Log } from "../../../session/log.ts";
import { entriesOf } from "../../../session/parse.ts";
import gatePrompt from "./gate.md" with { type: "text" };
import { MEMORY_LANE, type Span, askAbout, endsTurn, transcribe } from "./span.ts";

/** Below this, the model wanted to say something other than either letter. */
const LEAST_ANSWER_SHARE = 0.5;
const MOST_TURNS = 20;

/** How likely the model holds it, in percent, that the span is worth a pass. Undefined if it does not say. */
export async function weighSpan(
  host: Host,
  span: Span,
  yes: "A" | "B",
  signal: AbortSignal,
): Promise<number | undefined> {
  const question = gatePrompt + (yes === "A" ? "A. yes\nB. no" : "A. no\nB. yes");
  const weighing = await askAbout(host, span, question, signal, async (generation) =>
    host.engines.engine.weigh?.({ ...generation, request: { ...generation.request, thinking: "off" } }, [
      "A",
      "B",
    ]),
  );
  if (weighing === undefined) {
    return undefined;
  }
  host.emit({ type: "usage", lane: MEMORY_LANE, ...weighing.usage });
  const [first = 0, second = 0] = weighing.probabilities;
  return first + second >= LEAST_ANSWER_SHARE
    ? (100 * (yes === "A" ? first : second)) / (first + second)
    : undefined;
}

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

export async function calibrateGate(host: Host, signal: AbortSignal): Promise<string> {
  const { home, projectRoot, engines } = host;
  if (engines.engine.weigh === undefined) {
    throw new Failure("The gate reads a local model's probabilities, which a provider does not give.");
  }
  const { listSessions } = await import("../../../session/catalog.ts");
  function* messagesOf({ id }: { id: string }): Generator<Message> {
    using log = new Log(logPath(home, id));
    yield* entriesOf(log.load()).flatMap((entry) => (entry.type === "message" ? [entry.message] : []));
  }
  return calibrate(host, listSessions(home, inMainCheckout(projectRoot)).map(messagesOf), signal);
}

/** Asks the gate's question both ways round, and reports how far the answer follows the letter. */
export async function calibrate(
  host: Host,
  sessions: Iterable<Iterable<Message>>,
  signal: AbortSignal,
): Promise<string> {
  const turns = [...Iterator.from(sessions).flatMap(spansOf).take(MOST_TURNS)];
  if (turns.length === 0) {
    throw new Failure("This project has no saved turns to calibrate on. Talk to the model first.");
  }
  const modelName = (await host.engines.open(signal)).model;
  const pairs: { first: number; second: number }[] = [];
  for (const span of turns) {
    const first = await weighSpan(host, span, "A", signal);
    const second = await weighSpan(host, span, "B", signal);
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
  const gatePercent = host.settings["memory.gatePercent"];
  return [
    answered,
    `"Yes" averaged ${Math.round(mean("first"))}% as answer A and ${Math.round(mean("second"))}% as answer B.`,
    `To move the threshold from ${gatePercent} to ${gatePercent + bias} and cancel that, put this in settings.json:`,
    `  "memory": { "gateBias": { ${JSON.stringify(familyOf(modelName))}: ${bias} } }`,
  ].join("\n");
}

function* spansOf(messages: Iterable<Message>): Generator<Span> {
  const turn: Message[] = [];
  for (const message of messages) {
    turn.push(message);
    if (endsTurn(message)) {
      yield { version: 1, text: transcribe(turn.splice(0)), parts: 1, failures: 0 };
    }
  }
}
