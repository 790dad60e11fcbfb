import { spawn } from "bun";

/** Runs `bun test` with this script's arguments, and ends its output with one plain line of totals. */

const TAIL_LENGTH = 4096;
/** A process that a test left behind can hold the pipe open for ever. */
const DRAIN_MILLISECONDS = 2000;

const run = spawn([process.execPath, "test", ...process.argv.slice(2)], {
  env: process.env,
  stdout: "inherit",
  stderr: "pipe",
});
let tail = "";

async function relay(): Promise<void> {
  for await (const chunk of run.stderr.pipeThrough(new TextDecoderStream())) {
    await Bun.stderr.write(chunk);
    tail = (tail + chunk).slice(-TAIL_LENGTH);
  }
}

function total(label: string): number {
  const lines = Bun.stripANSI(tail).matchAll(new RegExp(`^ *(\\d+) ${label}$`, "gm"));
  return Number([...lines].at(-1)?.[1] ?? 0);
}

await Promise.race([relay(), run.exited.then(() => Bun.sleep(DRAIN_MILLISECONDS))]);
const status = await run.exited;
// A run that crashed, or threw between tests, counts no failed test but must not read as clean.
const failed = Math.max(total("fail"), status === 0 ? 0 : 1);
const skipped = total("skip") + total("todo");
await Bun.stdout.write(
  `${total("pass")} passed, ${failed} failed${skipped > 0 ? `, ${skipped} skipped` : ""}\n`,
);
process.exit(status);
