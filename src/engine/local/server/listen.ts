// The process that `plank --engine-server` runs: its socket, and who may come in.
import { existsSync, renameSync, rmSync, statSync } from "node:fs";
import { join } from "node:path";
import { describeError, orUndefined } from "../../../core/failure.ts";
import { waitForLock } from "../../../platform/lock.ts";
import { appendToLog } from "../process.ts";
import { enginesFolder, listSockets, proofPath, withSocketPath } from "./address.ts";
import { Channel } from "./channel.ts";
import { dial } from "./connection.ts";
import { EngineServer, type Line } from "./server.ts";

const LOCK_WAIT_MS = 10_000;
const PROOF_WAIT_MS = 10_000;
/** All that a stranger has to send is that its proof is ready. */
const STRANGER_BYTES = 100;

export async function serveClients(home: string, name: string): Promise<void> {
  process.umask(0o077);
  try {
    const lock = join(enginesFolder(home), "starting.lock");
    using _turn = await waitForLock(lock, AbortSignal.timeout(LOCK_WAIT_MS));
    await removeDeadSockets(home);
    if (!listSockets(home).includes(name)) {
      listen(home, name);
    }
  } catch (error) {
    appendToLog(home, "engine.log", `The engine's server did not start: ${describeError(error)}\n`);
    process.exit(1);
  }
}

async function removeDeadSockets(home: string): Promise<void> {
  for (const name of listSockets(home)) {
    const channel = await dial(home, name);
    channel?.close();
    if (channel === undefined) {
      rmSync(join(enginesFolder(home), name), { force: true });
    }
  }
}

function listen(home: string, name: string): void {
  // Bun may delete the path that it bound as it exits, and by then `name` can be the next server's.
  const scratch = `${process.pid}.new`;
  const path = join(enginesFolder(home), name);
  const identify = () => orUndefined(() => statSync(path).ino);
  const socket = Channel.handlers((): Line => challenge(home, (channel) => server.admit(channel)));
  rmSync(join(enginesFolder(home), scratch), { force: true });
  withSocketPath(home, scratch, (unix) => Bun.listen({ unix, socket }));
  renameSync(join(enginesFolder(home), scratch), path);
  const own = identify();
  const isReachable = () => identify() === own;
  const withdraw = () => (isReachable() ? orUndefined(() => rmSync(path)) : undefined);
  const server = new EngineServer({ home, isReachable, withdraw });
  for (const signal of ["SIGTERM", "SIGINT", "SIGHUP"] as const) {
    process.on(signal, () => server.end("now"));
  }
}

/**
 * Both sandboxes let a command connect to any socket and read any file, so neither a mode nor a secret would keep
 * it out. What it cannot do is write in plank's home, so each client must make a file there under a name never used before.
 */
function challenge(home: string, admit: (channel: Line) => void): Line {
  const channel: Line = new Channel();
  const word = crypto.randomUUID();
  const patience = setTimeout(() => channel.close(), PROOF_WAIT_MS);
  const proof = proofPath(home, word);
  void channel.closed.then(() => {
    clearTimeout(patience);
    // A client that was killed has left it.
    return orUndefined(() => rmSync(proof, { force: true }));
  });
  channel.mostBytes = STRANGER_BYTES;
  channel.onMessage = ({ operation }) => {
    if (operation === "prove" && existsSync(proof)) {
      clearTimeout(patience);
      channel.mostBytes = Infinity;
      admit(channel);
    } else {
      channel.close();
    }
  };
  channel.send({ type: "challenge", challenge: word });
  return channel;
}
