import { expect, test } from "bun:test";
import { chmodSync, readdirSync, rmSync, symlinkSync, utimesSync } from "node:fs";
import { join } from "node:path";
import { memoryConversation } from "../../src/session/memory.ts";
import { editTool } from "../../src/features/files/edit.ts";
import { writeTool } from "../../src/features/files/write.ts";
import { workspace } from "../support/plank.ts";
import { fileSession } from "./session.ts";
import { undoIn } from "./undo-host.ts";

/** A call as it stands while the user looks at its preview. */
function stage({ cwd, home }, makeTool, args, signal = new AbortController().signal) {
  const conversation = memoryConversation({});
  return makeTool(undoIn({ cwd, home }, conversation))
    .bind(args)
    .stage({ turn: { conversation }, cwd, signal, resultTokens: 1000, mayRead: () => true });
}

const oneToTwo = { path: "f", old: "one", new: "two" };

test("the preview is of the real text, changes nothing, and is what is written", async () => {
  using space = workspace({ f: "“one”\r\nend" });
  const staged = await stage(space, editTool, { path: "f", old: '"one"', new: '"two"' });
  const hunks = '@@ -1,2 +1,2 @@\n-“one”\n+"two"\n end\n\\ No newline at end of file\n';
  expect(staged.preview.files).toEqual([{ path: "f", change: "update", added: 1, removed: 1, hunks }]);
  expect(space.read("f")).toBe("“one”\r\nend");
  utimesSync(join(space.cwd, "f"), 1, 1);
  expect((await staged.run()).display).toEqual(staged.preview);
  expect(space.read("f")).toBe('"two"\r\nend');
});

test("a preview shows carriage returns when they are the change", async () => {
  using space = workspace({ f: "one\ntwo\r\n" });
  const staged = await stage(space, editTool, { path: "f", old: "two\n", new: "" });
  expect(staged.preview.files[0].hunks).toContain("-two\r\n");
});

test("a file that changes or appears during approval is kept", async () => {
  using space = workspace({ f: "one" });
  const edit = await stage(space, editTool, oneToTwo);
  const write = await stage(space, writeTool, { path: "g", content: "theirs" });
  space.write("f", "one more");
  space.write("g", "mine");
  await expect(edit.run()).rejects.toThrow("f changed just now");
  await expect(write.run()).rejects.toThrow("g changed just now");
  expect([space.read("f"), space.read("g")]).toEqual(["one more", "mine"]);
});

test("a link that is pointed elsewhere during approval writes neither target", async () => {
  using space = workspace({ a: "one", b: "one" });
  symlinkSync("a", join(space.cwd, "f"));
  const staged = await stage(space, editTool, oneToTwo);
  rmSync(join(space.cwd, "f"));
  symlinkSync("b", join(space.cwd, "f"));
  await expect(staged.run()).rejects.toThrow("changed just now");
  expect([space.read("a"), space.read("b")]).toEqual(["one", "one"]);
});

test("an interrupt during approval writes nothing", async () => {
  using space = workspace({ f: "one" });
  await expect((await stage(space, editTool, oneToTwo, AbortSignal.abort())).run()).rejects.toThrow(
    "interrupted",
  );
  expect(space.read("f")).toBe("one");
});

// Modes do not bind root.
test.skipIf(process.getuid() === 0)(
  "a read-only file is refused, and a read-only folder is not",
  async () => {
    using space = workspace({ f: "one", "locked/f": "one" });
    chmodSync(join(space.cwd, "f"), 0o444);
    chmodSync(join(space.cwd, "locked"), 0o555);
    await expect((await stage(space, editTool, oneToTwo)).run()).rejects.toThrow("permission denied");
    await (await stage(space, editTool, { ...oneToTwo, path: "locked/f" })).run();
    chmodSync(join(space.cwd, "locked"), 0o755);
    expect([space.read("f"), space.read("locked/f")]).toEqual(["one", "two"]);
    expect(readdirSync(space.cwd).sort()).toEqual(["f", "locked"]);
  },
);

test("search leaves out a secret file, and gives no sign of whether it matched", async () => {
  await using session = fileSession({ ".env": "TOKEN=example\n", "a.py": "env['TOKEN']\n" });
  expect((await session.use("search", { query: "TOKEN" })).text).toBe("a.py:1:env['TOKEN']");
  for (const query of ["TOKEN=e", "TOKEN=z", "TOKEN=e.*", "TOKEN=z.*"]) {
    expect((await session.use("search", { query })).text).toBe("No matches.");
  }
});
