import { join } from "node:path";
import type { CommandLine } from "../config/configured.ts";
import { UsageError } from "../core/failure.ts";
import { openHome } from "../platform/paths.ts";
import { runHeadless } from "../ui/headless/run.ts";
import { connector } from "./connect.ts";

export async function runUi(commandLine: CommandLine): Promise<number> {
  const ui = commandLine.value("ui");
  if (ui !== undefined && ui !== "repl" && ui !== "console" && ui !== "json") {
    throw new UsageError(`--ui is "${ui}", expected repl, console or json.`);
  }
  const connect = connector(commandLine);
  const prompt = commandLine.value("prompt");
  if (prompt === undefined && (ui === "console" || ui === "json")) {
    return runHeadless(connect, ui);
  }
  if (prompt === undefined && (ui === "repl" || (!commandLine.has("stdin") && process.stdin.isTTY))) {
    const { runRepl } = await import("../ui/repl/repl.ts");
    return runRepl(connect, {
      path: join(openHome(), "prompts.jsonl"),
      writable: !commandLine.has("no-session"),
    });
  }
  const oneTurn = { prompt, waitForStdin: commandLine.has("stdin") };
  return runHeadless(connect, ui === "json" ? "json" : "console", oneTurn);
}
