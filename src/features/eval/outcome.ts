import { Failure } from "../../core/failure.ts";

/** What one prompt cost and gave. */
export interface Outcome {
  answer: string;
  /** `done`, `max_steps`, `length`, `loop`, `time` or `error`. */
  stop: string;
  steps: number;
  prefilled: number;
  generated: number;
  /** Until each first token, and from there on. Only plank reports them. */
  prefillSeconds: number;
  decodeSeconds: number;
  /** Of the agent, its commands and its engine or server, where the agent's adapter can tell. */
  cpuSeconds: number;
  transcript: string[];
}

/** Adds an event to the outcome. It may end the run by returning why. */
export type EventReader<Event> = (event: Event, outcome: Outcome) => string | undefined | void;

/** Feeds a process's JSON lines to `read`, until it ends or `seconds` have passed. */
export async function follow<Event>(
  child: Bun.Subprocess<"ignore", "pipe", "pipe">,
  seconds: number,
  read: EventReader<Event>,
): Promise<Outcome> {
  const outcome: Outcome = {
    answer: "",
    stop: "error",
    steps: 0,
    prefilled: 0,
    generated: 0,
    prefillSeconds: 0,
    decodeSeconds: 0,
    cpuSeconds: 0,
    transcript: [],
  };
  let cutShort: string | undefined;
  const cut = (reason: string) => {
    cutShort ??= reason;
    child.kill("SIGTERM");
  };
  const timer = setTimeout(cut, seconds * 1000, "time");
  const errors = new Response(child.stderr).text();
  for await (const event of readEvents<Event>(child.stdout)) {
    const reason = cutShort ?? read(event, outcome);
    if (typeof reason === "string") {
      cut(reason);
    }
  }
  await child.exited;
  clearTimeout(timer);
  if (cutShort === undefined && outcome.steps === 0) {
    const said = `${await errors}${outcome.transcript.join("\n").replaceAll(/^notice: /gm, "")}`;
    throw new Failure(`The agent did not reach the model: ${said}`);
  }
  const cpuSeconds = Number(child.resourceUsage()?.cpuTime.total ?? 0) / 1e6;
  return { ...outcome, cpuSeconds, stop: cutShort ?? outcome.stop };
}

/** The objects of a stream of JSON lines. */
export async function* readEvents<Event>(stream: ReadableStream<Uint8Array>): AsyncGenerator<Event> {
  const decoder = new TextDecoder();
  let pending = "";
  for await (const chunk of stream) {
    const lines = (pending + decoder.decode(chunk, { stream: true })).split("\n");
    pending = lines.pop() ?? "";
    yield* lines.map((line) => JSON.parse(line) as Event);
  }
}
