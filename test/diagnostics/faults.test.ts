import { expect, test } from "bun:test";
import { chmodSync, existsSync } from "node:fs";
import { join } from "node:path";
import { eventually } from "../support/plank.ts";
import { editor, fake, isRunning } from "./support.ts";

const FILES = { "a.x": "ok\né😀 BAD\n", "b.x": "BAD\n" };
const FOUND = "a.x: 1 error (x)\n2:4 error: bad word";
const CLEAN = "a.x: no problems (x)";
const QUIET = "a.x: nothing reported, but the check may be incomplete (x)\nThis server does not say when";
const serving = (mode, lsp = {}, options = {}) =>
  editor(FILES, { servers: { x: fake(mode) }, ...lsp }, options);

test.concurrent.each(["push", "pull", "unversioned"])(
  "a server that answers by %s follows the file",
  async (mode) => {
    await using user = serving(mode);
    expect(await user.check()).toBe(FOUND);
    user.space.write("a.x", "ok\n");
    expect(await user.check()).toStartWith(mode === "pull" ? CLEAN : QUIET);
    user.space.write("a.x", FILES["a.x"]);
    expect(await user.check()).toBe(FOUND);
    expect(user.logged("pid")).toHaveLength(1);
  },
);

test.concurrent("a server that takes no news of files is restarted when another changes", async () => {
  await using user = serving("imports");
  expect(await user.check()).toContain("1 error");
  user.space.write("b.x", "mad\n");
  expect(await user.check()).toStartWith(QUIET);
});

test.concurrent("a result for an older version is not shown", async () => {
  await using user = serving("stale");
  expect(await user.check()).toBe(FOUND);
  await user.command("/config lsp.settleTimeoutMs 50");
  user.space.write("a.x", "ok\n");
  expect(await user.check()).toStartWith("a.x was not checked. Status of x: timed out.");
});

test.concurrent("cargo_check_diagnostics waits for the check that follows a save", async () => {
  await using user = serving("rust-analyzer");
  const text = await user.use("cargo_check_diagnostics", { path: "a.x" });
  expect(text).toContain("a.x: 1 error (x)\nErrors in 1 other file: b.x\n2:4 error");
  user.space.write("a.x", "ok\n");
  expect(await user.check()).toStartWith("a.x: nothing reported, but the check may be incomplete");
});

test.concurrent("a server that crashes is restarted three times, and again on request", async () => {
  await using user = serving("crash");
  for (let run = 0; run < 3; run++) {
    expect(await user.check()).toMatch(
      /crashed\. The next call starts it again.*status 3, after: out of cheese/,
    );
  }
  expect([await user.check(), await user.check()]).toEqual(
    Array(2).fill(expect.stringContaining("stays off")),
  );
  expect(user.logged("pid")).toHaveLength(4);
  expect(await user.command("/lsp")).toContain("x: crashed");
  await user.command("/lsp restart");
  expect(await user.check()).toContain("starts it again");
});

test.concurrent("bad paths and missing servers are named, and nothing starts", async () => {
  const servers = {
    x: fake("push"),
    y: { command: "no-such-server", extensions: ".y" },
    gopls: fake("pull", { extensions: ".go" }),
  };
  await using user = editor(
    { "a.y": "", "a.z": "", "testdata/a.go": "", "bin.x": "\0\0\x01\x02", "../out.x": "" },
    { servers },
  );
  expect(await user.check("a.y")).toContain("missing. Not installed: no-such-server");
  expect(await user.check("a.z")).toContain("missing. lsp.servers has none for .z files");
  expect(await user.check("testdata/a.go")).toContain("gopls does not look into this folder");
  expect(await user.check("no.x")).toContain("no.x does not exist");
  expect(await user.check(".")).toContain("is a folder");
  expect(await user.check("bin.x")).toContain("binary file");
  expect(await user.check("../out.x")).toContain("is outside");
  expect(user.logged("pid")).toEqual([]);
});

test.concurrent("an interrupt ends the wait, and the question stands until the file changes", async () => {
  await using user = serving("hang");
  await user.begin("lsp_diagnostics", { path: "a.x" });
  await eventually(() => user.logged("asked").length > 0);
  await user.plank.send({ type: "interrupt" });
  expect((await user.plank.untilEnd()).ends).toEqual(["interrupted"]);
  expect(await user.command("/lsp")).toContain("x: ready");
  await user.command("/config lsp.settleTimeoutMs 50");
  expect(await user.check()).toContain("x: timed out.");
  expect([user.logged("asked"), user.logged("cancelled")]).toEqual([[1], []]);
  user.space.write("a.x", "ok\n");
  await user.check();
  await eventually(() => user.logged("cancelled").length > 0);
});

test.concurrent.each(["exits", "is killed"])("every process ends when plank %s", async (how) => {
  await using user = serving("silent", { settleTimeoutMs: 50 });
  await user.check();
  await eventually(() => user.logged("helper").length > 0);
  const processes = [...user.logged("pid"), ...user.logged("helper")];
  expect(processes.map(isRunning)).toEqual([true, true]);
  await (how === "exits" ? user.plank.finish() : user.plank.child.kill("SIGKILL"));
  await eventually(() => !processes.some(isRunning));
});

test.concurrent.each([["--plan"], ["--no-sandbox"]])(
  "with %s, a server is answered and changes nothing",
  async (flag) => {
    const servers = { x: fake("demanding", { settings: { x: { level: 2 } } }) };
    await using user = editor(FILES, { servers }, { args: [flag] });
    expect(await user.check()).toBe(FOUND);
    expect(user.logged("answers")).toEqual([
      [[2, null], null, null, expect.objectContaining({ applied: false }), -32_601],
    ]);
    expect(user.logged("refused")).toEqual([expect.stringMatching(/EACCES|EPERM/)]);
    expect([user.space.read("a.x"), existsSync(join(user.space.cwd, "planted"))]).toEqual([
      FILES["a.x"],
      false,
    ]);
  },
);

test.concurrent("a server's text stays one line of text, and a long list is cut", async () => {
  await using user = editor({ "a.x": "BAD\n".repeat(70) }, { servers: { x: fake("rude") } });
  const lines = (await user.check()).split("\n");
  expect([lines[0], lines[1], lines.at(-1)]).toEqual([
    "a.x: 70 errors (x)",
    "1:1 error: a b",
    "[20 more not shown]",
  ]);
});

const UNTRUSTED = {
  definition: (space) =>
    space.write(".plank/settings.json", JSON.stringify({ lsp: { servers: { x: fake("push") } } })),
  program(space) {
    const { command, args } = fake("push");
    space.write("node_modules/.bin/x-server", `#!/bin/sh\nexec "${command}" "${args[0]}" push\n`);
    chmodSync(join(space.cwd, "node_modules/.bin/x-server"), 0o755);
  },
};

test.concurrent.each(Object.keys(UNTRUSTED))(
  "a project's own %s runs only once it is trusted",
  async (kind) => {
    const lsp = { servers: { x: { command: "x-server", extensions: ["x"] } } };
    await using wary = editor(FILES, lsp, { prepare: UNTRUSTED[kind] });
    expect(await wary.check()).toContain("a.x was not checked. Status of its language server: untrusted.");
    expect(wary.logged("pid")).toEqual([]);
    await using trusting = editor(FILES, lsp, { prepare: UNTRUSTED[kind], args: ["--trust-project"] });
    expect(await trusting.check()).toBe(FOUND);
  },
);

test.concurrent("a worktree gets a server of its own, which ends when it is removed", async () => {
  const line = "git init -q && git add . && git -c user.name=t -c user.email=t@example.com commit -qm one";
  const prepare = (space) => Bun.spawnSync(["sh", "-c", line], { cwd: space.cwd, env: space.env });
  await using user = serving("pull", {}, { prepare });
  user.space.write("a.x", "ok\n");
  expect(await user.check()).toBe(CLEAN);
  await user.use("EnterWorktree", { name: "w" });
  expect(await user.check()).toBe(FOUND);
  expect(user.logged("root")).toEqual([user.space.cwd, join(user.space.cwd, ".plank/worktrees/w")]);
  await user.use("ExitWorktree", { action: "remove" });
  expect(await user.check()).toBe(CLEAN);
  await eventually(() => !isRunning(user.logged("pid")[1]));
});
