import { readFileSync } from "node:fs";
import { availableParallelism } from "node:os";

export const THREADS = process.env.THREADS ?? String(availableParallelism());

export function median(values) {
  const sorted = values.toSorted((left, right) => left - right);
  return (sorted[Math.floor((sorted.length - 1) / 2)] + sorted[Math.ceil((sorted.length - 1) / 2)]) / 2;
}

/** Runs the contenders in turn, round after round, so that a drift in the machine falls on all alike. */
export async function alternate(rounds, contenders) {
  const results = contenders.map(() => []);
  for (let round = 0; round < rounds; round++) {
    for (const [index, contender] of contenders.entries()) {
      results[index].push(await contender());
    }
  }
  return results;
}

export function medianOf(results, key) {
  return median(results.map((result) => result[key]));
}

/** Text that does not repeat itself, about `tokens` long in a usual vocabulary. */
export function filler(tokens, seed = 0) {
  const words =
    "time year people way day man thing woman life child world school state family student group country problem hand part place case week company system program question work night point home water room mother area money story fact month lot right study book eye job word business issue side kind head house service friend father power hour game line end member law car city name team minute idea body back face level office door health person art war history party result change morning reason research girl moment air teacher force".split(
      " ",
    );
  return Array.from(
    { length: tokens },
    (_, index) => words[Bun.hash.murmur32v3(`${seed} ${index}`) % words.length],
  ).join(" ");
}

/**
 * The peak memory of a running process, in bytes. Its exit status cannot tell: on Linux a child starts with
 * its parent's peak. macOS keeps no peak, so there it is the present size.
 */
export function peakMemory(pid) {
  if (process.platform === "darwin") {
    return Number(Bun.spawnSync(["ps", "-o", "rss=", "-p", `${pid}`]).stdout.toString()) * 1024;
  }
  return Number(/VmHWM:\s*(\d+)/.exec(readFileSync(`/proc/${pid}/status`, "utf8"))[1]) * 1024;
}
