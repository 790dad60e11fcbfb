import { existsSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { runJson } from "../support/plank.ts";
import { scriptedServer } from "../support/scripted-server.ts";

/** Sends the prompts to a plank whose model plays `script`. */
export async function play(space, script, prompts = ["go"], args = []) {
  using server = scriptedServer(script);
  return { ...(await runJson(space, [...server.args, ...args], prompts)), requests: server.requests };
}

export const batch = (name, ...calls) => ({ calls: calls.map((args) => ({ name, arguments: args })) });
export const textOf = (request) => request.messages.map(({ content }) => content).join("\n");
export const textsOf = (results) => results.map(({ text }) => text);

export function savedPlans(space) {
  const folder = join(space.cwd, ".plank/plans");
  const names = existsSync(folder) ? readdirSync(folder).filter((name) => name.endsWith(".md")) : [];
  return names.map((name) => space.read(`.plank/plans/${name}`));
}
