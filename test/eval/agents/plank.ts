import { readdirSync, rmSync } from "node:fs";
import { join } from "node:path";
import { executable, stopEngines } from "../../support/plank.ts";
import type { Conditions } from "../conditions.ts";
import { type Agent, type Outcome, follow, plainWorkspace } from "./agent.ts";

export function plankFlags({ model, threads, window, temperature, topP, topK, minP, steps, tokens }) {
  const sampling = ["--temp", temperature, "--top-p", topP, "--top-k", topK, "--min-p", minP];
  return ["-m", model, "-t", threads, "-c", window, "-n", tokens, "--max-steps", steps, ...sampling].map(
    String,
  );
}

/** plank as installed, but for the network. Each run loads the model again. */
export async function openPlank(conditions: Conditions, settings = {}): Promise<Agent> {
  const space = plainWorkspace();
  space.settings(settings);
  await Bun.write(join(space.home, "sandbox.json"), JSON.stringify({ network: false }));
  let warmed: Set<string> | undefined;
  return {
    space,
    ask(prompt, { seed, resume }) {
      const session = resume ? ["--continue"] : [];
      const args = [...plankFlags(conditions), "--seed", `${seed}`, "--ui", "json", ...session, "-p", prompt];
      const child = Bun.spawn([executable, ...args], {
        cwd: space.cwd,
        env: space.env,
        stdio: ["ignore", "pipe", "pipe"],
      });
      return follow(child, conditions.seconds, eventReader());
    },
    /** Otherwise a later seed would find the task itself in the cache. */
    async settle() {
      // The engine of a plank that was killed may still be saving.
      stopEngines(space.home);
      const folder = join(space.home, "kv");
      const saved = new Set(readdirSync(folder));
      warmed ??= saved;
      saved.difference(warmed).forEach((name) => rmSync(join(folder, name)));
    },
    [Symbol.asyncDispose]: async () => space[Symbol.dispose](),
  };
}

/** Text that plank held back, in case it was a call, comes after its step's usage. */
export function eventReader() {
  let text = "";
  const flush = (outcome: Outcome) => {
    outcome.transcript.push(...(text === "" ? [] : [`model: ${text}`]));
    text = "";
  };
  return (event, outcome: Outcome) => {
    if (event.type === "text") {
      text += event.text;
    } else if (event.type === "usage") {
      outcome.steps += 1;
      outcome.prefilled += event.prompt_tokens - event.reused_tokens;
      outcome.generated += event.generated_tokens;
      outcome.answer = text;
      flush(outcome);
    } else if (event.type === "tool_call") {
      flush(outcome);
      outcome.transcript.push(`call: ${event.name} ${JSON.stringify(event.arguments)}`);
    } else if (event.type === "tool_result" || event.type === "notice") {
      outcome.transcript.push(`${event.type}: ${event.text}`);
    } else if (event.type === "end") {
      outcome.stop = /cut off by the length/.test(outcome.transcript.at(-1)) ? "length" : event.reason;
      outcome.answer += text;
      flush(outcome);
    }
  };
}
