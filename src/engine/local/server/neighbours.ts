// The shared engines of one home, as a plank that wants memory sees them.
import { exitStatusOf } from "../../../core/failure.ts";
import { MEMORY_WANTED } from "../fit/plan.ts";
import type { EngineOptions } from "../protocol.ts";
import { listSockets } from "./address.ts";
import { type EngineConnection, connect } from "./connection.ts";

/** A server does no heavy work, so only one that has been suspended takes this long. */
const ANSWER_MS = 10_000;

/** Connects without becoming a user. */
export function visit(home: string, name: string): Promise<EngineConnection | undefined> {
  return connect(home, name, () => {}, AbortSignal.timeout(ANSWER_MS));
}

async function withEngines<Result>(
  home: string,
  except: string | undefined,
  work: (engines: EngineConnection[]) => Promise<Result>,
): Promise<Result> {
  const names = listSockets(home).filter((name) => name !== except);
  const visits = await Promise.all(names.map((name) => visit(home, name).catch(() => undefined)));
  const engines = visits.filter((engine) => engine !== undefined);
  try {
    return await work(engines);
  } finally {
    await Promise.all(engines.map((engine) => engine.stop()));
  }
}

/** Runs `load`, and ends idle engines one by one for as long as it wants their memory. `own` is the engine that it uses. */
export async function loadBesideOthers<Result>(
  options: EngineOptions,
  own: string | undefined,
  load: (options: EngineOptions) => Promise<Result>,
): Promise<Result> {
  for (;;) {
    const neighbours = await withEngines(options.home, own, async (engines) =>
      engines.map(({ status: { pid, users } }) => ({ pid, users })),
    );
    try {
      return await load({ ...options, neighbours });
    } catch (error) {
      if (exitStatusOf(error) !== MEMORY_WANTED) {
        throw error;
      }
      await withEngines(options.home, own, endOneIdle);
    }
  }
}

async function endOneIdle(engines: EngineConnection[]): Promise<void> {
  const timeLeft = ({ status }: EngineConnection) => status.secondsLeft ?? 0;
  const [first] = engines.filter(isIdle).sort((left, right) => timeLeft(left) - timeLeft(right));
  await first?.askToEnd("idle");
}

function isIdle({ status }: EngineConnection): boolean {
  return status.users.length === 0 && status.model !== undefined;
}

/** Ends the engine `own` once the replies under way are finished, and every engine that nobody uses. */
export async function clearGpu(home: string, own: string | undefined): Promise<void> {
  await withEngines(home, undefined, (engines) =>
    Promise.all(engines.map((engine) => engine.askToEnd(engine.name === own ? "drained" : "idle"))),
  );
}
