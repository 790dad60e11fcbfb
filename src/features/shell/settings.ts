import { flag, integer, liveSetting, onlyLower, onlyOff, setting } from "../../config/setting.ts";

export const shellSettings = {
  "tools.bashNotify": setting(flag, false, "Start a turn when a background job finishes."),
  "tools.bashTimeoutSec": liveSetting(
    integer(1, 604_800),
    3600,
    "Seconds after which a command is stopped, unless it sets `timeout_sec` or `background`.",
  ),
  "tools.maxJobs": liveSetting(integer(1, 1024), 64, "The most jobs that run at once.", onlyLower),
  "tools.jobOutputBytes": liveSetting(
    integer(1024, 1_000_000_000),
    4_000_000,
    "How much of a job's output its file keeps, besides the end.",
    onlyLower,
  ),
  "tools.runPython": setting(flag, true, "Offer the `run_python` tool.", onlyOff),
};
