import { resultTokenLimit } from "../../agent/cap.ts";
import type { Feature } from "../../agent/feature.ts";
import type { Host } from "../../agent/host.ts";
import { MAIN_LANE } from "../../core/engine.ts";
import { bashStatusTool } from "./bash-status.ts";
import { bashStopTool } from "./bash-stop.ts";
import { bashTool } from "./bash.ts";
import { gpuYieldFeature } from "./gpu-yield/gpu-yield.ts";
import { GpuLender } from "./gpu-yield/lender.ts";
import { jobsFeature } from "./job-notices.ts";
import type { RunControl } from "./jobs/run-control.ts";
import { JobTable } from "./jobs/table.ts";
import { runPythonTool } from "./run-python.ts";
import { type TypedCommandParts, runTyped } from "./typed-commands.ts";

export interface Shell {
  features: Feature[];
  jobs: JobTable;
  /** Runs input that starts with `!`. */
  runTyped(text: string, signal: AbortSignal): Promise<void>;
}

export function wireShell(host: Host): Shell {
  const { settings, engines, sandbox, emit } = host;
  const notifies = () => settings["tools.bashNotify"];
  const resultTokens = () => resultTokenLimit(engines.info?.contextWindow ?? Infinity);
  const jobs = new JobTable({
    home: host.home,
    limits: () => ({ jobs: settings["tools.maxJobs"], outputBytes: settings["tools.jobOutputBytes"] }),
    onEnd(job) {
      if (job.awaited && job.lane === MAIN_LANE && notifies()) {
        host.wake();
      }
    },
  });
  const lender = new GpuLender({
    release: () => engines.engine.release && (() => engines.vacate()),
    reload: (signal) => engines.reoccupy(signal),
    emit,
  });

  const shell = { jobs, sandbox, defaultTimeoutSeconds: () => settings["tools.bashTimeoutSec"] };
  const python = settings["tools.runPython"];
  const bash = (control?: RunControl) => bashTool(shell, { local: lender.hasModel, python, control });
  const features: Feature[] = [
    {
      tools: [bash(), bashStatusTool(shell), bashStopTool(shell), ...(python ? [runPythonTool(shell)] : [])],
    },
    // It closes before the jobs do, or stopping a command that has the GPU would reload the model.
    gpuYieldFeature(lender, bash),
    jobsFeature({
      jobs,
      notifies,
      resultTokens,
      explainDenial: (output, cwd) => sandbox.explainDenial(output, cwd),
    }),
  ];
  const typed = (): TypedCommandParts => ({
    jobs,
    cwd: host.folder(),
    emit,
    conversation: () => host.conversation(),
    resultTokens,
    sharingGpu: (run, signal) => lender.runTyped(run, signal),
  });
  return { features, jobs, runTyped: (text, signal) => runTyped(typed(), text, signal) };
}
