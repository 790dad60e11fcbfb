import { statSync } from "node:fs";
import { basename, join } from "node:path";
import { cacheRoot, fingerprint } from "../../native/toolchain/cache.ts";
import { LLAMA_VERSION } from "../../native/toolchain/llama.ts";
import { PI_VERSION } from "../bench/support/pi.ts";
import { executable } from "../support/plank.ts";
import { openPi } from "./agents/pi.ts";
import { openPlank } from "./agents/plank.ts";
import { attempt } from "./attempt.ts";
import { readConditions } from "./conditions.ts";
import { report } from "./report.ts";
import { Results } from "./results.ts";
import { openTasks } from "./tasks/open.ts";
import { setAsideTasks } from "./tasks/set-aside.ts";

/** `files` and `version` say when earlier results no longer stand for an agent. */
const AGENTS = {
  plank: { files: [executable], open: openPlank },
  "plank-unguided": {
    files: [executable],
    open: (conditions) => openPlank(conditions, { agent: { guidance: "off" } }),
  },
  "plank-drop-reasoning": {
    files: [executable],
    open: (conditions) => openPlank(conditions, { engine: { keepReasoning: false } }),
  },
  pi: { files: [], version: [PI_VERSION, LLAMA_VERSION], open: openPi },
};
const SETS = { open: openTasks, "set-aside": setAsideTasks };
const ALL_TASKS = Object.values(SETS).flat();
/** How an attempt is set up and graded. A change here outdates every agent's results. */
const HARNESS = ["attempt", "confine", "repository", "agents/agent", "agents/pi", "agents/plank"].map(
  (name) => join(import.meta.dir, `${name}.ts`),
);

try {
  await evaluate();
} catch (error) {
  console.error(error.message);
  process.exit(1);
}

async function evaluate() {
  const names = choose("AGENTS", "plank pi", Object.keys(AGENTS));
  const wanted = choose("TASKS", "open set-aside", [
    ...Object.keys(SETS),
    ...ALL_TASKS.map(({ name }) => name),
  ]);
  const tasks = wanted.flatMap((word) => SETS[word] ?? ALL_TASKS.filter(({ name }) => name === word));
  const seeds = readSeeds();
  const conditions = await readConditions();
  console.log(JSON.stringify({ ...conditions, model: basename(conditions.model) }));
  const entrants = await Promise.all(names.map((name) => enter(name, conditions)));
  await runMissing(entrants, tasks, seeds);
  const rows = Object.entries({ ...SETS, all: ALL_TASKS }).flatMap(([set, members]) => {
    const chosen = members.filter((task) => tasks.includes(task)).map(({ name }) => name);
    const counts = ({ task, seed }) => chosen.includes(task) && seeds.includes(seed);
    return entrants.map(({ name, results }) => ({
      tasks: set,
      agent: name,
      attempts: results.all().filter(counts),
    }));
  });
  console.log(`\n${report(rows)}\n`);
  for (const { name, results } of entrants) {
    console.log(`Transcripts of ${name}: ${results.folder}`);
  }
}

async function enter(name, conditions) {
  const { files, version, open } = AGENTS[name];
  const identity = JSON.stringify([version, conditions, statSync(conditions.model).size, ALL_TASKS]);
  const digest = await fingerprint([...HARNESS, ...files], identity);
  const results = new Results(join(cacheRoot, "eval", `${name}-${digest}`));
  return { name, results, open: () => open(conditions) };
}

/** The agents take each task in turn, so that a drift in the machine falls on all alike. */
async function runMissing(entrants, tasks, seeds) {
  await using opened = new AsyncDisposableStack();
  for (const seed of seeds) {
    for (const task of tasks) {
      for (const entrant of entrants.filter(({ results }) => !results.has(task.name, seed))) {
        entrant.agent ??= await warmUp(opened.use(await entrant.open()));
        const result = await attempt(entrant.agent, task, seed);
        entrant.results.add(result);
        await entrant.agent.settle();
        const verdict = `${result.solved ? "solved" : "failed"} in ${result.seconds.toFixed(0)} s (${result.stop})`;
        console.log(`${entrant.name}, seed ${seed}, ${task.name}: ${verdict}`);
      }
    }
  }
}

/** Neither agent's results include reading its system prompt for the first time. */
async function warmUp(agent) {
  const { generated, transcript } = await agent.ask("Say OK.", { seed: 0, resume: false });
  if (generated === 0) {
    throw new Error(`An agent got no reply to its first prompt:\n${transcript.join("\n")}`);
  }
  await agent.settle();
  return agent;
}

function wordsOf(variable, usual) {
  return (process.env[variable] || usual).split(/[\s,]+/).filter(Boolean);
}

function choose(variable, usual, known) {
  const words = wordsOf(variable, usual);
  const unknown = words.find((word) => !known.includes(word));
  if (unknown !== undefined) {
    throw new Error(`${variable} has "${unknown}". It takes: ${known.join(", ")}.`);
  }
  return words;
}

function readSeeds() {
  const seeds = wordsOf("SEEDS", "1 2 3").map(Number);
  if (!seeds.every((seed) => Number.isInteger(seed) && seed >= 0)) {
    throw new Error(`SEEDS takes whole numbers, and is "${process.env.SEEDS}".`);
  }
  return seeds;
}
