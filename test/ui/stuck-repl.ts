// The REPL on a driver that never finishes closing.
import { runRepl } from "../../src/ui/repl/repl.ts";

const driver = {
  start: async () => {},
  idle() {},
  draft() {},
  onWakeUp() {},
  pendingWakeUps: () => 0,
  queued: () => [],
  takeQueued: () => [],
  status: () => ({ contextUsed: 0, contextWindow: 0, items: [] }),
  close: () => Bun.sleep(3_600_000),
};

await runRepl(async () => driver, { path: "prompts.jsonl", writable: false });
