// A Mac's rules, tried on this machine's files. Nothing here starts Seatbelt.
import { afterAll, beforeAll, expect, test } from "bun:test";
import { join } from "node:path";
import { isWithin } from "../../src/core/within.ts";
import { worktreeAt } from "../../src/core/worktree.ts";
import { explainDenial } from "../../src/safety/sandbox/denial.ts";
import { findBoundary, worktreeBoundary } from "../../src/safety/sandbox/roots.ts";
import { backendFor } from "../../src/safety/sandbox/system.ts";
import { guardedSpace } from "./support.ts";

const TREE = "project/.plank/worktrees/w";
let space;
let system;
let backend;

beforeAll(() => {
  space = guardedSpace({ "app/a": "", "../home/.zshrc": "", "../home/.gitconfig": "" });
  space.shell("git init -q .; git add .; git commit -qm start; git worktree add -q .plank/worktrees/w");
  const folders = { DARWIN_USER_TEMP_DIR: "/folders/ab/cd/T/", DARWIN_USER_CACHE_DIR: "/folders/ab/cd/C/" };
  system = { platform: "darwin", variables: {}, userHome: space.env.HOME, getconf: (name) => folders[name] };
  backend = backendFor(system, space.home);
});
afterAll(() => space[Symbol.dispose]());

function boundaryIn(folder, writablePaths = [], grants = []) {
  const cwd = join(space.root, folder);
  const worktree = worktreeAt(cwd);
  const base = { ...findBoundary(worktree?.root ?? cwd, space.home, writablePaths, system), grants };
  return worktree ? worktreeBoundary(base, worktree, []) : base;
}

function explain(output, folder = "project") {
  return explainDenial(output, {
    system,
    backend,
    boundary: boundaryIn(folder),
    network: true,
    cwd: join(space.root, folder),
  });
}

/** Reads the profile that sandbox-exec would be given. Of the rules that fit, the last decides. */
function decidingRule(boundary, operation, path) {
  const [, , profile, ...rest] = backend.wrap(boundary, true, ["true"]);
  const parameters = Object.fromEntries(
    rest.map((argument) => /^-D(\w+)=(.*)$/s.exec(argument)?.slice(1) ?? []),
  );
  const fits = ([, kind, name, text]) => {
    const value = name === undefined ? text : parameters[name];
    return {
      literal: () => value === path,
      subpath: () => isWithin(value, path),
      regex: () => new RegExp(value).test(path),
    }[kind]();
  };
  return profile
    .replaceAll(/^;.*\n/gm, "")
    .split(/\n(?=\()/)
    .findLast((rule) => {
      const [, named = "none"] = /^\((?:allow|deny) ([\w-]+)/.exec(rule) ?? [];
      const filters = [...rule.matchAll(/\((literal|subpath|regex) (?:\(param "(\w+)"\)|#?"([^"]*)")\)/g)];
      return (
        (named === "default" || operation.startsWith(named)) && (filters.length === 0 || filters.some(fits))
      );
    });
}

/** To replace a file, as git does, takes both. */
const mayWrite = (boundary, path) =>
  ["file-write-create", "file-write-unlink"].every((operation) =>
    decidingRule(boundary, operation, path).startsWith("(allow"),
  );

test.each([
  ["project", "project/.git/config", "error: could not write config file .git/config"],
  ["project/app", "project/.git/config", "error: could not write config file .git/config"],
  ["project", "project/.git/hooks/pre-commit", "cp: .git/hooks/pre-commit"],
  ["project/app", "project/lib/b", "error: unable to unlink old 'lib/b'"],
  ["project", "outside/new/file", "mkdir: PATH"],
  ["project", "home/.tool", "mkdir: PATH"],
  ["project", "home/.zshrc", "bash: PATH"],
  ["project", "home/.plank/settings.json", "bash: PATH"],
  ["project", "home/.plank/skills/a", "mkdir: PATH"],
  ["project", "home/Library/Logs/tool/a.log", "Error: EPERM: operation not permitted, open 'PATH'"],
  ["home", "home/new", "mkdir: new"],
  [TREE, "project/file", "touch: PATH"],
  [TREE, "project/app/a", "touch: PATH"],
  [TREE, "project/.git/config", "error: could not write config file PATH"],
  [TREE, "project/.git/worktrees/w/config.worktree", "error: could not write config file PATH"],
])("in %s, each remedy advised for %s opens it", (folder, name, message) => {
  const path = join(space.root, name);
  expect(mayWrite(boundaryIn(folder), path)).toBe(false);
  const denial = explain(`${message.replace("PATH", path)}: Operation not permitted`, folder);
  expect(denial.path).toBe(path);
  expect(denial.text).toContain(`"/sandbox allow ${denial.offer}"`);
  const opened = denial.offer.replace(/\/$/, "");
  const remedies = [
    boundaryIn(folder, [], [opened]),
    ...(denial.text.includes("writablePaths") ? [boundaryIn(folder, [opened])] : []),
  ];
  for (const boundary of remedies) {
    expect([mayWrite(boundary, path), backend.allows(boundary, path)]).toEqual([true, true]);
    expect(mayWrite(boundary, join(space.cwd, ".git/hooks/pre-push"))).toBe(name.includes("hooks"));
  }
});

test("where only the whole home folder would do, nothing is offered", () => {
  const denial = explain(
    `error: could not lock config file ${space.env.HOME}/.gitconfig: Operation not permitted`,
  );
  expect([denial.offer, denial.text]).toEqual([undefined, expect.stringContaining("themselves, with !")]);
});

test("the git directory can be removed only once it is opened by name", () => {
  const git = join(space.cwd, ".git");
  expect([space.cwd, git].map((grant) => mayWrite(boundaryIn("project", [], [grant]), git))).toEqual([
    false,
    true,
  ]);
});

test("Apple's temp and cache folders are open with no TMPDIR, and a Mac's caches replace Linux's", () => {
  const home = ["Library/Caches/pip/a", ".cache/pip/a"].map((name) => join(space.env.HOME, name));
  const paths = ["/folders/ab/cd/T/tmp.x", "/folders/ab/cd/C/clang", "/folders/ab/cd/0/a", ...home];
  expect(paths.map((path) => mayWrite(boundaryIn("project"), path))).toEqual([
    true,
    true,
    false,
    true,
    false,
  ]);
});

test("ps alone starts outside the sandbox", () => {
  const leaves = (program) =>
    decidingRule(boundaryIn("project"), "process-exec", program).includes("no-sandbox");
  expect(["/bin/ps", "/bin/sh", "/tmp/bin/ps"].map(leaves)).toEqual([true, false, false]);
});

test("a sandbox inside the sandbox is named, with the flag that turns it off", () => {
  const { text, path } = explain(
    "error: Invalid manifest\nsandbox-exec: sandbox_apply: Operation not permitted",
  );
  expect([text, path]).toEqual([expect.stringContaining("--disable-sandbox"), undefined]);
});
