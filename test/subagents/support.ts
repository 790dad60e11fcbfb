import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { runJson, workspace } from "../support/plank.ts";
import { scriptedServer } from "../support/scripted-server.ts";

export const textOf = ({ messages }) => messages.map(({ content }) => content ?? "").join("\n");
export const lastOf = ({ messages }) => messages.at(-1).content;
export const never = () => new Promise(() => {});

/**
 * A project, and a server that plays a script for each agent. The key `main` is the main agent's, and any
 * other is a word in a subagent's task. A reply may be a function of the request.
 */
export function team(scripts, { files, settings, definitions = {}, contextWindow } = {}) {
  const space = workspace(files);
  const seen = Object.fromEntries(Object.keys(scripts).map((key) => [key, []]));
  const server = scriptedServer(
    (body, _index, request) => {
      const opening = body.messages.find(({ role }) => role === "user").content;
      const isSubagent = textOf(body).includes("You are now a subagent");
      const key = isSubagent
        ? Object.keys(scripts).find((word) => word !== "main" && opening.includes(word))
        : "main";
      const index = seen[key].push(body) - 1;
      const reply = Array.isArray(scripts[key]) ? (scripts[key][index] ?? "Done.") : scripts[key];
      return typeof reply === "function" ? reply(body, request) : reply;
    },
    { contextWindow },
  );
  space.settings(settings ?? {});
  mkdirSync(join(space.home, "agents"));
  for (const [name, text] of Object.entries(definitions)) {
    writeFileSync(join(space.home, "agents", `${name}.md`), text);
  }
  return {
    space,
    server,
    seen,
    run: (prompts = ["Go."], args = []) => runJson(space, [...server.args, ...args], prompts),
    [Symbol.dispose]() {
      server[Symbol.dispose]();
      space[Symbol.dispose]();
    },
  };
}

/** A reply that is held back until the test, or another reply, lets it go. */
export function held(reply) {
  const asked = Promise.withResolvers();
  const released = Promise.withResolvers();
  return {
    asked: asked.promise,
    release: released.resolve,
    reply: () => {
      asked.resolve();
      return released.promise.then(() => reply);
    },
  };
}
