import { expect, test } from "bun:test";
import { decide } from "../../src/safety/decide.ts";

const boundary = {
  workspace: "/home/u/app",
  roots: ["/tmp"],
  git: { own: "/srv/bare/worktrees/app", common: "/srv/bare" },
  plankHome: "/tmp/plank",
  userHome: "/home/u",
  grants: [],
};

const file = (kind, path, named = path) => ({ kind, path, named });
const run = (command) => ({ kind: "execute", command });

function outcome(action, changes = {}, tool = "tool") {
  const policy = {
    mode: "auto",
    confined: true,
    boundary,
    approved: new Set(),
    sandboxFault: () => undefined,
    unreadable: [],
    rules: { allow: [], ask: [], deny: [] },
    anchors: { projectRoot: "/home/u/app", cwd: "/home/u/app", userHome: "/home/u" },
    ...changes,
  };
  const decision = decide(policy, tool, [action]);
  return decision.questions?.length > 0 ? "ask" : decision.verdict;
}

test.each([
  [file("write", "/home/u/app/a.ts"), "run ask run preview"],
  [file("delete", "/tmp/a"), "run ask run preview"],
  [file("write", "/home/u/app-2/a.ts"), "deny deny deny deny"],
  [file("write", "/tmp/plank/sandbox.json"), "ask ask ask preview"],
  [file("write", "/tmp/PLANK/sandbox.json"), "ask ask ask preview"],
  [file("read", "/etc/hosts"), "run run run run"],
  [file("read", "/home/u/app/.env"), "ask ask run ask"],
  [file("read", "/home/u/app/.env.example"), "run run run run"],
  [file("read", "/home/u/vault/a", "/home/u/app/.env.local"), "ask ask run ask"],
  [file("read", "/home/u/.ssh/work"), "ask ask run ask"],
  [file("read", "/home/u/.ssh/work.pub"), "run run run run"],
  [run("make"), "run ask run preview"],
  [{ kind: "unknown" }, "run ask run preview"],
  [{ kind: "network", host: "docs.rs" }, "run run run run"],
])("%j in auto, ask, yolo and preview: %s", (action, expected) => {
  expect(["auto", "ask", "yolo", "preview"].map((mode) => outcome(action, { mode })).join(" ")).toBe(
    expected,
  );
});

test.each([
  ["/home/u/app/.git", "deny"],
  ["/home/u/app/.git/config", "deny"],
  ["/home/u/app/.GIT/Hooks/pre-commit", "deny"],
  ["/home/u/app/vendor/x/.git/hooks/post-merge", "deny"],
  ["/home/u/app/.git/modules/a/b/config", "deny"],
  ["/srv/bare/config", "deny"],
  ["/srv/bare/worktrees/app/commondir", "deny"],
  ["/srv/bare/info/exclude", "run"],
  ["/home/u/app/.git/refs/heads/config", "run"],
  ["/home/u/app/.github/hooks/a", "run"],
  ["/home/u/app/config", "run"],
])("a write to %s: %s, with the sandbox on or off", (path, expected) => {
  expect(outcome(file("write", path))).toBe(expected);
  expect(outcome(file("write", path), { confined: false })).toBe(expected);
});

test("started in the home folder, its hidden files stay closed", () => {
  const atHome = { boundary: { ...boundary, workspace: "/home/u" } };
  expect(outcome(file("write", "/home/u/notes/.a"), atHome)).toBe("run");
  expect(outcome(file("write", "/home/u/.bashrc"), atHome)).toBe("deny");
  expect(outcome(file("write", "/home/u/Library/LaunchAgents/a"), atHome)).toBe("deny");
});

test("only a grant within plank's home opens it", () => {
  const write = file("write", "/tmp/plank/skills/a");
  expect(outcome(write, { boundary: { ...boundary, grants: ["/"] } })).toBe("ask");
  expect(outcome(write, { boundary: { ...boundary, grants: ["/tmp/plank/skills"] } })).toBe("run");
});
