import { afterAll, expect, test } from "bun:test";
import { mkdirSync, symlinkSync } from "node:fs";
import { homedir } from "node:os";
import { join } from "node:path";
import * as fc from "fast-check";
import { realPath } from "../../src/platform/paths.ts";
import { workspace } from "../support/plank.ts";

const space = workspace();
const { cwd } = space;
afterAll(() => space[Symbol.dispose]());
mkdirSync(join(cwd, "a/b"), { recursive: true });
const links = {
  deep: "a/b",
  chain: "deep",
  "a/up": "..",
  whole: join(cwd, "a"),
  dangling: "a/new",
  loop: "loop",
};
Object.entries(links).forEach(([path, target]) => symlinkSync(target, join(cwd, path)));

test.each([
  ["", ""],
  ["a//./b/", "a/b"],
  ["deep/..", "a"],
  ["chain/new/file", "a/b/new/file"],
  ["dangling", "a/new"],
  ["missing/../deep", "a/b"],
  ["~user", "~user"],
])("%p is %p", (path, real) => {
  expect(realPath(cwd, path)).toBe(join(cwd, real));
});

test("~ is the user's home, and nothing lies above the root", () => {
  expect(realPath(cwd, "~/no-such-file")).toBe(join(realPath("/", homedir()), "no-such-file"));
  expect(realPath(cwd, "/../..")).toBe("/");
});

test.each([
  ["loop/file", "too many levels"],
  ["a\0b", "NUL"],
])("%j is refused", (path, message) => {
  expect(() => realPath(cwd, path)).toThrow(message);
});

test("a path that exists resolves as the kernel resolves it", async () => {
  const part = fc.constantFrom("a", "b", "deep", "chain", "up", "whole", "..", ".");
  const paths = await fc.sample(fc.array(part, { minLength: 1, maxLength: 4 }), { seed: 1, numRuns: 400 });
  const joined = paths.map((parts) => parts.join("/"));
  const script = 'for path; do (cd -P "./$path" 2>/dev/null && pwd -P) || echo; done';
  const answers = Bun.spawnSync(["sh", "-c", script, "sh", ...joined], { cwd })
    .stdout.toString()
    .split("\n");
  const existing = joined.map((path, index) => [path, answers[index]]).filter(([, real]) => real !== "");
  expect(existing.length).toBeGreaterThan(50);
  expect(existing.map(([path]) => [path, realPath(cwd, path)])).toEqual(existing);
});
