import { expect, test } from "bun:test";
import { existsSync, mkdirSync, readdirSync, utimesSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { eventually } from "../support/plank.ts";
import { editor, fake } from "./support.ts";

/** One plank with a server for each mode, since its start is most of a test's cost. `a.MODE` has one error. */
function servingAll(modes, options) {
  const files = Object.fromEntries(modes.map((mode) => [`a.${mode}`, "BAD\n"]));
  const servers = Object.fromEntries(modes.map((mode) => [mode, fake(mode, { extensions: [mode] })]));
  return editor(files, { servers }, options);
}

test.concurrent("a server that fails, or has not answered, is reported as that", async () => {
  await using user = servingAll(["fail", "garbage", "slow", "busy", "invalid"]);
  expect(await user.check("a.fail")).toContain("fail: failed. not now");
  expect(await user.check("a.garbage")).toMatch(/garbage: crashed\..* does not speak the protocol/);
  await user.command("/config lsp.settleTimeoutMs 50");
  expect(await user.check("a.slow")).toContain("slow: starting.");
  for (const [mode, status] of [
    ["busy", "analyzing. Call again shortly. It is busy with: Indexing"],
    ["invalid", "timed out. It gave no result"],
  ]) {
    // On a busy machine, even a quick server may need more than one short wait.
    await eventually(async () => {
      const text = await user.check(`a.${mode}`);
      expect(text).toContain("was not checked");
      return text.includes(status);
    });
  }
});

test.concurrent("an early empty answer is not taken for a clean file", async () => {
  await using user = servingAll(["stages", "pull-indexing"]);
  expect(await user.check("a.stages")).not.toContain("no problems");
  expect(await user.check("a.pull-indexing")).toContain("1 error");
  await eventually(async () => (await user.check("a.stages")).includes("1 error"));
});

test.concurrent("a server's warning stands for the next file too", async () => {
  await using user = editor({ "a.x": "", "b.x": "" }, { servers: { x: fake("pull-warning") } });
  expect(await user.check("a.x")).toContain("The server warns: no project");
  expect(await user.check("b.x")).toContain("The server warns: no project");
});

test.concurrent("caches that have long been unused are removed", async () => {
  const [old, recent, foreign] = ["a".repeat(16), "b".repeat(16), "notes"];
  await using user = servingAll(["pull"]);
  const parent = join(user.space.home, "lsp");
  for (const [name, days] of Object.entries({ [old]: 31, [recent]: 29, [foreign]: 31 })) {
    const used = new Date(Date.now() - days * 86_400_000);
    mkdirSync(join(parent, name, "cargo"), { recursive: true });
    utimesSync(join(parent, name), used, used);
  }
  await user.check("a.pull");
  await eventually(() => !existsSync(join(parent, old)));
  expect(readdirSync(parent)).toEqual(expect.arrayContaining([recent, foreign]));
});

test.concurrent.skipIf(process.platform !== "linux")(
  "where the sandbox is broken, a server starts only with --no-sandbox",
  async () => {
    await using first = servingAll(["pull"]);
    await first.check("a.pull");
    const [launcher] = new Bun.Glob("native/sandbox-*/confine").scanSync({
      cwd: first.space.home,
      absolute: true,
    });
    writeFileSync(launcher, '#!/bin/sh\necho "Landlock is not available" >&2; exit 126\n');
    const env = { PLANK_HOME: first.space.home };
    await using guarded = servingAll(["pull"], { env });
    expect(await guarded.check("a.pull")).toMatch(/sandbox does not work here \(.*Landlock is not available/);
    expect(guarded.logged("pid")).toEqual([]);
    await using bare = servingAll(["pull"], { env, args: ["--no-sandbox"] });
    expect(await bare.check("a.pull")).toContain("1 error");
  },
);
