import { dirname } from "node:path";

/** Starts a llama-server on a free loopback port. `url` comes once its model is loaded. An `await using` block ends it. */
export function startLlamaServer(program: string, args: string[]) {
  const child = Bun.spawn([program, "--host", "127.0.0.1", "--port", "0", "--offline", ...args], {
    cwd: dirname(program),
    env: {},
    stdout: "ignore",
    stderr: "pipe",
  });
  return {
    pid: child.pid,
    url: listeningAt(child.stderr),
    hasEnded: () => child.exitCode !== null || child.signalCode !== null,
    async [Symbol.asyncDispose]() {
      child.kill("SIGKILL");
      await child.exited;
    },
  };
}

/** Goes on reading after it has the address, so that the server never blocks on its log. */
function listeningAt(log): Promise<string> {
  const { promise, resolve, reject } = Promise.withResolvers<string>();
  const read = async () => {
    let text = "";
    for await (const chunk of log) {
      text = (text + Buffer.from(chunk).toString()).slice(-10_000);
      const address = /listening on (http:\S+)\s/.exec(text)?.[1];
      if (address !== undefined) {
        resolve(address);
      }
    }
    throw new Error(`llama-server ended:\n${text}`);
  };
  read().catch((error) => reject(error));
  return promise;
}
