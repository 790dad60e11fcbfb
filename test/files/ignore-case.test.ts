import { expect, test } from "bun:test";
import { linkSync, readdirSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { sh, treeOf } from "../undo/support.ts";
import { fileSession } from "./session.ts";

const settings = { tools: { applyPatch: true } };
// A Mac's own disk needs no emulation.
const env =
  process.platform === "darwin"
    ? {}
    : { BUN_OPTIONS: `--preload ${join(import.meta.dir, "ignore-case.cjs")}` };

test("on a disk that ignores case, a patch can change the case of a name, and loses nothing", async () => {
  await using session = fileSession({ "button.ts": "one\n" }, { settings, env });
  const { cwd, read } = session.space;
  const patch = async (...lines) => {
    const { text } = await session.use("apply_patch", {
      patch: ["*** Begin Patch", ...lines, "*** End Patch"].join("\n"),
    });
    return { text, files: readdirSync(cwd).map((name) => `${name}: ${read(name)}`) };
  };
  expect((await session.use("read", { path: "BUTTON.ts" })).text).toBe("1\tone");
  await session.use("read", { path: "button.ts" });
  expect(await patch("*** Update File: button.ts", "*** Move to: Button.ts")).toEqual({
    text: "Updated button.ts (+0 -0), and renamed it to Button.ts.",
    files: ["Button.ts: one\n"],
  });
  expect((await patch("*** Delete File: Button.ts", "*** Add File: BUTTON.ts", "+two")).files).toEqual([
    "BUTTON.ts: two\n",
  ]);
  expect((await patch("*** Add File: button.ts", "+a", "+b", "*** Delete File: BUTTON.ts")).files).toEqual([
    "button.ts: a\nb\n",
  ]);
  const twice = ["*** Update File: button.ts", "-a", "+1", "*** Update File: Button.ts", "-b", "+2"];
  expect((await patch(...twice)).files).toEqual(["button.ts: 1\n2\n"]);
  expect((await patch("*** Add File: a", "+a", "*** Add File: A", "+b")).text).toContain(
    "one file on some disks",
  );
  expect((await patch("*** Update File: button.ts", "*** Move to: Button.ts", "-1", "+3")).files).toEqual([
    "Button.ts: 3\n2\n",
  ]);
  await session.command("/undo");
  expect(readdirSync(cwd).map(read)).toEqual(["1\n2\n"]);
});

test("and /undo takes back a command that changed the case of a file, a folder and a link", async () => {
  await using session = fileSession({ a: "1", "src/b": "2" }, { env });
  const { cwd } = session.space;
  symlinkSync("nowhere", join(cwd, "link"));
  const before = treeOf(cwd);
  await session.use("bash", { command: "mv a A; mv link LINK; mv src other; mv other Src" });
  expect(readdirSync(cwd).sort()).toEqual(["A", "LINK", "Src"]);
  await session.command("/undo");
  expect(treeOf(cwd)).toEqual(before);
});

test("and a large ignored folder is known by any spelling", async () => {
  await using session = fileSession({ ".gitignore": "data\n", "data/set": "x".repeat(1_100_000) }, { env });
  sh(session.space, "git init -q .");
  expect((await session.use("bash", { command: "rm -r Data" })).text).toContain("for a snapshot (data)");
});

test.skipIf(process.platform === "darwin")(
  "elsewhere, two hard links that differ in case are two names",
  async () => {
    await using session = fileSession({ a: "one\n" }, { settings });
    linkSync(join(session.space.cwd, "a"), join(session.space.cwd, "A"));
    await session.use("apply_patch", { patch: "*** Begin Patch\n*** Delete File: A\n*** End Patch" });
    expect(readdirSync(session.space.cwd)).toEqual(["a"]);
  },
);
