import type { Feature } from "../../agent/feature.ts";
import type { Host } from "../../agent/host.ts";
import { UsageError } from "../../core/failure.ts";
import { describeRules } from "../../safety/command.ts";
import type { Safety } from "../../safety/safety.ts";

export function doctorFeature(host: Host, safety: Safety): Feature {
  const run = async (argument: string, signal: AbortSignal) => {
    if (argument !== "") {
      throw new UsageError("/doctor takes no arguments.");
    }
    const { runDoctor } = await import("./doctor.ts");
    await runDoctor(host, describeRules(safety), signal, () => host.engines.release());
    return undefined;
  };
  return { commands: [{ name: "doctor", summary: "Show the rules in force, and test this machine", run }] };
}
