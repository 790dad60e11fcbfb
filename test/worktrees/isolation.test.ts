import { expect, test } from "bun:test";
import { worktreeNamed } from "../../src/core/worktree.ts";
import { worktreesFeature } from "../../src/features/worktrees/feature.ts";
import { play, textOf } from "../planning/support.ts";
import { bash, write } from "../safety/support.ts";
import { runJson } from "../support/plank.ts";
import { call, scriptedServer } from "../support/scripted-server.ts";
import { enter, leave, repository } from "./support.ts";

const DEFINITION = {
  "../home/.plank/agents/apart.md": "---\ndescription: d\nisolation: worktree\n---\nWork.",
};
const delegate = call("agent", { name: "apart", task: "do it" });

async function run(space, script, args = []) {
  using server = scriptedServer(script);
  const { results } = await runJson(space, [...server.args, ...args], ["go"]);
  return results.find(({ name }) => name === "agent")?.text;
}

test("an isolated subagent's work is kept and named, and its parent stays where it was", async () => {
  using space = repository(DEFINITION);
  const inner = [write("made"), bash("touch ../../../outer"), write("../../../outer"), "done"];
  const text = await run(space, [delegate, ...inner, bash("touch parents"), "ok"]);
  const [, path, branch] = /kept in (\S+), on branch (\S+)\./.exec(text);
  expect(text).toContain("1 uncommitted file(s): made");
  expect(space.shell(`ls ${path}`)).toBe("a.txt\nmade\n");
  expect([space.shell("git status --porcelain"), space.branches()]).toEqual([
    "?? parents\n",
    ["main", branch],
  ]);
});

test("a clean worktree is removed, and starts from the commit of its parent's worktree", async () => {
  using space = repository(DEFINITION);
  const answer = ({ messages }) => messages.findLast(({ role }) => role === "tool").content;
  const script = [enter(), bash("git commit -q --allow-empty -m ahead"), delegate, bash("git log -1; pwd")];
  const text = await run(space, (body, index) => script[index] ?? answer(body));
  expect(text).toMatch(/ahead\s+\S+\/project\/\.plank\/worktrees\/apart-/);
  expect([space.shell("ls .plank/worktrees"), space.branches()]).toEqual(["w\n", ["main", "worktree-w"]]);
});

test("a background subagent stays in the worktree that its parent leaves", async () => {
  using space = repository();
  const left = Promise.withResolvers();
  const parent = [
    enter(),
    call("agent", { task: "INNER", background: true }),
    leave("keep"),
    call("wait_agent"),
    "ok",
  ];
  const child = [write("late"), "done"];
  await run(space, async ({ messages }) => {
    if (messages.some(({ role, content }) => role === "user" && content.includes("INNER"))) {
      await left.promise;
      return child.shift();
    }
    if (parent.length === 2) {
      left.resolve();
    }
    return parent.shift() ?? "ok";
  });
  expect([space.has("late"), space.has(".plank/worktrees/w/late")]).toEqual([false, true]);
});

test("a subagent can neither move its parent nor remove its worktree", async () => {
  using space = repository();
  const moves = { calls: [enter("other"), leave("remove")].flatMap(({ calls }) => calls) };
  const script = [enter(), call("agent", { task: "Move." }), moves, "Stayed.", write("after"), "ok"];
  const { requests } = await play(space, script);
  const refusals = textOf(requests[3]).match(/only the main agent enters or leaves/g);
  expect([refusals.length, space.branches()]).toEqual([2, ["main", "worktree-w"]]);
  expect(space.has(".plank/worktrees/w/after")).toBe(true);
});

test("only the main agent is reminded of its worktree after compaction", () => {
  const feature = worktreesFeature({}, { worktree: worktreeNamed("/nowhere", "w") });
  expect(feature.survivesCompaction({})).toContain("worktree 'w'");
  expect(feature.survivesCompaction({ subagent: {} })).toBeUndefined();
});

test("plan mode makes no worktree for a subagent, and removes none", async () => {
  using space = repository(DEFINITION);
  expect(await run(space, [delegate, "ok"], ["--plan"])).toContain("none is made in plan mode");
  await run(space, [leave("remove"), "ok"], ["--plan", "--worktree", "w"]);
  expect(space.branches()).toEqual(["main", "worktree-w"]);
});
