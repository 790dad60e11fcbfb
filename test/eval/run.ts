import { statSync } from "node:fs";
import { basename, join } from "node:path";
import { cacheRoot, fingerprint } from "../../native/toolchain/cache.ts";
import { attempt } from "../../src/features/eval/attempt.ts";
import { report } from "./report.ts";
import { findAgent } from "./agents/roster.ts";
import { number, readConditions } from "./conditions.ts";
import { Results } from "./results.ts";
import { chooseTasks, loadSets } from "./sets.ts";

/** Raise it when the way that an attempt is set up or graded changes. That outdates every agent's results. */
const METHOD = 1;

let isInterrupted = false;
for (const signal of ["SIGINT", "SIGTERM"]) {
  // The first signal lets the agents clear up, since an engine may outlive its plank.
  process.once(signal, () => (isInterrupted = true));
}

try {
  await evaluate();
} catch (error) {
  console.error(error.message);
  process.exit(1);
}

async function evaluate() {
  const sets = await loadSets(number("SAMPLE", Infinity));
  const tasks = chooseTasks(sets, wordsOf("TASKS", "open"));
  const seeds = readSeeds();
  const conditions = await readConditions();
  console.log(JSON.stringify({ ...conditions, model: basename(conditions.model) }));
  const entrants = await Promise.all(wordsOf("AGENTS", "plank pi").map((name) => enter(name, conditions)));
  if (!process.env.REPORT) {
    await runMissing(entrants, tasks, seeds);
  }
  const rows = groupsOf(sets, tasks).flatMap(([label, members]) =>
    entrants.map(({ name, results }) => ({
      tasks: label,
      agent: name,
      attempts: seeds.flatMap((seed) => members.flatMap((task) => results.get(task, seed) ?? [])),
    })),
  );
  console.log(`\n${report(rows)}\n`);
  for (const { name, results } of entrants) {
    console.log(`Transcripts of ${name}: ${results.folder}`);
  }
}

/** The chosen tasks of each set, and of each side as a whole where that is more than one set. */
function groupsOf(sets, tasks) {
  const chosen = Object.entries(sets)
    .map(([set, members]) => [set, members.filter((task) => tasks.includes(task))])
    .filter(([, members]) => members.length > 0);
  return [...Map.groupBy(chosen, ([set]) => set.split("/")[0])].flatMap(([side, groups]) =>
    groups.length > 1 ? [...groups, [side, groups.flatMap(([, members]) => members)]] : groups,
  );
}

async function enter(name, conditions) {
  const { family, identity, open } = await findAgent(name);
  const { model, seconds: _, ...shared } = conditions;
  const digest = await fingerprint(
    [],
    JSON.stringify([METHOD, identity, shared, basename(model), statSync(model).size]),
  );
  const results = new Results(join(cacheRoot, "eval", `${family}-${digest}`));
  return { name, results, open: () => open(conditions) };
}

/** The agents take each task in turn, so that a drift in the machine falls on all alike. */
async function runMissing(entrants, tasks, seeds) {
  await using opened = new AsyncDisposableStack();
  for (const seed of seeds) {
    for (const task of tasks) {
      for (const entrant of entrants.filter(({ results }) => results.get(task, seed) === undefined)) {
        entrant.agent ??= await warmUp(opened.use(await entrant.open()));
        const result = await attempt(entrant.agent, task, seed);
        if (isInterrupted) {
          throw new Error("Interrupted. The same command goes on from here.");
        }
        entrant.results.add(task, result);
        await entrant.agent.settle();
        const cost = `${result.seconds.toFixed(0)} s, ${result.cpuSeconds.toFixed(1)} of CPU (${result.stop})`;
        console.log(
          `${entrant.name}, seed ${seed}, ${task.name}: ${result.solved ? "solved" : "failed"} in ${cost}`,
        );
      }
    }
  }
}

/** No agent's results include reading its system prompt for the first time. */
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

function readSeeds() {
  const seeds = wordsOf("SEEDS", "1 2 3").map(Number);
  if (!seeds.every((seed) => Number.isInteger(seed) && seed >= 0)) {
    throw new Error(`SEEDS takes whole numbers, and is "${process.env.SEEDS}".`);
  }
  return seeds;
}
