import { mkdirSync, mkdtempSync, realpathSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { workspace } from "../support/plank.ts";

/** plank cuts text by its size, and the text holds paths, so every root has this many bytes. */
const ROOT_BYTES = 80;
const RANDOM_BYTES = 6;

/** plank adapts to the programs that it finds, so it finds the same few everywhere. */
const PROGRAMS = "bash sh env cat chmod git grep mkdir mv ps rm sed sleep sort tr wc".split(" ");

const GIT = {
  GIT_CONFIG_NOSYSTEM: "1",
  GIT_AUTHOR_NAME: "test",
  GIT_COMMITTER_NAME: "test",
  EMAIL: "test@example.com",
  GIT_AUTHOR_DATE: "2020-01-01T00:00:00Z",
  GIT_COMMITTER_DATE: "2020-01-01T00:00:00Z",
};

/** Deadlines that a loaded machine would otherwise miss, and a date that cannot change within a scenario. */
function patience() {
  const hoursPastNoon = new Date().getUTCHours() - 12;
  return {
    TZ: `Etc/GMT${hoursPastNoon < 0 ? "" : "+"}${hoursPastNoon}`,
    PLANK_CONTEXT_GIT_STATUS_MS: "60000",
    PLANK_MEMORY_MIN_TURN_SECONDS: "86400",
    PLANK_MCP_SEARCH_WAIT_SEC: "100",
    PLANK_MCP_START_TIMEOUT_SEC: "100",
    PLANK_LSP_SETTLE_TIMEOUT_MS: "60000",
    PLANK_WEB_TIMEOUT_SEC: "100",
  };
}

let python;

/** A workspace in which plank behaves alike on any machine. */
export function steadyWorkspace(files) {
  // The undo history holds the modes of files.
  process.umask(0o022);
  // Not $TMPDIR: which temp folder holds the home changes the sandbox's roots.
  const opening = `${realpathSync("/tmp")}/plank-golden-`.padEnd(ROOT_BYTES - RANDOM_BYTES, "x");
  const space = workspace(files, mkdtempSync(opening));
  const bin = join(space.root, "bin");
  mkdirSync(bin);
  for (const name of PROGRAMS) {
    symlinkSync(Bun.which(name), join(bin, name));
  }
  // The one on the PATH may be a version manager's script.
  python ??= Bun.spawnSync(["python3", "-c", "import sys; print(sys.executable)"]).stdout.toString().trim();
  symlinkSync(python, join(bin, "python3"));
  Object.assign(space.env, GIT, patience(), {
    PATH: bin,
    TMPDIR: space.root,
    HOOK_INPUTS: join(space.root, "hook-inputs"),
  });
  return space;
}
