import { mkdirSync, mkdtempSync, readFileSync, realpathSync, rmSync, writeFileSync } from "node:fs";
import { homedir } from "node:os";
import { dirname, join } from "node:path";
import { runJson, stopEngines } from "../support/plank.ts";
import { call, scriptedServer } from "../support/scripted-server.ts";

export const isRoot = process.getuid() === 0;

/**
 * A project, a home and a folder `outside`, none under a temp folder, since those are writable roots.
 * Root's own home would be closed to the ordinary user that some tests become.
 */
export function guardedSpace(files = {}) {
  const root = realpathSync(mkdtempSync(join(isRoot ? "/var" : homedir(), "plank-test-")));
  const [cwd, outside, home] = ["project", "outside", "home/.plank"].map((name) => join(root, name));
  for (const folder of [cwd, outside, home]) {
    mkdirSync(folder, { recursive: true });
  }
  const identity = { GIT_AUTHOR_NAME: "t", GIT_COMMITTER_NAME: "t", EMAIL: "t@example.com" };
  const space = {
    root,
    cwd,
    outside,
    home,
    env: { PATH: process.env.PATH, HOME: dirname(home), PLANK_HOME: home, LANG: "C.UTF-8", ...identity },
    write(path, content) {
      mkdirSync(dirname(join(cwd, path)), { recursive: true });
      writeFileSync(join(cwd, path), typeof content === "string" ? content : JSON.stringify(content));
    },
    read: (path) => readFileSync(join(cwd, path), "utf8"),
    settings: (values) => space.write("../home/.plank/settings.json", values),
    sandbox: (values) => space.write("../home/.plank/sandbox.json", values),
    /** Prepares something, outside plank. */
    shell(line) {
      const { success, stdout, stderr } = Bun.spawnSync(["sh", "-ec", line], { cwd, env: space.env });
      if (!success) {
        throw new Error(`${line}: ${stderr.toString()}`);
      }
      return stdout.toString();
    },
    [Symbol.dispose]() {
      stopEngines(home);
      rmSync(root, { recursive: true, force: true });
    },
  };
  for (const [path, content] of Object.entries(files)) {
    space.write(path, content);
  }
  return space;
}

export const bash = (command) => call("bash", { command, refresh_sec: 100 });
export const write = (path, content = "x") => call("write", { path, content });

/** A model that makes one of these calls in each turn, so that no guard against repeated failures steps in. */
export function callingServer(calls) {
  return scriptedServer(calls.flatMap((reply) => [reply, "done"]));
}

/** Each step is a call for the model to make, or a slash command. */
export async function play(space, steps, { args = [], env = {} } = {}) {
  using server = callingServer(steps.filter((step) => typeof step !== "string"));
  const prompts = steps.map((step) => (typeof step === "string" ? step : "go"));
  const run = await runJson(space, [...server.args, ...args], prompts, { env });
  return { ...run, texts: run.results.map(({ text }) => text), oks: run.results.map(({ ok }) => ok) };
}
