import type { Feature } from "../../core/feature.ts";
import { JobTable } from "../../os/jobs/table.ts";
import { bashTool } from "../../tools/shell/bash.ts";
import type { Host } from "../host.ts";

export function wireShell(host: Host): Feature[] {
  const { settings } = host;
  const jobs = new JobTable({
    home: host.home,
    limits: () => ({ jobs: settings["tools.maxJobs"], outputBytes: settings["tools.jobOutputBytes"] }),
    onEnd: () => host.wake(),
  });
  const shell = {
    jobs,
    sandbox: host.sandbox,
    defaultTimeoutSeconds: () => settings["tools.bashTimeoutSec"],
  };
  return [{ tools: [bashTool(shell, { local: false, python: false })], close: () => jobs.close() }];
}
