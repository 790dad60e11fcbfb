import { existsSync } from "node:fs";
import { join } from "node:path";
import { eventually, runJson } from "../support/plank.ts";
import { call, scriptedServer } from "../support/scripted-server.ts";

export const bash = (command, more = {}) => call("bash", { command, ...more });

/** Plays one turn in which the model makes `replies`. A reply may be a function of the last result's text. */
export async function play(space, replies, { env, contextWindow, args = [] } = {}) {
  using server = scriptedServer(
    (body, index) => {
      const reply = replies[index] ?? "done";
      return typeof reply === "function" ? reply(body.messages.at(-1).content) : reply;
    },
    { contextWindow },
  );
  const run = await runJson(space, [...server.args, ...args], ["go"], { env });
  return { ...run, requests: server.requests, texts: run.results.map((result) => result.text) };
}

/** A result without its line of fields. */
export const bodyOf = (text) => text.slice(text.indexOf("\n") + 1);
export const outputFileOf = (text) => /output_file=(.*)/.exec(text)[1];

/** A command that waits until the test, or a later command, creates `name`. */
export const until = (name) => `until [ -e ${name} ]; do sleep 0.02; done`;
export const fileAppears = (space, name) => eventually(() => existsSync(join(space.cwd, name)));

export function isAlive(pid) {
  const state = Bun.spawnSync(["ps", "-o", "stat=", "-p", String(pid)])
    .stdout.toString()
    .trim();
  return state !== "" && !state.startsWith("Z");
}
