import { expect, test } from "bun:test";
import { chownSync, statSync } from "node:fs";
import { join } from "node:path";
import { fileSession } from "./session.ts";

const onLinux = test.if(process.platform === "linux");

function run({ space }, ...argv) {
  const { stdout, stderr } = Bun.spawnSync(argv, { cwd: space.cwd });
  expect(stderr.toString()).toBe("");
  return stdout.toString().trim();
}

const python = (session, script) => run(session, "python3", "-c", `import os, struct\n${script}`);
const attributesOf = (session, path) =>
  python(session, `print(sorted((name, os.getxattr("${path}", name)) for name in os.listxattr("${path}")))`);

/** The owner and user 1234 may read and write, and the group may read. */
const ACCESS_LIST = `struct.pack("<I" + "HHi" * 5, 2, 1, 6, -1, 2, 6, 1234, 4, 4, -1, 16, 6, -1, 32, 0, -1)`;

onLinux("an edit and its undo keep extended attributes and the access control list", async () => {
  await using session = fileSession({ f: "one\n" });
  python(session, `os.setxattr("f", "user.tag", b"red\\0"); os.setxattr("f", "user.empty", b"")`);
  python(session, `os.setxattr("f", "system.posix_acl_access", ${ACCESS_LIST})`);
  const attributes = attributesOf(session, "f");
  const before = statSync(join(session.space.cwd, "f"));
  await session.use("edit", { path: "f", old: "one", new: "two" });
  const after = statSync(join(session.space.cwd, "f"));
  expect([session.space.read("f"), attributesOf(session, "f")]).toEqual(["two\n", attributes]);
  expect(after.mode).toBe(before.mode);
  // The change was still made by a rename.
  expect(after.ino).not.toBe(before.ino);
  await session.command("/undo");
  expect([session.space.read("f"), attributesOf(session, "f")]).toEqual(["one\n", attributes]);
});

onLinux("an edited file does not gain its folder's default access control list", async () => {
  await using session = fileSession({ f: "one\n" });
  python(session, `os.setxattr(".", "system.posix_acl_default", ${ACCESS_LIST})`);
  const attributes = attributesOf(session, "f");
  await session.use("edit", { path: "f", old: "one", new: "two" });
  expect([session.space.read("f"), attributesOf(session, "f")]).toEqual(["two\n", attributes]);
});

test.if(process.platform === "darwin")("an edit keeps extended attributes on macOS", async () => {
  await using session = fileSession({ f: "one\n" });
  run(session, "xattr", "-w", "tag", "red", "f");
  await session.use("edit", { path: "f", old: "one", new: "two" });
  expect([session.space.read("f"), run(session, "xattr", "-p", "tag", "f")]).toEqual(["two\n", "red"]);
});

test.if(process.getuid() === 0)("an edit by root keeps the owner", async () => {
  await using session = fileSession({ f: "one\n" });
  const path = join(session.space.cwd, "f");
  chownSync(path, 1234, 5678);
  await session.use("edit", { path: "f", old: "one", new: "two" });
  expect([session.space.read("f"), statSync(path).uid, statSync(path).gid]).toEqual(["two\n", 1234, 5678]);
});
