import { resultTokenLimit } from "../../agent/cap.ts";
import { MAIN_LANE } from "../../core/engine.ts";
import type { Feature } from "../../core/feature.ts";
import { gpuYieldFeature } from "../../features/gpu-yield/gpu-yield.ts";
import { GpuLender } from "../../features/gpu-yield/lender.ts";
import { jobsFeature } from "../../features/jobs/jobs.ts";
import { typedCommandsFeature } from "../../features/typed-commands/typed-commands.ts";
import type { RunControl } from "../../os/jobs/run-control.ts";
import { JobTable } from "../../os/jobs/table.ts";
import { bashStatusTool } from "../../tools/shell/bash-status.ts";
import { bashStopTool } from "../../tools/shell/bash-stop.ts";
import { bashTool } from "../../tools/shell/bash.ts";
import { runPythonTool } from "../../tools/shell/run-python.ts";
import type { Host } from "../host.ts";

export function wireShell(host: Host): Feature[] {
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
  host.jobTables.push(jobs);
  const lender = new GpuLender({
    release: () => engines.engine.release && (() => engines.vacate()),
    reload: (signal) => engines.reoccupy(signal),
    emit,
  });

  const shell = { jobs, sandbox, defaultTimeoutSeconds: () => settings["tools.bashTimeoutSec"] };
  const python = settings["tools.runPython"];
  const bash = (control?: RunControl) => bashTool(shell, { local: lender.hasModel, python, control });
  return [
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
    typedCommandsFeature({
      jobs,
      get cwd() {
        return host.folder();
      },
      emit,
      conversation: () => host.conversation(),
      resultTokens,
      sharingGpu: (run, signal) => lender.runTyped(run, signal),
    }),
  ];
}
