import { join } from "node:path";
import { expect, test } from "bun:test";
import { readSettingsFile } from "../../src/config/layers.ts";
import { workspace } from "../support/plank.ts";

test.each([
  [{ comand: "zls" }, "zls.comand"],
  [{ command: "" }, "zls.command"],
  [{ args: "--stdio" }, "zls.args"],
  [true, "zls"],
])("a mistake in lsp.servers is placed, and the rest is not shown: %j", (zls, place) => {
  using space = workspace();
  space.settings({ lsp: { servers: { other: { env: { TOKEN: "hunter2" } }, zls } } });
  const { warnings } = readSettingsFile(join(space.home, "settings.json"), space.cwd);
  expect(warnings).toEqual([expect.stringContaining(`lsp.servers is wrong at ${place}, expected`)]);
  expect(warnings[0]).not.toContain("hunter2");
});
