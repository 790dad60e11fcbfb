import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import type { Configured } from "../../config/configured.ts";
import { environmentName, settingKeys } from "../../config/schema.ts";
import { Failure } from "../../core/failure.ts";
import { expandHome, realPath } from "../../platform/paths.ts";
import { probe } from "../../safety/sandbox/backend.ts";
import { backendFor } from "../../safety/sandbox/system.ts";
import type { Agent } from "./attempt.ts";
import { type Workspace, boundaryOf, plainFolder } from "./confine.ts";
import { type Outcome, follow } from "./outcome.ts";
import { eventReader } from "./plank-events.ts";
import { neutralEnvironment } from "./repository.ts";

/** What shapes the model's work is the user's. Whatever loosens the policy, or adds to the project, is left behind. */
export const CARRIED = /^(engine|sampling|provider|agent|context)\.|^check\.(attempts|rounds)$/;

/** The user's settings win over these. */
const USUAL = { "agent.maxSteps": 20, "sampling.maxTokens": 4096 };
const FIXED = {
  "engine.keepAliveSec": 300,
  "check.timeoutSec": 60,
  "tools.bashTimeoutSec": 60,
  "memory.autoExtract": false,
  "images.mmproj": "none",
};
const PROMPT_SECONDS = 600;

/** This executable, run with the user's model in a home and a project of its own, which go when it is disposed of. */
export class ScratchPlank implements Agent, AsyncDisposable {
  readonly space: Workspace;
  readonly #signal: AbortSignal;
  readonly #environment: Record<string, string | undefined>;

  constructor(userPlankHome: string, signal: AbortSignal) {
    // Not in the temp folder, where a command could rewrite the sandbox's settings for the next task.
    const home = realPath("/", mkdtempSync(join(userPlankHome, "eval-")));
    const root = plainFolder();
    this.space = { root, home, cwd: join(root, "project") };
    this.#signal = signal;
    this.#environment = {
      ...neutralEnvironment(),
      ...Object.fromEntries(settingKeys.map((key) => [environmentName(key), undefined])),
      HOME: join(root, "home"),
      PLANK_HOME: home,
    };
  }

  /** `models` are the paths that the user's references stand for, since this home has no downloads. */
  prepare({ settings, origins }: Configured, models: Record<string, string>): void {
    const { root, cwd, home } = this.space;
    mkdirSync(cwd);
    mkdirSync(join(root, "home"));
    const backend = backendFor(process, home);
    const fault = probe(backend, boundaryOf(this.space), false);
    if (fault !== undefined) {
      throw new Failure(
        `plank eval runs the model's code only in the sandbox, which does not work here (${fault}). ${backend.remedy}`,
      );
    }
    const carried = settingKeys.filter(
      (key) => CARRIED.test(key) && origins[key] && settings[key] !== undefined,
    );
    const template = settings["engine.chatTemplate"];
    const values = {
      ...USUAL,
      ...Object.fromEntries(carried.map((key) => [key, settings[key]])),
      "engine.chatTemplate": template && realPath(process.cwd(), expandHome(template)),
      "provider.headers": undefined,
      ...models,
      ...FIXED,
    };
    // They may hold a key. Commands can read the file, but do not get this variable.
    const headers = settings["provider.headers"];
    this.#environment[environmentName("provider.headers")] = headers && JSON.stringify(headers);
    writeFileSync(join(home, "settings.json"), JSON.stringify(values));
    writeFileSync(join(home, "sandbox.json"), JSON.stringify({ enabled: true, network: false }));
  }

  /** Loads the model and reads the system prompt, so that no task pays for either. */
  warmUp(): Promise<Outcome> {
    return this.#run(["-n", "16", "--max-steps", "1", "--attempts", "1", "-p", "Say OK."]);
  }

  ask(prompt: string, { seed, resume, check }: Parameters<Agent["ask"]>[1]): Promise<Outcome> {
    const checked = check === undefined ? [] : ["--check", check];
    return this.#run(["--seed", `${seed}`, ...checked, ...(resume ? ["--continue"] : []), "-p", prompt]);
  }

  async #run(args: string[]): Promise<Outcome> {
    this.#signal.throwIfAborted();
    const child = Bun.spawn([process.execPath, "--ui", "json", ...args], {
      cwd: this.space.cwd,
      env: this.#environment,
      stdio: ["ignore", "pipe", "pipe"],
      signal: this.#signal,
    });
    const outcome = await follow(child, PROMPT_SECONDS, eventReader());
    this.#signal.throwIfAborted();
    return outcome;
  }

  async [Symbol.asyncDispose](): Promise<void> {
    const { root, home } = this.space;
    await Bun.spawn([process.execPath, "engine", "stop"], {
      cwd: "/",
      env: this.#environment,
      stdio: ["ignore", "ignore", "ignore"],
    }).exited;
    rmSync(home, { recursive: true, force: true });
    rmSync(root, { recursive: true, force: true });
  }
}
