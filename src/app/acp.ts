import manifest from "../../package.json" with { type: "json" };
import type { CommandLine } from "../config/configured.ts";
import { UsageError } from "../core/failure.ts";
import { serveAcp } from "../ui/acp/serve.ts";
import { connector } from "./connect.ts";

/** The editor decides these. */
const REFUSED_FLAGS = ["prompt", "ui", "stdin", "continue", "resume"];

export async function runAcpCommand(commandLine: CommandLine): Promise<number> {
  const refused = REFUSED_FLAGS.find((name) => commandLine.has(name));
  if (refused !== undefined) {
    throw new UsageError(
      `plank acp does not take --${refused}: the editor sends prompts and picks sessions.`,
    );
  }
  if (commandLine.words.length > 1) {
    throw new UsageError("plank acp takes no arguments.");
  }
  return serveAcp({
    version: manifest.version,
    connector: (storedId) =>
      connector({
        ...commandLine,
        value: (name) => (name === "resume" ? storedId : commandLine.value(name)),
      }),
  });
}
