import { mkdirSync, mkdtempSync, readFileSync, realpathSync, rmSync, writeFileSync } from "node:fs";
import { existsSync, symlinkSync } from "node:fs";
import { tmpdir } from "node:os";
import { basename, dirname, join } from "node:path";
import { cacheRoot } from "../../native/toolchain/cache.ts";
import { listSockets } from "../../src/engine/local/server/address.ts";
import { readEvents } from "../../src/features/eval/outcome.ts";
import { unpackBundle } from "../../src/platform/assets.ts";

export { readEvents };

export const executable = join(import.meta.dir, "../../dist/plank");

const LANG = process.platform === "darwin" ? "en_US.UTF-8" : "C.UTF-8";

/**
 * The session note holds the date and a random folder, which would make a local model's reply differ each run.
 * A summary that is written ahead depends on how long a test pauses.
 */
export const STEADY_PROMPT = {
  PLANK_CONTEXT_SESSION_NOTE: "false",
  PLANK_AGENT_GUIDANCE: "off",
  PLANK_CONTEXT_WORK_AHEAD: "false",
};
/** For a test of what a user's prompt really costs. */
export const WITH_SESSION_NOTE = {
  env: { PLANK_CONTEXT_SESSION_NOTE: "true", PLANK_AGENT_GUIDANCE: "auto" },
};

/** A test's engine ends with its last plank, unless the test says otherwise. So the next run finds only what is on disk. */
export const COLD_ENGINE = { PLANK_ENGINE_KEEP_ALIVE_SEC: "0" };

/** Ends the engines of a home, if it has any, and waits until they have. */
export function stopEngines(home) {
  if (listSockets(home).length > 0) {
    Bun.spawnSync([executable, "engine", "stop"], { cwd: "/", env: { PLANK_HOME: home } });
  }
}

/** A scratch project and plank home, removed at the end of a `using` block. */
export function workspace(files = {}, folder = mkdtempSync(join(tmpdir(), "plank-test-"))) {
  const root = realpathSync(folder);
  const cwd = join(root, "project");
  const home = join(root, "home", ".plank");
  mkdirSync(cwd);
  mkdirSync(home, { recursive: true });
  const space = {
    root,
    cwd,
    home,
    env: { PATH: process.env.PATH, HOME: dirname(home), PLANK_HOME: home, LANG, ...COLD_ENGINE },
    write(path, content) {
      mkdirSync(dirname(join(cwd, path)), { recursive: true });
      writeFileSync(join(cwd, path), content);
    },
    read: (path) => readFileSync(join(cwd, path), "utf8"),
    settings: (values) => writeFileSync(join(home, "settings.json"), JSON.stringify(values)),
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

/** Unpacking the engine takes longer than most tests do. A home that has a `native` folder is left to unpack its own. */
export function lendEngine(space, args) {
  const native = join(space.home, "native");
  if (args.includes("-m") && !existsSync(native)) {
    const unpacked = unpackBundle(join(cacheRoot, "test-home"), "engine");
    mkdirSync(native, { recursive: true });
    symlinkSync(unpacked, join(native, basename(unpacked)));
  }
}

export function spawnPlank(space, args, { env = {}, stdin = "ignore" } = {}) {
  lendEngine(space, args);
  const steady = args.includes("-m") ? STEADY_PROMPT : {};
  const options = {
    cwd: space.cwd,
    env: { ...space.env, ...steady, ...env },
    stdin,
    stdout: "pipe",
    stderr: "pipe",
  };
  return Bun.spawn([space.executable ?? executable, ...args], options);
}

/** Runs the compiled executable to its end. `input` is piped to it. */
export async function runPlank(space, args, { env = {}, input } = {}) {
  const child = spawnPlank(space, args, { env, stdin: input === undefined ? "ignore" : Buffer.from(input) });
  const [stdout, stderr, status] = await Promise.all([
    child.stdout.text(),
    child.stderr.text(),
    child.exited,
  ]);
  return { stdout, stderr, status };
}

/** Sends each prompt through `--ui json`, and returns all that came back. */
export async function runJson(space, args, prompts, { env = {} } = {}) {
  const input = prompts.map((text) => `${JSON.stringify({ type: "prompt", text })}\n`).join("");
  const run = await runPlank(space, ["--ui", "json", ...args], { env, input });
  const lines = run.stdout.split("\n").filter(Boolean);
  return { ...run, ...summarise(lines.map((line) => JSON.parse(line))) };
}

export function summarise(events) {
  const ofType = (type) => events.filter((event) => event.type === type);
  const texts = (type) => ofType(type).map((event) => event.text);
  return {
    events,
    text: texts("text").join(""),
    thinking: texts("thinking").join(""),
    notices: texts("notice"),
    calls: ofType("tool_call"),
    results: ofType("tool_result"),
    usage: ofType("usage"),
    ends: ofType("end").map((event) => event.reason),
  };
}

/** A running `--ui json` that a test talks to step by step. An `await using` block ends it. */
export function startJson(space, args, { env = {} } = {}) {
  const child = spawnPlank(space, ["--ui", "json", ...args], { env, stdin: "pipe" });
  const stderr = child.stderr.text();
  const stream = readEvents(child.stdout);
  const session = {
    child,
    stderr,
    send(message) {
      child.stdin.write(`${JSON.stringify(message)}\n`);
      return child.stdin.flush();
    },
    /** The events up to and including the first that matches. */
    async until(matches) {
      const events = [];
      while (events.length === 0 || !matches(events.at(-1))) {
        const { value, done } = await stream.next();
        if (done) {
          throw new Error(`plank ended early: ${await stderr}\n${JSON.stringify(events)}`);
        }
        events.push(value);
      }
      return summarise(events);
    },
    untilEnd: () => session.until((event) => event.type === "end"),
    async ask(text) {
      await session.send({ type: "prompt", text });
      return session.untilEnd();
    },
    async finish() {
      await child.stdin.end();
      return child.exited;
    },
    async [Symbol.asyncDispose]() {
      child.kill("SIGKILL");
      await child.exited;
    },
  };
  return session;
}

/** Waits for a condition that something else will make true. The test's own timeout bounds it. */
export async function eventually(condition) {
  while (!(await condition())) {
    await Bun.sleep(10);
  }
}
