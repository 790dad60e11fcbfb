import { expect, test } from "bun:test";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { seatbelt } from "../../src/safety/sandbox/seatbelt.ts";

const plain = {
  workspace: "/Users/u/app",
  roots: ["/private/tmp", "/private/var/folders/ab/cd/T", "/Users/u/.npm"],
  git: undefined,
  plankHome: "/Users/u/.plank",
  userHome: "/Users/u",
  grants: [],
};
const worktree = {
  ...plain,
  git: { own: "/Users/u/main/.git/worktrees/app", common: "/Users/u/main/.git" },
  grants: ["/Users/u/.plank/skills"],
};

test.each([
  ["plain", plain, true],
  ["worktree-offline", worktree, false],
])("the %s profile is as reviewed", (name, boundary, network) => {
  const golden = join(import.meta.dir, "golden", `${name}.txt`);
  const text = `${seatbelt.wrap(boundary, network, ["bash", "-c", "true"]).join("\n")}\n`;
  if (process.env.UPDATE_GOLDEN === "1") {
    writeFileSync(golden, text);
  }
  expect(text).toBe(readFileSync(golden, "utf8"));
});

test("no path reaches the profile's text, and every parameter that it uses is given", () => {
  const workspace = '/Users/u/a")) (allow file-write*) ;\n';
  const argv = seatbelt.wrap({ ...worktree, workspace }, true, ["true"]);
  expect(argv[2]).toBe(seatbelt.wrap(worktree, true, ["true"])[2]);
  expect(argv).toContain(`-DROOT_0=${workspace}`);
  const used = new Set([...argv[2].matchAll(/\(param "(\w+)"\)/g)].map(([, name]) => name));
  expect(new Set(argv.flatMap((argument) => /^-D(\w+)=/.exec(argument)?.[1] ?? []))).toEqual(used);
});
