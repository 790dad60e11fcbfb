import { constants, copyFileSync, existsSync, readdirSync, rmSync } from "node:fs";
import { join } from "node:path";
import { follow } from "../../../src/features/eval/outcome.ts";
import { eventReader } from "../../../src/features/eval/plank-events.ts";
import type { Conditions } from "../conditions.ts";
import { type Entrant, plainWorkspace } from "./agent.ts";
import { cpuSecondsOf, processesRunning } from "./cpu.ts";

export interface Variant {
  executable: string;
  settings: Record<string, unknown>;
  /** Whether it gets a task's check as its own. The prompt names the check either way. */
  checks: boolean;
}

export function plankFlags({ model, threads, window, temperature, topP, topK, minP, steps, tokens }) {
  const sampling = ["--temp", temperature, "--top-p", topP, "--top-k", topK, "--min-p", minP];
  return ["-m", model, "-t", threads, "-c", window, "-n", tokens, "--max-steps", steps, ...sampling].map(
    String,
  );
}

/** plank as installed, but for the network. */
export async function openPlank(conditions: Conditions, variant: Variant): Promise<Entrant> {
  const space = plainWorkspace();
  // A copy, so that a build during the run changes nothing, and its engine can be told from any other.
  const program = join(space.root, "plank");
  copyFileSync(variant.executable, program, constants.COPYFILE_FICLONE);
  space.settings(nested(variant.settings));
  await Bun.write(join(space.home, "sandbox.json"), JSON.stringify({ network: false }));
  const start = (args) =>
    Bun.spawn([program, ...args], { cwd: space.cwd, env: space.env, stdio: ["ignore", "pipe", "pipe"] });
  const engineSeconds = () => cpuSecondsOf(processesRunning(program));
  let warmed: Set<string> | undefined;
  return {
    space,
    async ask(prompt, { seed, resume, check }) {
      const before = engineSeconds();
      const run = ["--seed", `${seed}`, "--ui", "json", "-p", prompt];
      const child = start([
        ...plankFlags(conditions),
        ...(resume ? ["--continue"] : []),
        ...(variant.checks && check !== undefined ? ["--check", check] : []),
        ...run,
      ]);
      const outcome = await follow(child, conditions.seconds, eventReader());
      // A misspelt ablation would otherwise be measured as one that changes nothing.
      const complaint = outcome.transcript.find((line) =>
        line.startsWith(`notice: ${space.home}/settings.json:`),
      );
      if (complaint !== undefined) {
        throw new Error(complaint);
      }
      return { ...outcome, cpuSeconds: outcome.cpuSeconds + Math.max(0, engineSeconds() - before) };
    },
    /** Otherwise a later seed would find the task itself in the cache. */
    async settle() {
      const folder = join(space.home, "kv");
      const saved = new Set(existsSync(folder) ? readdirSync(folder) : []);
      warmed ??= saved;
      saved.difference(warmed).forEach((name) => rmSync(join(folder, name), { force: true }));
    },
    async [Symbol.asyncDispose]() {
      // An executable whose engine does not stay loaded refuses this, which is as good.
      await start(["engine", "stop"]).exited;
      space[Symbol.dispose]();
    },
  };
}

function nested(settings) {
  const groups = {};
  for (const [key, value] of Object.entries(settings)) {
    const [group, ...rest] = key.split(".");
    groups[group] = { ...groups[group], [rest.join(".")]: value };
  }
  return groups;
}
