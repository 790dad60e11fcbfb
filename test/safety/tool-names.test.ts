import { expect, test } from "bun:test";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { runPlank, workspace } from "../support/plank.ts";

const source = join(import.meta.dir, "../../src");

// Read from the source, so that a tool whose file loads only on demand is missed by plank but not by this test.
const names = [...new Bun.Glob("**/*.ts").scanSync(source)]
  .flatMap((file) => [...readFileSync(join(source, file), "utf8").matchAll(/declareTool\("(\w+)"/g)])
  .map(([, name]) => name);

test("a rule may name any tool but use_tool, even where no agent is built", async () => {
  using space = workspace();
  space.settings({ "permissions.allow": names, "tools.enabled": false });
  const { stderr } = await runPlank(space, ["index", "status"]);
  expect(names).toContain("lsp_diagnostics");
  expect(stderr.match(/there is no tool \w+/g)).toEqual(["there is no tool use_tool"]);
});
