import { workspace } from "../support/plank.ts";
import { call, scriptedServer } from "../support/scripted-server.ts";
import { startTerminal } from "../support/terminal.ts";
import { peakMemory } from "./support/measure.ts";

const floods = {
  "short lines": "yes | head -c 1000000000",
  "log lines": "yes 'src/compiler/parser.ts:120:7 compiled module 42 of 9000 in 13 ms' | head -c 1000000000",
  "distinct lines": "seq 1000000000 | head -c 1000000000",
  "coloured lines": `yes "$(printf '\\033[32mok\\033[0m 10%%\\r100%%\\r')" | head -c 1000000000`,
  "passing tests": `yes "$(seq -f 'ok %g test/parser.js:120:7 reads a number' 1000)" | head -c 1000000000`,
  "one line": "head -c 1000000000 /dev/zero | tr '\\0' x",
  "binary data": "head -c 1000000000 /dev/urandom",
};

/** The peak memory that 1 GB of a command's output adds to a REPL whose command prints one line. The tail is showing. */
export default async function outputFlood() {
  const quiet = await peakMegabytes("echo hi");
  const measurements = [];
  for (const [kind, command] of Object.entries(floods)) {
    const value = (await peakMegabytes(command)) - quiet;
    measurements.push({ name: `memory added by 1 GB of output, ${kind}`, value, unit: "MB", atMost: 30 });
  }
  return measurements;
}

async function peakMegabytes(command) {
  using space = workspace();
  // It waits at the end, so that even the quickest is seen with its tail while it runs.
  const held = `${command}; until [ -e seen ]; do sleep 0.1; done`;
  using server = scriptedServer([
    call("bash", { command: `set -e; ${held}`, refresh_sec: 600 }),
    "All over.",
  ]);
  await using terminal = startTerminal(space, server.args);
  await terminal.send("go");
  await terminal.see(/○ bash.*\n {2}│ /);
  space.write("seen", "");
  const screen = await terminal.see("All over.");
  if (!screen.includes("✓ bash")) {
    throw new Error(`${command} failed:\n${screen}`);
  }
  return peakMemory(terminal.child.pid) / 1e6;
}
