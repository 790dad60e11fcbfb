import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { startJson, workspace } from "../support/plank.ts";
import { call, scriptedServer } from "../support/scripted-server.ts";

export const PROGRAMS = join(import.meta.dir, "../../node_modules/.bin");

/** The scripted server, for `.x` files. */
export function fake(mode, more = {}) {
  const args = [join(import.meta.dir, "fake-server.ts"), mode];
  return { command: process.execPath, args, extensions: ["x"], ...more };
}

/** A running plank whose model makes whichever call the test asks for. */
export function editor(files, lsp, { args = [], env = {}, prepare = () => {} } = {}) {
  const space = workspace(files);
  space.settings({ lsp: { enabled: true, settleTimeoutMs: 30_000, ...lsp }, agent: { loopGuard: false } });
  prepare(space);
  const replies = [];
  const model = scriptedServer(() => replies.shift() ?? "Done.");
  const log = join(space.root, "log", "server.jsonl");
  Bun.spawnSync(["mkdir", join(space.root, "log")]);
  const plank = startJson(space, [...model.args, ...args], { env: { FAKE_LOG: log, ...env } });
  const begin = (name, given) => {
    replies.push(call(name, given));
    return plank.send({ type: "prompt", text: "Go." });
  };
  const use = async (name, given) => {
    await begin(name, given);
    return (await plank.untilEnd()).results[0].text;
  };
  return {
    space,
    plank,
    begin,
    use,
    check: (path = "a.x") => use("lsp_diagnostics", { path }),
    command: async (text) => JSON.stringify((await plank.ask(text)).events),
    /** What the scripted server has recorded under this key. */
    logged: (key) =>
      (existsSync(log) ? readFileSync(log, "utf8").split("\n").slice(0, -1) : [])
        .map((line) => JSON.parse(line))
        .flatMap((entry) => (key in entry ? [entry[key]] : [])),
    async [Symbol.asyncDispose]() {
      await plank[Symbol.asyncDispose]();
      model[Symbol.dispose]();
      space[Symbol.dispose]();
    },
  };
}

export function isRunning(pid) {
  const state = Bun.spawnSync(["ps", "-o", "stat=", "-p", String(pid)]).stdout.toString();
  return /^\s*[^Z\s]/.test(state);
}
