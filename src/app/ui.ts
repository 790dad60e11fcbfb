import { join } from "node:path";
import type { CommandLine } from "../config/configured.ts";
import { UsageError } from "../core/failure.ts";
import { openHome } from "../platform/paths.ts";
import { runHeadless } from "../ui/headless/run.ts";
import { withFlag } from "./command-line.ts";
import { connector } from "./connect.ts";

export async function runUi(commandLine: CommandLine): Promise<number> {
  const ui = commandLine.value("ui");
  if (ui !== undefined && ui !== "repl" && ui !== "console" && ui !== "json") {
    throw new UsageError(`--ui is "${ui}", expected repl, console or json.`);
  }
  const { firstPrompt } = commandLine;
  const isAtTerminal = ui === undefined && !commandLine.has("stdin") && process.stdin.isTTY;
  if (!commandLine.has("prompt") && (ui === "repl" || isAtTerminal)) {
    const { runRepl } = await import("../ui/repl/repl.ts");
    const history = { path: join(openHome(), "prompts.jsonl"), writable: !commandLine.has("no-session") };
    return runRepl(connector(commandLine), history, firstPrompt);
  }
  // With nobody to carry the conversation on, the first prompt is the only one.
  const connect = connector(
    firstPrompt === undefined ? commandLine : withFlag(commandLine, "prompt", firstPrompt),
  );
  const prompt = firstPrompt ?? commandLine.value("prompt");
  if (prompt === undefined && (ui === "console" || ui === "json")) {
    return runHeadless(connect, ui);
  }
  const oneTurn = { prompt, waitForStdin: commandLine.has("stdin") };
  return runHeadless(connect, ui === "json" ? "json" : "console", oneTurn);
}
