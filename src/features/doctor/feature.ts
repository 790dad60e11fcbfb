import type { Feature } from "../../agent/feature.ts";
import type { Host } from "../../agent/host.ts";
import { wireSafety } from "../../agent/safety.ts";
import { configure } from "../../config/configured.ts";
import type { CommandLine, Configured } from "../../config/configured.ts";
import type { Emit } from "../../core/events.ts";
import { EXIT, UsageError } from "../../core/failure.ts";
import { nobody } from "../../core/person.ts";
import { sanitize } from "../../core/sanitize.ts";
import { findProjectRoot, openHome } from "../../platform/home.ts";
import { realPath } from "../../platform/paths.ts";
import { stderr, stdout } from "../../ui/outlet.ts";
import { Shutdown } from "../../ui/shutdown.ts";

export function wireDoctor(host: Host, describeRules: () => string): Feature[] {
  const run = async (argument: string, signal: AbortSignal) => {
    if (argument !== "") {
      throw new UsageError("/doctor takes no arguments.");
    }
    await runDoctor(host, describeRules, signal);
    return undefined;
  };
  return [{ commands: [{ name: "doctor", summary: "Show the rules in force, and test this machine", run }] }];
}

/** It builds no agent, so that it still runs when the model or the provider is what is wrong. */
export async function runDoctorCommand(commandLine: CommandLine): Promise<number> {
  if (commandLine.words.length > 1) {
    throw new UsageError("plank doctor takes no arguments.");
  }
  const shutdown = new Shutdown();
  const emit: Emit = (event) => {
    if (event.type === "output") {
      stdout.write(sanitize(event.text));
    } else if (event.type === "notice" && event.level !== undefined) {
      stderr.write(`${sanitize(event.text)}\n`);
    }
  };
  const cwd = realPath(process.cwd(), ".");
  const place = { commandLine, home: openHome(), cwd, projectRoot: findProjectRoot(cwd), emit };
  const configured = await configure({ ...place, person: nobody });
  const safety = await wireSafety(configured);
  try {
    await runDoctor(configured, () => safety.describeRules(), shutdown.signal);
  } catch (error) {
    if (!shutdown.signal.aborted) {
      throw error;
    }
  }
  return shutdown.finish(shutdown.signal.aborted ? EXIT.failed : EXIT.done, undefined);
}

async function runDoctor(configured: Configured, describeRules: () => string, signal: AbortSignal) {
  const { examine } = await import("./doctor.ts");
  const { doctorParts } = await import("./doctor.ts");
  await examine({ ...doctorParts(configured), describeRules }, signal);
}
