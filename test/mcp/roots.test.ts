import { expect, test } from "bun:test";
import { pathToFileURL } from "node:url";
import { call } from "../support/scripted-server.ts";
import { enter, leave, repository } from "../worktrees/support.ts";
import { configure, everything, play } from "./support.ts";

const server = (...args) => ({ command: process.execPath, args: [everything, "stdio", ...args] });
const rootOf = (text) => /URI: (\S+)/.exec(text)?.[1];

test("a server's root follows the model into a worktree and back, unless it was given another folder", async () => {
  using space = repository({ "notes/a": "" });
  configure(space, { here: server("."), notes: server("notes") });
  const roots = call("mcp__here__get-roots-list");
  const calls = [roots, enter(), roots, leave("keep"), roots, call("mcp__notes__get-roots-list")];
  const { said } = await play(space, calls);
  const expected = [space.cwd, space.tree, space.cwd].map((folder) => pathToFileURL(folder).href);
  expect([said[0], said[2], said[4]].map(rootOf)).toEqual(expected);
  // The reference server has this tool only for a client that offers roots.
  expect(said[5]).toContain('there is no tool named "mcp__notes__get-roots-list"');
});
