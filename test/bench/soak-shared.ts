import { join } from "node:path";
import { tinyModel } from "../models/tiny.ts";
import { runJson, runPlank, startJson, workspace } from "../support/plank.ts";
import { WARM_ENGINE, engines } from "../support/shared-engine.ts";
import { Family, namesIn, resourcesOf } from "./soak/probe.ts";
import { filler, median } from "./support/measure.ts";

const CLIENTS = 8;
const ROUNDS = Number(process.env.ROUNDS ?? 48);
/** Every so many rounds of the first half, the engine ends. The second half shows whether one that stays grows. */
const ROUNDS_PER_ENDING = 3;
const PATIENCE_MS = 120_000;
const MB = 1e6;
const ENDED = /^The engine was (killed|stopped)/;
/** A client's last turn decides. Random weights may say nothing, which uses up the one step. */
const EXIT_STATUSES = { done: 0, interrupted: 130, max_steps: 1 };

const ENDINGS = {
  "kills of the engine": ({ enginePid }) => process.kill(enginePid, "SIGKILL"),
  "kills of its server": ({ pid }) => process.kill(pid, "SIGKILL"),
  "stops under load": (_engine, space) => runPlank(space, ["engine", "stop"]),
};

/** Eight planks prompt one engine at once, round after round, while they and it are interrupted and killed. */
export default async function soakShared() {
  await using soak = new Soak(await tinyModel({ kind: "hybrid", contextLength: 32_768 }));
  const endings = Object.keys(ENDINGS);
  const samples = [];
  for (let round = 0; round < ROUNDS; round++) {
    const ends = round < ROUNDS / 2 && round % ROUNDS_PER_ENDING === 1;
    await soak.round(
      round,
      ends ? endings[Math.floor(round / ROUNDS_PER_ENDING) % endings.length] : undefined,
    );
    if (round >= ROUNDS / 2) {
      samples.push(await soak.sample());
    }
  }
  const left = await soak.finish();
  const expected = [...endings, "interrupts", "kills of a client", "replies lost with the engine"];
  expected.forEach((name) => soak.count(name, 0));
  return [
    ...[...soak.counts].map(([name, value]) => ({ name, value, unit: "", atLeast: 1 })),
    ...growthRows("the server", samples, "server", 15),
    ...growthRows("the engine", samples, "engine", 30),
    { name: "processes left after plank engine stop", value: left.processes, unit: "", atMost: 0 },
    { name: "sockets, proofs and partial files left", value: left.files, unit: "", atMost: 0 },
  ];
}

/** From the second third to the last, by medians. */
function growthRows(name, samples, key, megabytes) {
  const third = Math.floor(samples.length / 3);
  const at = (start, field) => median(samples.slice(start, start + third).map((each) => each[key][field]));
  const growth = (field) => at(samples.length - third, field) - at(third, field);
  return [
    { name: `${name}: resident memory`, value: samples.at(-1)[key].memory / MB, unit: "MB", atMost: 300 },
    { name: `${name}: resident memory, growth`, value: growth("memory") / MB, unit: "MB", atMost: megabytes },
    { name: `${name}: descriptors, growth`, value: growth("descriptors"), unit: "", atMost: 2 },
  ];
}

class Soak {
  counts = new Map();
  #space = workspace();
  #family = new Family(undefined, this.#space.home);
  #clients = [];
  #args;
  #seededText;

  constructor(model) {
    Object.assign(this.#space.env, WARM_ENGINE, { PLANK_CACHE_MAX_GB: "0.05" });
    // The conversations do not all fit this window together, so they queue and displace each other.
    this.#args = ["-m", model, "-t", "1", "-c", "8k", "-n", "64", "--no-tools", "--max-steps", "1"];
    this.#clients = Array.from({ length: CLIENTS }, () => ({ plank: this.#start([]), held: 0 }));
  }

  count(name, times = 1) {
    this.counts.set(name, (this.counts.get(name) ?? 0) + times);
  }

  /** `ending` names what befalls the engine once the first reply has begun. */
  async round(round, ending) {
    const watchdog = setTimeout(() => this.#killClients(), PATIENCE_MS);
    const [before] = await engines(this.#space);
    let ended;
    const onReply = () => (ended ??= ending && ENDINGS[ending](before, this.#space));
    const fates = this.#clients.map((_, index) => (ending ? "reply" : fateOf(index, round)));
    try {
      await Promise.all(
        this.#clients.map((client, index) => this.#turn(client, fates[index], onReply, ending)),
      );
      await ended;
      await this.#checkSeeded();
    } finally {
      clearTimeout(watchdog);
    }
    const after = await engines(this.#space);
    const isSame = after[0]?.enginePid === before?.enginePid;
    this.#saw(
      ending ?? "rounds on one engine",
      after.length === 1 && isSame === (!ending && round > 0),
      after,
    );
    this.#family.descendants();
  }

  async sample() {
    const [{ pid, enginePid }] = await engines(this.#space);
    return { server: resourcesOf(pid), engine: resourcesOf(enginePid) };
  }

  /** The planks are still open when the engine is stopped. */
  async finish() {
    await runPlank(this.#space, ["engine", "stop"]);
    // A process closes its sockets a moment before it is gone.
    await Bun.sleep(200);
    const processes = this.#family.descendants().length;
    const statuses = await Promise.all(this.#clients.map(({ plank }) => plank.finish()));
    this.#saw(
      "clean exits of all clients",
      this.#clients.every(({ reason }, index) => statuses[index] === EXIT_STATUSES[reason ?? "done"]),
      { statuses, reasons: this.#clients.map(({ reason }) => reason) },
    );
    const names = ["engines", "kv"].flatMap((folder) => namesIn(join(this.#space.home, folder)));
    return {
      processes: processes + this.#family.descendants().length,
      files: names.filter((name) => /\.(sock|proof|new|partial)$/.test(name)).length,
    };
  }

  #start(more) {
    return startJson(this.#space, [...this.#args, ...more]);
  }

  async #turn(client, fate, onReply, ending) {
    const { plank } = client;
    if (client.held > 2500) {
      await this.#note(client, await plank.ask("/new"));
      client.held = 0;
    }
    await plank.send({ type: "prompt", text: `About ${filler(20, `${client.id} ${client.held}`)}` });
    const begun = this.#note(client, await plank.until(({ type }) => /^(text|thinking|end)$/.test(type)));
    onReply();
    if (fate === "kill") {
      await plank[Symbol.asyncDispose]();
      Object.assign(client, { plank: this.#start(["--resume", client.id]), reason: undefined });
      return this.count("kills of a client");
    }
    if (fate === "interrupt" && begun.ends.length === 0) {
      await plank.send({ type: "interrupt" });
    }
    const rest = begun.ends.length === 0 ? await plank.untilEnd() : begun;
    return this.#judge(client, fate, ending, { ...rest, usage: [...begun.usage, ...rest.usage] });
  }

  #note(client, seen) {
    client.id = seen.events.findLast(({ type }) => type === "session")?.id ?? client.id;
    return seen;
  }

  /** Only the engine's end may cost a reply. A conversation must hold all that it held, whatever has been killed. */
  #judge(client, fate, ending, { ends: [reason], notices, usage: [usage], events }) {
    client.reason = reason;
    if (reason === "error") {
      return this.#saw(
        "replies lost with the engine",
        ending && notices.some((text) => ENDED.test(text)),
        events,
      );
    }
    if (reason === "interrupted") {
      return this.#saw("interrupts", fate === "interrupt", events);
    }
    const isWhole = usage?.generated_tokens > 0 || reason === "max_steps";
    this.#saw("whole replies", isWhole && usage.prompt_tokens > client.held, events);
    client.held = usage.prompt_tokens + usage.generated_tokens;
    return undefined;
  }

  /** Whatever the cache has been through, a seed gives the same reply. */
  async #checkSeeded() {
    const { text, thinking, events } = await runJson(
      this.#space,
      [...this.#args, "--seed", "21"],
      ["Once more"],
    );
    this.#seededText ??= thinking + text;
    this.#saw(
      "seeded replies that repeated",
      text + thinking !== "" && thinking + text === this.#seededText,
      events,
    );
  }

  #saw(name, happened, evidence) {
    if (!happened) {
      throw new Error(`Expected one of the ${name}: ${JSON.stringify(evidence).slice(-3000)}`);
    }
    this.count(name);
  }

  #killClients() {
    return Promise.all(this.#clients.map(({ plank }) => plank[Symbol.asyncDispose]()));
  }

  async [Symbol.asyncDispose]() {
    await this.#killClients();
    this.#space[Symbol.dispose]();
  }
}

function fateOf(client, round) {
  return ["kill", "interrupt"][Bun.hash.murmur32v3(`${client} ${round}`) % 8] ?? "reply";
}
