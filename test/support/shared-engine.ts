import { readFileSync } from "node:fs";
import { listSockets } from "../../src/engine/local/server/address.ts";
import { visit } from "../../src/engine/local/server/neighbours.ts";
import { eventually } from "./plank.ts";

/** Longer than any test. The workspace ends the engine. */
export const WARM_ENGINE = { PLANK_ENGINE_KEEP_ALIVE_SEC: "3600" };

/** What `plank engine status` would report, without a run of the executable. */
export async function engines({ home }) {
  const visits = await Promise.all(listSockets(home).map((name) => visit(home, name)));
  const found = visits.filter(Boolean);
  await Promise.all(found.map((engine) => engine.stop()));
  return found.map(({ status }) => status);
}

/** The processes that hold a model. */
export async function enginePids(space) {
  return (await engines(space)).flatMap(({ enginePid }) => enginePid ?? []);
}

export async function theEngine(space) {
  const all = await engines(space);
  if (all.length !== 1) {
    throw new Error(`Expected one engine: ${JSON.stringify(all)}`);
  }
  return all[0];
}

/** Suspends the engine, so that each session's prompt is certain to be under way in it. */
export async function promptSuspended(space, sessions, text = "Go on") {
  const engine = await theEngine(space);
  process.kill(engine.enginePid, "SIGSTOP");
  await Promise.all(sessions.map((session) => session.send({ type: "prompt", text })));
  await eventually(async () => (await theEngine(space)).requests === sessions.length);
  return { ...engine, resume: () => Bun.spawnSync(["kill", "-CONT", `${engine.enginePid}`]) };
}

export function isRunning(pid) {
  const state = Bun.spawnSync(["ps", "-o", "stat=", "-p", String(pid)])
    .stdout.toString()
    .trim();
  return state !== "" && !state.startsWith("Z");
}

/** Every session of the home, as one text. */
export function sessionLog({ home }) {
  const logs = [...new Bun.Glob("sessions/**/*.jsonl").scanSync({ cwd: home, absolute: true })];
  return logs.map((path) => readFileSync(path, "utf8")).join("");
}
