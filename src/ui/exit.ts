import { sanitize } from "../core/sanitize.ts";
import { stderr } from "./outlet.ts";

export function reportFatal(message: string): void {
  stderr.write(`plank: ${sanitize(message)}\n`);
}

/** Exiting at once would cut piped output short. */
export async function exitAfterOutput(status: number): Promise<never> {
  for (const stream of [process.stdout, process.stderr]) {
    await new Promise((resolve) => stream.on("error", resolve).write("", resolve));
  }
  process.exit(status);
}
