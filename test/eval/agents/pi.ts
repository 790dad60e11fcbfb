import { realpathSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { confine } from "../../../src/features/eval/confine.ts";
import { type Outcome, follow } from "../../../src/features/eval/outcome.ts";
import { configurePi, piCommand } from "../../bench/support/pi.ts";
import { startLlamaServer } from "../../support/llama-server.ts";
import { llamaServer } from "../../support/llama-tools.ts";
import type { Conditions } from "../conditions.ts";
import { type Entrant, plainWorkspace } from "./agent.ts";
import { cpuSecondsOf } from "./cpu.ts";

const STOPS = { stop: "done", length: "length" };
/** plank's commands may write here too. */
const roots = ["/tmp", "/var/tmp"].map((folder) => realpathSync(folder));
const POLL_MILLISECONDS = 100;

export function serverFlags({ model, threads, window, temperature, topP, topK, minP }) {
  const sampling = ["--temp", temperature, "--top-p", topP, "--top-k", topK, "--min-p", minP];
  return ["-m", model, "-t", threads, "-c", window, "--jinja", ...sampling].map(String);
}

/** pi on a llama-server that stays up, so no run of pi's pays for loading the model. */
export async function openPi(conditions: Conditions): Promise<Entrant> {
  const pi = await piCommand();
  const server = startLlamaServer(await llamaServer("-O2"), serverFlags(conditions));
  const url = await server.url;
  const space = plainWorkspace();
  await takeShellOffline(space);
  return {
    space,
    async ask(prompt, { seed, resume }) {
      const model = {
        contextWindow: conditions.window,
        maxTokens: conditions.tokens,
        samplingParams: { seed },
      };
      const { args, env } = await configurePi(space, `${url}/v1`, model);
      const command = [...pi, ...args, "--mode", "json", ...(resume ? ["-c"] : []), "-p", prompt];
      const before = cpuSecondsOf([server.pid]);
      const child = Bun.spawn(confine(space, command, { network: true, roots }), {
        cwd: space.cwd,
        env,
        stdio: ["ignore", "pipe", "pipe"],
      });
      const outcome = await follow(child, conditions.seconds, (event, sum) =>
        read(event, sum, conditions.steps),
      );
      if (server.hasEnded()) {
        throw new Error("llama-server has ended, which is no failure of pi's. Run again to go on.");
      }
      return { ...outcome, cpuSeconds: outcome.cpuSeconds + cpuSecondsOf([server.pid]) - before };
    },
    settle: () => untilIdle(url),
    async [Symbol.asyncDispose]() {
      await server[Symbol.asyncDispose]();
      space[Symbol.dispose]();
    },
  };
}

/** The server goes on computing for a while after pi has been cut short. */
async function untilIdle(url: string): Promise<void> {
  const isBusy = async () => (await (await fetch(`${url}/slots`)).json()).some((slot) => slot.is_processing);
  while (await isBusy()) {
    await Bun.sleep(POLL_MILLISECONDS);
  }
}

/** Its commands lose the network, as plank's do. Seatbelt does not nest, so on a Mac they keep it. */
async function takeShellOffline(space) {
  if (process.platform !== "darwin") {
    const shellPath = join(space.root, "bash");
    const offline = confine(space, ["bash"], { network: false, roots }).map((word) => Bun.$.escape(word));
    writeFileSync(shellPath, `#!/bin/sh\nexec ${offline.join(" ")} "$@"\n`, { mode: 0o755 });
    await Bun.write(join(space.env.HOME, ".pi/agent/settings.json"), JSON.stringify({ shellPath }));
  }
}

/** pi has no step limit, so it is ended where plank ends itself: after the last step's calls have run. */
function read({ type, message, toolResults }, outcome: Outcome, mostSteps: number) {
  if (type === "turn_end") {
    outcome.transcript.push(...toolResults.map((result) => `tool_result: ${textOf(result)}`));
    return toolResults.length > 0 && outcome.steps >= mostSteps ? "max_steps" : undefined;
  }
  if (type === "message_end" && message.role === "assistant") {
    const calls = message.content.filter((part) => part.type === "toolCall");
    outcome.steps += 1;
    outcome.prefilled += message.usage.input;
    outcome.generated += message.usage.output;
    outcome.answer = textOf(message);
    outcome.stop = STOPS[message.stopReason] ?? "error";
    outcome.transcript.push(
      ...(outcome.answer === "" ? [] : [`model: ${outcome.answer}`]),
      ...calls.map((call) => `call: ${call.name} ${JSON.stringify(call.arguments)}`),
      ...(message.errorMessage ? [`error: ${message.errorMessage}`] : []),
    );
  }
  return undefined;
}

function textOf({ content }): string {
  return content.map((part) => part.text ?? "").join("");
}
