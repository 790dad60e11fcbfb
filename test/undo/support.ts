import { lstatSync, readFileSync, readdirSync, readlinkSync } from "node:fs";
import { join } from "node:path";
import { nobody } from "../../src/core/person.ts";
import { memoryConversation } from "../../src/session/memory.ts";
import { undoIn } from "../files/undo-host.ts";

const GIT_ENV = {
  GIT_CONFIG_GLOBAL: "/dev/null",
  GIT_AUTHOR_NAME: "test",
  GIT_AUTHOR_EMAIL: "test@example.com",
  GIT_COMMITTER_NAME: "test",
  GIT_COMMITTER_EMAIL: "test@example.com",
};

export const COMMIT_ALL = "git init -q --template= . && git add -A && git commit -qm first";

export function sh(space, command) {
  const env = { ...space.env, ...GIT_ENV };
  return Bun.spawnSync(["sh", "-c", command], { cwd: space.cwd, env }).stdout.toString();
}

/** Every name outside `.git`, with its kind, mode and bytes. */
export function treeOf(folder, prefix = "") {
  const entries = readdirSync(folder).flatMap((name) => {
    const path = join(folder, name);
    const stats = lstatSync(path);
    const mode = (stats.mode & 0o7777).toString(8);
    if (stats.isDirectory()) {
      const inside = () => Object.entries(treeOf(path, `${prefix}${name}/`));
      return name === ".git" ? [] : [[prefix + name, `folder ${mode}`], ...inside()];
    }
    const text = stats.isFile()
      ? `file ${mode} ${readFileSync(path, "latin1")}`
      : `link ${readlinkSync(path)}`;
    return [[prefix + name, text]];
  });
  return Object.fromEntries(entries);
}

/** The undo feature in this process, with real commands. */
export function agentIn(space, { settings = {}, ...more } = {}) {
  const said = [];
  const undo = undoIn(space, memoryConversation({}), {
    settings: { "undo.maxGb": 1, "undo.maxFiles": 100_000, ...settings },
    person: nobody,
    warn: (text) => said.push(text),
    emit: ({ text }) => text && said.push(text),
    ...more,
  });
  const run = (command) =>
    undo.watch(space.cwd, new AbortController().signal, async () => sh(space, command));
  const end = () => undo.observe({ type: "end" });
  return {
    undo,
    said,
    run,
    end,
    turn: (command) => run(command).then(end),
    /** Runs a slash command, and returns its answer or its error. */
    command(name, argument = "") {
      const answer = undo.commands.find((each) => each.name === name).run(argument);
      return answer.catch(({ message }) => message).finally(end);
    },
    [Symbol.asyncDispose]: () => undo.close(),
  };
}
