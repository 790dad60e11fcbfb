import { expect, test } from "bun:test";
import { rmSync } from "node:fs";
import { join } from "node:path";
import { bash, play, write } from "../safety/support.ts";
import { runJson, runPlank } from "../support/plank.ts";
import { call, scriptedServer } from "../support/scripted-server.ts";
import { enter, leave, repository, sessionOf } from "./support.ts";

const W = ".plank/worktrees/w";
const PULL_REQUEST = `git clone -q --bare . ../remote.git; git remote add origin ../remote.git
  git clone -q ../remote.git ../fork; cd ../fork; touch proposed; git add .; git commit -qm proposal
  git push -q origin HEAD:refs/pull/412/head`;

test("--worktree makes the worktree the project, and its sessions are found from the main checkout", async () => {
  using space = repository();
  space.shell(`git worktree add -q -b worktree-w ${W}`);
  space.write(`${W}/.plank/settings.json`, { permissions: { deny: ["edit(closed)"] } });
  const steps = [write("closed"), write("../../../outer"), write("inner")];
  const first = await play(space, steps, { args: ["--worktree", "w"] });
  expect(first.oks).toEqual([false, false, true]);
  expect((await runPlank(space, ["sessions"])).stdout).toContain(sessionOf(first));

  const resumed = await play(space, [write("closed"), write("second")], { args: ["--continue"] });
  expect([sessionOf(resumed), resumed.oks]).toEqual([sessionOf(first), [false, true]]);
  await play(space, [bash("true")]);
  const own = await play(space, ["/new", write("third")], { args: ["--worktree", "w", "--continue"] });
  expect(own.notices.join()).toContain(sessionOf(first));
  expect(space.shell(`ls ${W}`)).toBe("a.txt\ninner\nsecond\nthird\n");

  rmSync(space.tree, { recursive: true });
  const { texts } = await play(space, [write("lost")], { args: ["--resume", sessionOf(first)] });
  expect(texts[0]).toContain("is gone");
  expect(space.shell("ls")).toBe("a.txt\n");
});

test("--worktree-pr starts from the request, whose commits are no unsaved work", async () => {
  using space = repository();
  space.shell(PULL_REQUEST);
  const steps = [bash("ls; git branch --show-current"), leave("remove"), write("back")];
  const { texts, oks } = await play(space, steps, { args: ["--worktree-pr", "412"] });
  expect(texts[0]).toContain("proposed\nworktree-pr-412");
  expect([oks, space.has("back"), space.branches()]).toEqual([[true, true, true], true, ["main"]]);
});

test.each([
  [["--worktree", "../x"], 2, "cannot name a worktree"],
  [["--worktree-pr", "1:refs/heads/main"], 2, "expected a pull request's number"],
  [["--worktree-pr", "7"], 1, "refs/pull/7/head"],
])("%j fails and changes nothing", async (args, status, reason) => {
  using space = repository();
  space.shell(PULL_REQUEST);
  const run = await runPlank(space, [...args, "-p", "/help"]);
  expect(run).toMatchObject({ status, stderr: expect.stringContaining(reason) });
  expect([space.has(".plank/worktrees"), space.branches()]).toEqual([false, ["main"]]);
});

test("planks that start together share one whole worktree, and a half-made one is refused", async () => {
  using space = repository();
  const start = (name) => play(space, [bash("cat a.txt")], { args: ["--worktree", name] });
  const runs = await Promise.all(["w", "w", "w"].map(start));
  expect(runs.map(({ oks }) => oks)).toEqual([[true], [true], [true]]);
  space.shell("git worktree add -q --no-checkout .plank/worktrees/half");
  expect((await start("half")).stderr).toContain("never fully checked out");
});

function withProgram(space, configure) {
  space.write("../outside/program", `#!/bin/sh\ntouch '${space.outside}/ran'\nexit 1\n`);
  space.shell(`P='${space.outside}/program'; chmod +x $P; ${configure}`);
}

test.each([
  "for hook in post-checkout reference-transaction; do cp $P .git/hooks/$hook; done",
  "git config core.fsmonitor $P",
  "git config filter.x.smudge $P; git config filter.x.clean $P",
  "git config -f .git/more filter.x.smudge $P; git config 'includeIf.onbranch:worktree-*.path' more",
])("making and removing a worktree runs no program after: %s", async (configure) => {
  using space = repository({ ".gitattributes": "*.txt filter=x" });
  withProgram(space, configure);
  expect((await play(space, [enter(), "!touch -t 200001010000 a.txt", leave("remove")])).oks).toEqual([
    true,
    true,
  ]);
  expect(space.has("../outside/ran")).toBe(false);
  space.shell("git worktree add -q -b worktree-control ../control || true");
  expect(space.has("../outside/ran")).toBe(true);
});

test.each([
  "git config remote.origin.uploadpack $P",
  'git config protocol.ext.allow always; git config remote.origin.url "ext::$P"',
  "git config core.sshCommand $P; git config remote.origin.url ssh://127.0.0.1:$PORT/x",
  "git config core.gitProxy $P; git config remote.origin.url git://127.0.0.1:$PORT/x",
  "git config credential.helper $P; git config remote.origin.url http://127.0.0.1:$PORT/x",
  "git config core.askPass $P; git config remote.origin.url http://127.0.0.1:$PORT/x",
])("fetching runs no program after: %s", async (configure) => {
  using space = repository();
  const challenge = { status: 401, headers: { "www-authenticate": "Basic" } };
  using server = Bun.serve({ hostname: "127.0.0.1", port: 0, fetch: () => new Response("", challenge) });
  space.shell(PULL_REQUEST);
  withProgram(space, `PORT=${server.port}; ${configure}`);
  space.shell("git config --global credential.helper '!touch ~/asked; :'");
  await runPlank(space, ["--worktree-pr", "412", "-p", "/help"]);
  expect(space.has("../outside/ran")).toBe(false);
  expect(space.has("../home/asked")).toBe(configure.includes("http:"));
  const env = { ...space.env, GIT_TERMINAL_PROMPT: "0" };
  await Bun.spawn(["git", "fetch", "origin"], { cwd: space.cwd, env, stderr: "ignore" }).exited;
  expect(space.has("../outside/ran")).toBe(true);
});

test("the user's own filter runs, also where the repository names another", async () => {
  using space = repository({ ".gitattributes": "*.txt filter=x" });
  space.shell(
    "git config --global filter.x.smudge 'tr a-z A-Z'; git config --global filter.x.clean 'tr A-Z a-z'",
  );
  withProgram(space, "git config filter.x.smudge $P");
  const { texts } = await play(space, [enter(), bash("cat a.txt; touch a.txt"), leave("remove")]);
  expect(texts[1]).toContain("MAIN");
  expect(texts[2]).toStartWith("Removed");
  expect(space.has("../outside/ran")).toBe(false);
});

test("a fact that is remembered under --worktree outlives the worktree", async () => {
  using space = repository();
  const steps = ["/remember ships on Fridays", leave("remove", { discard_changes: true })];
  const { oks } = await play(space, steps, { args: ["--worktree", "w"] });
  expect([oks, space.has(W)]).toEqual([[true], false]);
  expect(space.read(".plank/MEMORY.md")).toContain("ships on Fridays");
});

test("/init, after a move from a subfolder, names the worktree's own AGENTS.md", async () => {
  using space = repository({ "deep/b.txt": "b\n" });
  using server = scriptedServer([enter(), "Moved.", call("bash", { command: "pwd" }), "Done."]);
  const { results } = await runJson(space, [...server.args, "--chdir", "deep"], ["Move", "/init"]);
  const [folder] = /^\/.*worktrees\/w.*$/m.exec(results[1].text);
  const [, target] = /Its path is (\S+)/.exec(server.requests[2].messages.at(-1).content);
  expect(join(folder, target)).toBe(join(space.tree, "AGENTS.md"));
});
