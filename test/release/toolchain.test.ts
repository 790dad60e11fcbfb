import { expect, test } from "bun:test";
import { readdirSync, utimesSync } from "node:fs";
import { join } from "node:path";
import { workspace } from "../support/plank.ts";

const toolchain = (name) => join(import.meta.dir, "../../native/toolchain", name);

function bun(space, args, env = {}) {
  const options = { cwd: space.cwd, env: { ...space.env, PLANK_BUILD_CACHE: space.cwd, ...env } };
  const { stdout, stderr, exitCode } = Bun.spawnSync([process.execPath, ...args], options);
  return { stdout: String(stdout), stderr: String(stderr), exitCode };
}

test("the cache drops old builds, and keeps downloads and whatever is still used", () => {
  const kept = ["bun-1.5.0", "shim-0000000000000000"];
  const names = [...kept, "shim-1111111111111111", "zig-0.15.2.partial-a1B2c3"];
  using space = workspace(Object.fromEntries(names.map((name) => [`${name}/file`, ""])));
  for (const name of names) {
    utimesSync(join(space.cwd, name), 0, 0);
  }
  const script = `import { cached, pruneCache } from ${JSON.stringify(toolchain("cache.ts"))};
    await cached("${kept[1]}"); pruneCache();`;
  expect(bun(space, ["-e", script]).stderr).toBe("");
  expect(readdirSync(space.cwd).sort()).toEqual(kept);
});

test.each([
  [{}, "Building for macOS needs Zig 0.15.2. Put it on the PATH"],
  [{ ZIG: "/bin/echo" }, "ZIG names /bin/echo, which is not Zig 0.15.2."],
])("with no way to Zig, the build says what it needs: %p", (env, message) => {
  using space = workspace();
  const script = `import { findZig } from ${JSON.stringify(toolchain("zig.ts"))};
    await findZig().catch((error) => console.log(error.message));`;
  expect(bun(space, ["-e", script], { PATH: space.cwd, ...env }).stdout).toStartWith(message);
});

test.each([
  ['test("a", () => {}); test("b", () => {});', "2 passed, 0 failed\n", 0],
  [
    'test("a", () => {}); test("b", () => expect(1).toBe(2)); test.skip("c", () => {});',
    "1 passed, 1 failed, 1 skipped\n",
    1,
  ],
  ['test("a", () => process.exit(3));', "0 passed, 1 failed\n", 3],
])("the totals and the status of a test run are its own: %s", (source, totals, exitCode) => {
  using space = workspace({ "a.test.ts": source });
  expect(bun(space, [toolchain("run-tests.ts")])).toMatchObject({
    stdout: expect.stringContaining(`\n${totals}`),
    exitCode,
  });
});
