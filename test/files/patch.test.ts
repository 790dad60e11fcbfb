import { chmodSync, readFileSync, readdirSync, statSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "bun:test";
import * as fc from "fast-check";
import { applyHunks, parsePatch } from "../../src/features/files/patch/parse.ts";
import { workspace } from "../support/plank.ts";
import { fileSession } from "./session.ts";

const enabled = { settings: { tools: { applyPatch: true } } };
const envelope = (...lines) => ["*** Begin Patch", ...lines, "*** End Patch"].join("\n");
const apply = (text, patch) => applyHunks(text, parsePatch(patch)[0].hunks, "f", true);
const update = (text, ...lines) => apply(text, envelope("*** Update File: f", ...lines));

test("apply_patch is offered only when it is turned on", async () => {
  await using session = fileSession();
  const result = await session.use("apply_patch", { patch: envelope("*** Add File: a", "+a") });
  expect([result.ok, readdirSync(session.space.cwd)]).toEqual([false, []]);
});

test("one patch adds, updates, moves and deletes, and one /undo reverts it", async () => {
  const files = {
    "app.py": Buffer.from("# \xfc\r\ndef greet():\r\n\thi()\r\n", "latin1"),
    "old.txt": "old\n",
  };
  await using session = fileSession(files, enabled);
  const at = (path) => join(session.space.cwd, path);
  chmodSync(at("app.py"), 0o750);
  const patch = envelope(
    "*** Add File: docs/new.md",
    "+# Title",
    "+",
    "*** Update File: app.py",
    "*** Move to: src/main.py",
    "@@ def greet():",
    "-    hi()",
    "+    hello()",
    "*** Delete File: old.txt",
  );
  expect((await session.use("apply_patch", { patch })).ok).toBe(true);
  expect(session.space.read("docs/new.md")).toBe("# Title\n\n");
  expect(readFileSync(at("src/main.py"), "latin1")).toBe("# \xfc\r\ndef greet():\r\n\thello()\r\n");
  expect(statSync(at("src/main.py")).mode & 0o777).toBe(0o750);
  expect(readdirSync(session.space.cwd).sort()).toEqual(["docs", "src"]);
  await session.command("/undo");
  expect(readdirSync(session.space.cwd).sort()).toEqual(["app.py", "old.txt"]);
  expect(readFileSync(at("app.py"))).toEqual(files["app.py"]);
});

test("a patch that fails anywhere changes no file", async () => {
  await using session = fileSession({ a: "one\n", b: "second line\n" }, enabled);
  const refusal = async (...lines) => {
    const patch = envelope("*** Update File: a", "-one", "+two", ...lines);
    return (await session.use("apply_patch", { patch })).text;
  };
  expect(await refusal("*** Update File: b", "-second lane", "+x")).toBe(
    "Tool error: hunk 1 of b does not match, so no file was changed. The nearest lines:\n1\tsecond line",
  );
  expect(await refusal("*** Add File: b", "+x")).toContain("you have not read it");
  expect(await refusal("*** Delete File: b", "*** Add File: b", "+x")).toContain("you have not read it");
  expect(await refusal("*** Update File: a", "*** Move to: b")).toContain("b exists");
  expect(await refusal("*** Delete File: c")).toContain("c does not exist");
  expect(await refusal("stray")).toContain('the patch line "stray" is not valid');
  // This one fails only while writing, since the second file takes the name of the first one's folder.
  expect(await refusal("*** Add File: d/e/f", "+x", "*** Add File: d/e", "+y")).toContain(
    "Nothing was changed.",
  );
  expect([session.space.read("a"), readdirSync(session.space.cwd).sort()]).toEqual(["one\n", ["a", "b"]]);
  expect(await session.command("/undo")).toBe("Nothing to undo.\n");
});

test("hunks are placed by landmarks, order, the end of the file and line numbers", () => {
  const twice = "def f():\n  x\ndef g():\n  x\n";
  expect(update(twice, "@@ def g():", "-  x", "+  y")).toBe("def f():\n  x\ndef g():\n  y\n");
  expect(update(twice, "@@", "-  x", "+  y", "*** End of File")).toBe("def f():\n  x\ndef g():\n  y\n");
  expect(update(twice, "@@ def f():", "+  w", "@@", "+end")).toBe("def f():\n  w\n  x\ndef g():\n  x\nend\n");
  expect(apply(twice, "--- f\n+++ f\n@@ -5,9 +5,9 @@\n-  x\n+  y\n")).toBe("def f():\n  x\ndef g():\n  y\n");
  expect(update("a\n\nb", " a", "", "-b", "+c")).toBe("a\n\nc");
  expect(() => update(twice, "-  x", "+  y")).toThrow("matches 2 places");
  expect(() => update(twice, "@@ def h():", "-  x", "+  y")).toThrow("matches 2 places");
  expect(() => parsePatch("*** Begin Patch\n*** Add File: a\n+cut")).toThrow("may be cut off");
  expect(() => parsePatch("-a\n+b")).toThrow("names no file");
});

test("git's renames, empty files, modes and quoted names are understood", () => {
  using space = workspace({ "old name": "a\nb\nc\nd\ne\n", gone: "x\n", "é.txt": "1\n" });
  const git = (...args) =>
    Bun.spawnSync(["git", ...args], { cwd: space.cwd, env: space.env }).stdout.toString();
  git("init");
  git("add", ".");
  const tree = git("write-tree").trim();
  git("mv", "old name", "new name");
  git("rm", "-f", "gone");
  space.write("é.txt", "2\n");
  space.write("empty", "");
  space.write("run", "go");
  chmodSync(join(space.cwd, "run"), 0o755);
  git("add", ".");
  expect(parsePatch(git("diff", "--cached", "-M", tree))).toMatchObject([
    { kind: "add", path: "empty", content: "" },
    { kind: "delete", path: "gone" },
    { kind: "update", path: "old name", moveTo: "new name", hunks: [] },
    { kind: "add", path: "run", content: "go", executable: true },
    { kind: "update", path: "é.txt", hunks: [{ old: ["1"], new: ["2"] }] },
  ]);
});

test("whatever diff -u prints turns the first text into the second", async () => {
  using space = workspace();
  const line = fc.constantFrom("a", "b", "", " c", "-- d", "++ e", "@@ f", "*** End Patch", "```", "\\ g");
  const text = fc.array(line, { maxLength: 16, size: "max" }).map((lines) => lines.join("\n"));
  const property = fc.property(text, text, fc.constantFrom(0, 1, 3), (before, after, context) => {
    fc.pre(before !== after);
    space.write("f.orig", before);
    space.write("f", after);
    const patch = Bun.spawnSync(["diff", `-U${context}`, "f.orig", "f"], {
      cwd: space.cwd,
    }).stdout.toString();
    expect(apply(before, patch)).toBe(after);
  });
  await fc.assert(property, { seed: 4, numRuns: 400 });
});
