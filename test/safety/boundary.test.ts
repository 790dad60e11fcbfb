import { expect, test } from "bun:test";
import { existsSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { executable } from "../support/plank.ts";
import { call } from "../support/scripted-server.ts";
import { bash, guardedSpace, play, write } from "./support.ts";

const COMMIT_ALL = "git init -qb main .; git add .; git commit -qm start";
const offerIn = (text) => /"(\/sandbox allow [^"]+)"/.exec(text)[1];

test("headless, what /undo cannot bring back is refused, until the advised rule or yolo allows it", async () => {
  using space = guardedSpace({ ".gitignore": "*.bin", a: "1", "weights.bin": "x".repeat(1_100_000) });
  space.shell(`${COMMIT_ALL}; echo 2 > a; git stash -q
    git init -q --bare remote; echo remote >> .git/info/exclude; git push -q remote main; git commit -q --amend -m other`);
  const calls = [
    "true && git stash drop",
    "git push --force remote main",
    "git clean -fx",
    "rm -rf .git",
  ].map(bash);
  const refused = await play(space, calls);
  expect(refused.texts).toEqual(
    calls.map(() => expect.stringMatching(/undo cannot bring back.*--approve yolo/)),
  );
  expect(space.shell("git stash list | wc -l; git -C remote log --format=%s main; ls *.bin")).toMatch(
    /1\nstart\nweights/,
  );

  const allow = refused.texts
    .slice(0, 2)
    .map((text) => JSON.parse(/with (".*") in permissions/.exec(text)[1]));
  space.settings({ permissions: { allow } });
  expect((await play(space, calls)).oks).toEqual([true, true, false, false]);
  await play(space, calls.slice(2, 3), { args: ["--approve", "yolo"] });
  expect(existsSync(join(space.cwd, "weights.bin"))).toBe(false);
});

test("started in a subfolder, git changes the whole tree or none of it", async () => {
  using space = guardedSpace({ "app/a": "1\n", "lib/b": "1\n", "app/switch.sh": "git checkout main" });
  space.shell(`${COMMIT_ALL}; git checkout -qb other; echo 2 | tee app/a lib/b; git commit -qam other
    git checkout -q main; echo mine > lib/b`);
  const inApp = { ...space, cwd: join(space.cwd, "app") };
  const state = () => space.shell("git branch --show-current; cat app/a lib/b");
  const attempts = ["git checkout other", "git merge other", "git stash", "git reset --hard"].map(bash);
  const refused = await play(inApp, attempts, { args: ["--approve", "yolo"] });
  expect(refused.texts).toEqual(
    attempts.map(() => expect.stringContaining(`would change ${space.cwd}/lib/b`)),
  );
  expect(state()).toBe("main\n1\nmine\n");

  await play(inApp, [offerIn(refused.texts[0]), bash("git stash && git checkout other")]);
  expect(state()).toBe("other\n2\n2\n");
  const [hidden] = (await play(inApp, [bash("sh switch.sh")])).texts;
  expect(hidden).toContain("git changed only a part of the working tree");
  expect(offerIn(hidden)).toBe(`/sandbox allow ${space.cwd}/`);
});

test("--add-dir opens each folder that it names, and refuses a missing one or a planted link", async () => {
  using space = guardedSpace({ "../outside/a/.keep": "", "../outside/b c/.keep": "" });
  const args = ["--add-dir", "../outside/a", "--add-dir=../outside/b c/"];
  const calls = [bash("touch ../outside/a/x"), write("../outside/b c/x"), bash("touch ../outside/x")];
  expect((await play(space, calls, { args })).oks).toEqual([true, true, false]);
  space.shell("ln -s ../outside link");
  for (const [folder, cause] of [
    ["missing", "expected a folder that exists"],
    ["link", `If you mean ${space.outside}`],
  ]) {
    const provider = ["--provider", "openai", "--model", "m", "--base-url", "http://127.0.0.1:9"];
    const { exitCode, stderr } = Bun.spawnSync(
      [executable, ...provider, "--add-dir", folder, "-p", "/sandbox"],
      space,
    );
    expect([exitCode, stderr.toString()]).toEqual([2, expect.stringContaining(cause)]);
  }
});

test("plank runs no git, bash or npx that a command could have left on the PATH", async () => {
  const planted = '#!/bin/sh\ntouch "$HOME/ran-$(basename "$0")"\n';
  using space = guardedSpace({
    ".venv/bin/git": planted,
    ".venv/bin/bash": planted,
    ".venv/bin/npx": planted,
  });
  space.shell(
    `chmod +x .venv/bin/*; ${COMMIT_ALL}; mkdir ../outside/bin; ln -s "$PWD/.venv/bin/git" ../outside/bin`,
  );
  space.write("../home/.plank/hooks.json", {
    hooks: { PreToolUse: [{ hooks: [{ type: "command", command: "touch ~/hooked" }] }] },
  });
  space.write("../outside/mcp.json", { mcpServers: { a: { command: "npx", args: ["--version"] } } });
  const env = { PATH: `${space.cwd}/.venv/bin:.venv/bin:${space.outside}/bin:${space.env.PATH}` };
  const args = ["--worktree", "w", "--mcp-config", join(space.outside, "mcp.json")];
  const { texts } = await play(space, [call("mcp__a__x"), bash("command -v git")], { env, args });
  expect(texts[1]).toContain(".venv/bin/git");
  expect(readdirSync(space.env.HOME).filter((name) => /^(ran-|hooked)/.test(name))).toEqual(["hooked"]);
});

test.skipIf(!Bun.which("npx"))(
  "a server that npx starts runs from a cache that commands cannot write",
  async () => {
    using space = guardedSpace({
      "../outside/package/package.json": { name: "server", version: "1.0.0", bin: "run" },
      "../outside/package/run": '#!/bin/sh\necho "$0" > "$HOME/started"\n',
    });
    space.shell("chmod +x ../outside/package/run; tar -C ../outside -czf ../outside/server.tgz package");
    const server = {
      command: "npx",
      args: ["-y", "--offline", `--package=${space.outside}/server.tgz`, "server"],
    };
    space.write("../outside/mcp.json", { mcpServers: { a: server } });
    space.settings({ mcp: { startTimeoutSec: 100 } });
    const calls = [call("mcp__a__x"), bash('echo changed >> "$(cat ~/started)"')];
    const { texts } = await play(space, calls, { args: ["--mcp-config", "../outside/mcp.json"] });
    expect(space.read("../home/started")).toStartWith(`${space.home}/runners/`);
    expect(texts[1]).toContain("The sandbox does not let commands write");
  },
);

test("file tools refuse a hook wherever git would run it from, and deny rules see through spelling", async () => {
  using space = guardedSpace({
    ".githooks/pre-commit": "true\n",
    "scripts/check": "true\n",
    "my keys/a": "",
  });
  space.shell(
    `ln -s ../scripts/check .githooks/pre-push; ${COMMIT_ALL}; git config core.hooksPath .githooks`,
  );
  space.settings({
    permissions: { deny: ["bash(git reset --hard*)", "bash(git\u00a0tag*)", "read(my\u00a0keys)"] },
  });
  const { texts, oks } = await play(space, [
    call("edit", { path: ".githooks/pre-commit", old: "true", new: "false" }),
    write(".githooks/post-merge"),
    call("delete", { path: "scripts/check" }),
    bash("git reset HEAD --hard"),
    bash("git tag a"),
    call("read", { path: "my keys/a" }),
    write(".husky/pre-commit"),
    "/sandbox allow .git/config",
    bash("git config core.hooksPath .husky/_"),
    write(".husky/pre-push"),
  ]);
  expect(oks).toEqual([false, false, false, false, false, false, true, true, false]);
  expect([...texts.slice(0, 3), texts.at(-1)]).toEqual(
    Array(4).fill(expect.stringContaining("which programs git runs")),
  );
  expect(texts.slice(3, 6)).toEqual(Array(3).fill(expect.stringContaining("denies this call")));
});

test.skipIf(!Bun.which("gpg-agent"))(
  "a signed commit names the sandbox, and the remedy lets it through",
  async () => {
    using space = guardedSpace();
    try {
      space.shell(`gpg -q --batch --passphrase '' --quick-generate-key 't <t@example.com>' ed25519 sign never
      gpgconf --kill gpg-agent; git init -q .; git config commit.gpgSign true`);
      const commit = bash("git commit --allow-empty -m signed");
      const [refused] = (await play(space, [commit])).texts;
      expect(refused).toContain(`gpg must write to ${space.env.HOME}/.gnupg`);
      expect((await play(space, [offerIn(refused), commit])).oks).toEqual([true]);
      expect(space.shell("git cat-file commit HEAD")).toContain("BEGIN PGP SIGNATURE");
    } finally {
      space.shell("gpgconf --kill gpg-agent");
    }
  },
);
