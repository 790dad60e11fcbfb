// Subcommands that need settings and the gate but no agent, so they run when the model is missing or broken.
import { type CommandLine, type Configured, configure } from "../config/configured.ts";
import type { Emit } from "../core/events.ts";
import { EXIT, UsageError } from "../core/failure.ts";
import { nobody } from "../core/person.ts";
import { sanitize } from "../core/sanitize.ts";
import type { Outcome } from "../features/code-search/index/command.ts";
import { ProjectIndex } from "../features/code-search/index/project-index.ts";
import { findProjectRoot, openHome, realPath } from "../platform/paths.ts";
import { loadOuterFolders } from "../platform/worktree-folders.ts";
import { describeRules } from "../safety/command.ts";
import { Safety } from "../safety/safety.ts";
import { distrustWritableFolders } from "../safety/sandbox/command-sandbox.ts";
import { Ticker } from "../ui/headless/ticker.ts";
import { stderr, stdout } from "../ui/outlet.ts";
import { Shutdown } from "../ui/shutdown.ts";
import "./assemble.ts";
// Permission rules are checked against the names of all tools, which each feature declares as it loads.

type Work = (configured: Configured, safety: Safety, signal: AbortSignal) => Promise<Outcome | void>;

export function runIndexCommand(commandLine: CommandLine): Promise<number> {
  return runStandalone(commandLine, "all", async (configured, safety, signal) => {
    const { runIndex } = await import("../features/code-search/index/command.ts");
    const index = new ProjectIndex(configured, (path) => safety.mayRead(path));
    const argument = commandLine.words.slice(1).join(" ");
    return runIndex(index, configured.cwd, argument, signal).finally(() => index.close());
  });
}

export async function runDoctorCommand(commandLine: CommandLine): Promise<number> {
  if (commandLine.words.length > 1) {
    throw new UsageError("plank doctor takes no arguments.");
  }
  const { runDoctor } = await import("../features/doctor/doctor.ts");
  // Its report lists the settings in effect, so the notices of them would say it twice.
  return runStandalone(commandLine, "warnings", (configured, safety, signal) =>
    runDoctor(configured, describeRules(safety), signal),
  );
}

export async function runEvalCommand(commandLine: CommandLine): Promise<number> {
  const { runEval } = await import("../features/eval/command.ts");
  return runStandalone(commandLine, "all", (configured, _, signal) => runEval(configured, signal));
}

async function runStandalone(
  commandLine: CommandLine,
  notices: "all" | "warnings",
  work: Work,
): Promise<number> {
  const shutdown = new Shutdown();
  const ticker = new Ticker();
  const emit: Emit = (event) => {
    ticker.observe(event);
    if (event.type === "output") {
      ticker.clear();
      stdout.write(sanitize(event.text));
    } else if (event.type === "notice" && (notices === "all" || event.level !== undefined)) {
      ticker.clear();
      stderr.write(`${sanitize(event.text)}\n`);
    }
  };
  const cwd = realPath(process.cwd(), ".");
  const place = { commandLine, home: openHome(), cwd, projectRoot: findProjectRoot(cwd), emit };
  loadOuterFolders(place.home);
  distrustWritableFolders({ ...place, person: nobody });
  const configured = await configure({ ...place, person: nobody });
  const safety = new Safety(configured);
  try {
    const outcome = await work(configured, safety, shutdown.signal).finally(() => ticker.clear());
    if (outcome) {
      const isJson = commandLine.value("ui") === "json";
      stdout.write(`${isJson ? JSON.stringify(outcome.data) : sanitize(outcome.text)}\n`);
    }
    const isOk = outcome ? outcome.ok : !shutdown.signal.aborted;
    return shutdown.finish(isOk ? EXIT.done : EXIT.failed, undefined);
  } catch (error) {
    if (!shutdown.signal.aborted) {
      throw error;
    }
    return shutdown.finish(EXIT.failed, undefined);
  }
}
