import type { CommandLine } from "../../config/configured.ts";
import { EXIT, Failure, UsageError } from "../../core/failure.ts";
import { flatLine, plural } from "../../core/text.ts";
import { listSockets } from "../../engine/local/server/address.ts";
import type { EngineStatus } from "../../engine/local/server/messages.ts";
import { visit } from "../../engine/local/server/neighbours.ts";
import { openHome } from "../../platform/paths.ts";

/** `plank engine`. It reads no settings, so it works when they are broken. */
export async function runEngineCommand(commandLine: CommandLine): Promise<number> {
  const action = commandLine.words.slice(1).join(" ") || "status";
  if (action !== "status" && action !== "stop") {
    throw new UsageError(`"${action}" is not something that plank engine does. Use status or stop.`);
  }
  const home = openHome();
  const results = await Promise.allSettled(listSockets(home).map((name) => attend(home, name, action)));
  const engines = results.flatMap((result) => (result.status === "fulfilled" && result.value) || []);
  const failure = results.find((result) => result.status === "rejected");
  const lines = engines.map(action === "stop" ? (engine) => `Stopped ${nameOf(engine)}.` : describe);
  if (commandLine.value("ui") === "json") {
    console.log(JSON.stringify({ engines: engines.map(asJson) }));
  } else if (lines.length > 0 || failure === undefined) {
    console.log(lines.join("\n") || "No engine is running.");
  }
  if (failure !== undefined) {
    const reason: unknown = failure.reason;
    throw reason instanceof Failure
      ? reason
      : new Failure("An engine's server does not answer. Is it suspended?");
  }
  return EXIT.done;
}

async function attend(
  home: string,
  name: string,
  action: "status" | "stop",
): Promise<EngineStatus | undefined> {
  const engine = await visit(home, name);
  await (action === "stop" ? engine?.askToEnd("now") : engine?.stop());
  return engine?.status;
}

function nameOf({ model = "an engine with no model yet", pid, enginePid = pid }: EngineStatus): string {
  return `${flatLine(model)} (PID ${enginePid})`;
}

function describe(engine: EngineStatus): string {
  const { window, users, requests, secondsLeft, ending } = engine;
  const size = window === undefined ? "loading" : `${window.toLocaleString("en-US")}-token window`;
  const use =
    users.length > 0
      ? `used by ${users.map((pid) => `PID ${pid}`).join(", ")}, ${plural(requests, "request")} under way`
      : `idle, ends in ${secondsLeft} s`;
  return `${nameOf(engine)}: ${size}; ${ending ? "ending" : use}`;
}

function asJson({ pid, enginePid, model, window, users, requests, secondsLeft, ending }: EngineStatus) {
  return {
    model,
    window,
    pid: enginePid,
    server_pid: pid,
    users,
    requests,
    seconds_left: secondsLeft,
    ending,
  };
}
