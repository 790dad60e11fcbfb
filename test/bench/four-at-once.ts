import { theEngine } from "../support/shared-engine.ts";
import { alternate, medianOf, peakMemory } from "./support/measure.ts";
import { openWarmPair } from "./support/warm-pair.ts";

const ROUNDS = 2;
const GB = 1e9;

/** Four `plank -p` at once against four pi on a llama-server with four slots. Each side has done it once before. */
export default async function fourAtOnce() {
  await using pair = await openWarmPair();
  const sides = [pair.plank, pair.pi];
  const together = sides.map((run) => () => runFour(run));
  // Or each of the server's slots would read pi's prompt for itself.
  await alternate(1, sides);
  await alternate(1, together);
  const [ours, theirs] = await alternate(ROUNDS, together);
  const { pid, enginePid } = await theEngine(pair.space);
  const engine = peakMemory(pid) + peakMemory(enginePid);
  const server = peakMemory(pair.server.pid);
  const planks = medianOf(ours, "memory");
  const seconds = [ours, theirs].map((runs) => medianOf(runs, "seconds"));
  return [
    { name: "prefilled, plank", value: medianOf(ours, "prefilled"), unit: "tokens" },
    { name: "prefilled, pi", value: medianOf(theirs, "prefilled"), unit: "tokens" },
    { name: "until the last has left, plank", value: seconds[0], unit: "s" },
    { name: "until the last has left, pi", value: seconds[1], unit: "s" },
    { name: "until the last has left, ratio", value: seconds[0] / seconds[1], unit: "x", atMost: 1 },
    { name: "peak memory, plank's engine and its server", value: engine / GB, unit: "GB" },
    { name: "peak memory, four planks", value: planks / GB, unit: "GB" },
    { name: "peak memory, llama-server", value: server / GB, unit: "GB" },
    { name: "peak memory, four pi", value: medianOf(theirs, "memory") / GB, unit: "GB" },
    {
      name: "all of plank's memory against llama-server's alone",
      value: (engine + planks) / server,
      unit: "x",
      atMost: 1.15,
    },
  ];
}

async function runFour(run) {
  const runs = await Promise.all([run(), run(), run(), run()]);
  const sum = (key) => runs.reduce((total, each) => total + each[key], 0);
  return {
    seconds: Math.max(...runs.map(({ exit }) => exit)),
    memory: sum("memory"),
    prefilled: sum("prefilled"),
  };
}
