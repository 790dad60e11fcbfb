import type { FromEngine, ToEngine, ToWorker } from "./protocol.ts";

/**
 * The engine process. Native calls block their thread, so they run in a Worker, and this thread stays
 * free to raise a cancel flag in shared memory and to notice that its parent has gone.
 */
export function serveEngine(): void {
  const worker = new Worker("./engine/local/engine.worker.ts");
  const flags = new Map<number, Int32Array>();
  process.on("message", (message: ToEngine) => {
    if (message.operation === "cancel") {
      flags.get(message.id)?.fill(1);
      return;
    }
    const cancel = new Int32Array(new SharedArrayBuffer(4));
    flags.set(message.id, cancel);
    worker.postMessage({ command: message, client: message.client ?? 0, cancel } satisfies ToWorker);
  });
  worker.addEventListener("message", ({ data }) => {
    const message = data as FromEngine;
    if (message.type !== "event") {
      flags.delete(message.id);
    }
    process.send?.(message);
  });
  worker.addEventListener("error", ({ message }) => {
    console.error(message);
    die();
  });
  process.on("disconnect", die);
}

/** An ordinary exit would wait for a native call to return, and Metal asserts if it still holds buffers. */
function die(): void {
  process.kill(process.pid, "SIGKILL");
}
