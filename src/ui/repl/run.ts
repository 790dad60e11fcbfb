import type { Connect } from "../../core/driver.ts";
import { EXIT } from "../../core/failure.ts";
import { Shutdown } from "../shutdown.ts";
import { History, type HistoryFile } from "./input/history.ts";
import { LiveSurface } from "./live-surface.ts";
import { PlainSurface } from "./plain-surface.ts";
import { Repl } from "./repl.ts";

/** Talks with a person until they leave. Returns the exit status. */
export async function runRepl(connect: Connect, historyFile: HistoryFile): Promise<number> {
  const live = process.stdin.isTTY && process.stdout.isTTY && process.env.TERM !== "dumb";
  const shutdown = new Shutdown(["SIGHUP", "SIGTERM"]);
  const history = new History(historyFile, (text) => repl.transcript.notice(text, "warning"));
  const repl: Repl = new Repl(shutdown, (controls) =>
    live ? new LiveSurface(controls, history) : new PlainSurface(controls),
  );
  // Ctrl-C is a signal whenever the terminal is not raw.
  process.on("SIGINT", () => repl.insist() || repl.leave(EXIT.interrupted));
  repl.transcript.notice("plank · /help for commands · @file attaches · Ctrl-D quits");
  return shutdown.finish(await repl.run(connect), undefined);
}
