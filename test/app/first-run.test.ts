import { expect, test } from "bun:test";
import { runPlank, workspace } from "../support/plank.ts";

test("plank help is plank --help", async () => {
  using space = workspace();
  const { stdout } = await runPlank(space, ["help"]);
  expect(stdout).toContain("Usage: plank");
});

test.each(["--model", "--base-url"])("%s without a provider is not passed over in silence", async (flag) => {
  using space = workspace();
  const { stderr } = await runPlank(space, [flag, "my.gguf", "-p", "/help"]);
  expect(stderr).toContain(`${flag} is for a server, and needs --provider.`);
});
