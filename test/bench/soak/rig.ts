import { mkdirSync } from "node:fs";
import { join } from "node:path";
import { startJson, workspace } from "../../support/plank.ts";
import { scriptedModel } from "./model.ts";
import { Family, namesIn, resourcesOf, sum, usageOf } from "./probe.ts";

/** Far below the defaults, so that the soak reaches each of them many times. */
export const CAPS = { kv: 20e6, undo: 2e6, jobOutput: 20_000 };
const PATIENCE_MS = 60_000;
const FOLDERS = ["sessions", "kv", "jobs", "undo"];

/** One running plank, with the means to drive it, and a count of what was seen to happen. */
export class Rig {
  space = workspace({ "notes.txt": "Nothing to note.\n" });
  model = scriptedModel();
  counts = new Map();
  samples = [];
  engineSamples = [];
  #localSteps = 0;

  constructor(localModel) {
    this.localModel = localModel;
    this.temporary = join(this.space.root, "tmp");
    mkdirSync(this.temporary);
    this.space.env.TMPDIR = this.temporary;
    this.space.settings({
      cache: { maxGb: CAPS.kv / 1e9 },
      undo: { maxGb: CAPS.undo / 1e9 },
      tools: { jobOutputBytes: CAPS.jobOutput, bashNotify: true },
      engine: { threads: 1, backend: "cpu" },
    });
    this.plank = startJson(this.space, this.model.args);
    this.family = new Family(this.plank.child.pid, this.space.home);
  }

  /** Generations, by the server and by the local engine. */
  get steps() {
    return this.model.steps + this.#localSteps;
  }

  /** Counts an event, and ends the soak if it did not really happen. */
  saw(name, happened, evidence) {
    if (!happened) {
      throw new Error(
        `Expected one of the ${name} at step ${this.steps}: ${JSON.stringify(evidence)?.slice(-3000)}`,
      );
    }
    this.count(name);
  }

  count(name, times = 1) {
    this.counts.set(name, (this.counts.get(name) ?? 0) + times);
  }

  async begin(text, replies = []) {
    this.model.queue = replies;
    this.stepsBefore = this.model.steps;
    await this.plank.send({ type: "prompt", text });
  }

  async until(type) {
    const timeout = setTimeout(() => this.plank.child.kill("SIGKILL"), PATIENCE_MS);
    const seen = await this.plank
      .until((event) => type.split("|").includes(event.type))
      .finally(() => clearTimeout(timeout));
    this.count(
      "automatic compactions",
      seen.notices.filter((text) => /^(Compacted|Cleared)/.test(text)).length,
    );
    if (this.model.steps === this.stepsBefore) {
      this.#localSteps += seen.usage.length;
      this.count("steps on the local engine", seen.usage.length);
    }
    return seen;
  }

  /** A prompt or a command that has to succeed, with every call that it makes. */
  async ask(text, replies = []) {
    await this.begin(text, replies);
    const seen = await this.until("end");
    const succeeded = seen.ends[0] === "done" && seen.results.every(({ ok }) => ok) && replies.length === 0;
    this.saw(
      "prompts and commands",
      succeeded,
      seen.events.filter(({ ok }) => !ok),
    );
    return seen;
  }

  async interrupt() {
    await this.plank.send({ type: "interrupt" });
    return this.until("end");
  }

  async waitFor(what, condition) {
    const deadline = Date.now() + PATIENCE_MS;
    while (!condition()) {
      if (Date.now() > deadline) {
        throw new Error(`Waited in vain for ${what} at step ${this.steps}.`);
      }
      await Bun.sleep(10);
    }
  }

  /** Taken at rest: no turn, job or subagent is under way, and no local model is in use. */
  async sample() {
    const deadline = Date.now() + 3000;
    await this.waitFor("rest", () => this.family.descendants().length === 0 || Date.now() > deadline);
    const processes = this.family.descendants().length;
    this.samples.push({ steps: this.steps, ...resourcesOf(this.plank.child.pid), processes, ...this.disk() });
  }

  disk() {
    const { home } = this.space;
    const others = namesIn(home).filter((name) => !FOLDERS.includes(name));
    return {
      ...Object.fromEntries(FOLDERS.map((name) => [name, usageOf(join(home, name))])),
      rest: sum(others.map((name) => usageOf(join(home, name)))),
      temporary: usageOf(this.temporary),
    };
  }

  async [Symbol.asyncDispose]() {
    await this.plank[Symbol.asyncDispose]();
    this.model[Symbol.dispose]();
    this.space[Symbol.dispose]();
  }
}
