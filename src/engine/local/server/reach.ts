import { mkdirSync, rmSync } from "node:fs";
import { join } from "node:path";
import { untilAborted } from "../../../core/waiting.ts";
import { isPlanksCommand } from "../../../platform/gpu-signal.ts";
import { engineEnvironment } from "../environment.ts";
import type { Listener } from "../link.ts";
import { enginesFolder, withSocketPath } from "./address.ts";
import { type EngineConnection, EngineLeaving, NotAdmitted, connect } from "./connection.ts";

const POLL_MS = 4;
const POLLS_FOR_A_START = 500;
const MOST_STARTS = 5;

/**
 * Connects to the engine of this name, whose server is started if there is none. Undefined if this plank cannot
 * share one. Throws `EngineLeaving` once an engine that was ending has gone, since the GPU may now be another's.
 */
export async function reachEngine(
  home: string,
  name: string,
  emit: Listener,
  signal: AbortSignal,
): Promise<EngineConnection | undefined> {
  try {
    for (let polls = 0; polls < POLLS_FOR_A_START * MOST_STARTS; polls++) {
      const connection = await connect(home, name, emit, signal);
      if (connection !== undefined) {
        return await unlessEnding(connection, signal);
      }
      if (polls % POLLS_FOR_A_START === 0 && !startServer(home, name)) {
        return undefined;
      }
      await untilAborted(Bun.sleep(POLL_MS), signal);
    }
  } catch (error) {
    if (!(error instanceof NotAdmitted)) {
      throw error;
    }
  }
  return undefined;
}

async function unlessEnding(connection: EngineConnection, signal: AbortSignal): Promise<EngineConnection> {
  if (!connection.status.ending) {
    return connection;
  }
  await untilAborted(connection.closed, signal).finally(() => connection.stop());
  throw new EngineLeaving("The engine has ended.");
}

/** If two planks do this at once, one of the servers gives way. */
function startServer(home: string, name: string): boolean {
  // A command's server would be in its sandbox, keep its job open, and be killed with that job.
  if (isPlanksCommand()) {
    return false;
  }
  try {
    checkSockets(home);
    // The shell leaves it an orphan, so an editor that kills plank's whole tree does not find it.
    Bun.spawn(["/bin/sh", "-c", '"$@" &', "sh", process.execPath, "--engine-server", home, name], {
      cwd: "/",
      env: engineEnvironment(),
      stdio: ["ignore", "ignore", "ignore"],
      detached: true,
    });
    return true;
  } catch {
    return false;
  }
}

/** Throws if the home is read-only, or on a file system without sockets. The server could not report that. */
function checkSockets(home: string): void {
  const name = `${process.pid}.new`;
  const clear = () => rmSync(join(enginesFolder(home), name), { force: true });
  mkdirSync(enginesFolder(home), { recursive: true, mode: 0o700 });
  clear();
  withSocketPath(home, name, (unix) => Bun.listen({ unix, socket: { data() {} } }).stop(true));
  clear();
}
