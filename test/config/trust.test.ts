import { expect, test } from "bun:test";
import { existsSync } from "node:fs";
import { join } from "node:path";
import { workspace } from "../support/plank.ts";
import { scriptedServer } from "../support/scripted-server.ts";
import { startTerminal } from "../support/terminal.ts";

test.each([
  ["", false],
  ["y", true],
])("at the trust question, %p and Enter gives trust: %p", async (word, trusted) => {
  using server = scriptedServer([]);
  using space = workspace({ ".plank/settings.json": JSON.stringify({ provider: { baseUrl: server.url } }) });
  await using terminal = startTerminal(space, server.args);
  await terminal.see("Trust this file?");
  await terminal.answer(word);
  await terminal.ready();
  expect(existsSync(join(space.home, "trust.json"))).toBe(trusted);
});
