import { startJson, workspace } from "../support/plank.ts";
import { scriptedServer } from "../support/scripted-server.ts";

/** The compiled executable in a scratch project, with a model that makes the calls that a test gives it. */
export function fileSession(files = {}, { args = [], settings, contextWindow, env } = {}) {
  const space = workspace(files);
  // After a slow turn, a memory pass would take the next reply in the script.
  space.env.PLANK_MEMORY_AUTO_EXTRACT = "false";
  const replies = [];
  const server = scriptedServer(
    () => {
      // A function in the script stands for something that happens while the model writes.
      while (typeof replies[0] === "function") {
        replies.shift()();
      }
      return replies.shift() ?? "Done.";
    },
    { contextWindow },
  );
  if (settings) {
    space.settings(settings);
  }
  let plank = startJson(space, [...server.args, ...args], { env });
  const session = {
    space,
    server,
    /** Runs one turn in which the model sends `script`, and returns the results. */
    async turn(...script) {
      replies.push(...script);
      return (await plank.ask("Go on.")).results;
    },
    async use(name, input = {}) {
      return (await session.turn({ calls: [{ name, arguments: input }] }))[0];
    },
    /** Runs a slash command, and returns all that it printed. */
    async command(text) {
      const { events } = await plank.ask(text);
      return events.map((event) => event.text ?? "").join("");
    },
    finish: () => plank.finish(),
    async restart(...more) {
      await plank.finish();
      plank = startJson(space, [...server.args, ...args, ...more], { env });
    },
    async [Symbol.asyncDispose]() {
      await plank[Symbol.asyncDispose]();
      server[Symbol.dispose]();
      space[Symbol.dispose]();
    },
  };
  return session;
}
