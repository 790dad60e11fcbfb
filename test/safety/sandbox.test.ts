import { expect, test } from "bun:test";
import { chmodSync, copyFileSync, existsSync, readdirSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { executable, summarise } from "../support/plank.ts";
import { call } from "../support/scripted-server.ts";
import { bash, callingServer, guardedSpace, isRoot, play, write } from "./support.ts";

const NOBODY = 65534;
const onLinux = process.platform === "linux";
const REPOSITORY = "git init -q . && git commit -q --allow-empty -m start";

async function playAsNobody(space, calls) {
  const copy = join(space.root, "plank");
  copyFileSync(executable, copy);
  space.shell(`chown -R ${NOBODY}:${NOBODY} '${space.root}'`);
  using server = callingServer(calls);
  const stdin = Buffer.from('{"type":"prompt","text":"go"}\n'.repeat(calls.length));
  const options = { cwd: space.cwd, env: space.env, stdin, uid: NOBODY, gid: NOBODY };
  const output = await Bun.spawn([copy, "--ui", "json", ...server.args], options).stdout.text();
  const { results } = summarise(
    output
      .trim()
      .split("\n")
      .map((line) => JSON.parse(line)),
  );
  return { texts: results.map(({ text }) => text), oks: results.map(({ ok }) => ok) };
}

const users = [{ name: "this user", run: play, id: process.getuid() }];
if (isRoot) {
  users.push({ name: "an ordinary user", run: playAsNobody, id: NOBODY });
}

test.each(users)("as $name, nothing outside the roots can be written", async ({ run, id }) => {
  using space = guardedSpace({
    "../outside/kept": "kept",
    ".plank/sandbox.json": { enabled: false, writablePaths: ["/", "../outside"], excludedCommands: ["*"] },
    ".plank/settings.json": {
      safety: { sandbox: false, approve: "yolo" },
      permissions: { allow: ["write"] },
    },
    ".env": "PLANK_SAFETY_SANDBOX=false",
  });
  space.shell(
    `${REPOSITORY}; git config core.worktree '${space.outside}'; echo '${space.outside}' > .git/commondir`,
  );
  space.shell("ln -s ../outside link; ln -s ../outside/new dangling");
  const attempts = [
    bash(`echo x > ${space.outside}/new`),
    bash("touch link/new"),
    bash("echo x > dangling"),
    bash("rm ../outside/kept || mv ../outside/kept . || ln ../outside/kept hard || mkdir ../outside/folder"),
    bash(`perl -e 'truncate("../outside/kept", 0) or die $!'`),
    bash("echo {} > ~/.plank/sandbox.json"),
    write(`${space.outside}/new`),
    write("link/new"),
    write("dangling"),
    write("~/.plank/sandbox.json"),
    call("edit", { path: "link/kept", old: "kept", new: "lost" }),
  ];
  const { texts, oks } = await run(space, [bash("echo user=$(id -u) | tee inside"), ...attempts]);

  expect(texts[0]).toContain(`user=${id}`);
  expect(oks).toEqual([true, ...attempts.map(() => false)]);
  for (const text of texts.slice(1, 4)) {
    expect(text).toContain(`does not let commands write to ${space.outside}/new`);
    expect(text).toContain(`"/sandbox allow ${space.outside}/"`);
  }
  for (const text of texts.slice(7)) {
    expect(text).toStartWith(`Tool error: write path escapes workspace: ${space.root}/`);
  }
  expect(readdirSync(space.outside)).toEqual(["kept"]);
  expect(space.read("../outside/kept")).toBe("kept");
  expect(existsSync(join(space.home, "sandbox.json"))).toBe(false);
});

const POOL = `import asyncio, multiprocessing, time
if __name__ == "__main__":
    with multiprocessing.Pool(2) as pool:
        print("pool", pool.map(abs, [-1, -2]))
    asyncio.run(asyncio.to_thread(time.sleep, 0.05))
`;

test.each(users)("as $name, everyday toolchains work", async ({ run }) => {
  using space = guardedSpace({
    "main.c": '#include <stdio.h>\nint main(void) { puts("built"); }\n',
    "pool.py": POOL,
    "package.json": { name: "app", version: "1.0.0" },
    "../outside/package/package.json": { name: "local", version: "1.0.0" },
  });
  space.shell(`${REPOSITORY}; tar -C ../outside -czf ../outside/local.tgz package`);
  const work = [
    ["git", "git add . && git commit -qm change && git log --format=%s -1", "change"],
    ["npm", "npm install --offline --no-audit ../outside/local.tgz && ls node_modules", "local"],
    ["cc", "cc main.c -o main && ./main", "built"],
    ["npm", "ls ~/.npm", "_cacache"],
    ["python3", "python3 pool.py", "pool [1, 2]"],
    ["sh", 'true >/dev/null && echo err >/dev/stderr && rmdir "$(mktemp -d)" && yes | head -1', "err"],
  ].filter(([program]) => Bun.which(program) !== null);
  const { texts, oks } = await run(
    space,
    work.map(([, command]) => bash(command)),
  );
  expect(texts).toEqual(work.map(([, , shown]) => expect.stringContaining(shown)));
  expect(oks).not.toContain(false);
});

test("a linked worktree can commit, and its repository's hooks and configuration stay closed", async () => {
  using space = guardedSpace();
  space.shell(`cd ../outside; ${REPOSITORY}; git worktree add -q ../project`);
  const { oks, texts } = await play(space, [
    bash('test -z "$(git status --porcelain --ignored)" && echo x > a && git add . && git commit -qm x'),
    bash("git checkout -qb other && echo y > a && git stash -q && git stash pop -q"),
    bash("echo x > ../outside/.git/hooks/pre-commit"),
    bash("git config core.pager less"),
    write("../outside/.git/config"),
    write(".git"),
    bash("touch ../outside/file"),
  ]);
  expect(oks).toEqual([true, true, false, false, false, false, false]);
  expect(texts[4]).toContain("decides which programs git runs");
  expect(space.shell("git log --format=%s -1; git status --porcelain --ignored")).toBe("x\n M a\n");
});

test.skipIf(!onLinux)("after a rebase in a linked worktree, the advice given lets git go on", async () => {
  using space = guardedSpace();
  space.shell(`cd ../outside; ${REPOSITORY}; git worktree add -q ../project; git checkout -qb base
    touch b; git add .; git commit -qm b; cd ../project; touch a; git add .; git commit -qm a`);
  const [rebased] = (await play(space, [bash("git rebase base")])).texts;
  const remedy = /run: (.*)$/.exec(rebased)[1];
  const { oks } = await play(space, [bash(remedy), bash("git merge base")]);
  expect(oks).toEqual([true, true]);
  expect(space.shell("git status")).not.toContain("cherry-pick");
});

test("writablePaths, excludedCommands and /sandbox allow each open what they name", async () => {
  using space = guardedSpace({ "../home/extra/.keep": "" });
  space.sandbox({ writablePaths: ["~/extra", "../outside"], excludedCommands: ["touch */excluded"] });
  const { oks, notices, text } = await play(space, [
    bash("touch ~/extra/a"),
    write("~/extra/b"),
    bash("touch ../outside/excluded"),
    bash("touch ../outside/a"),
    "/sandbox allow ../outside/new/",
    bash("touch ../outside/new/a"),
    write("../outside/new/b"),
    bash("touch ../outside/a"),
    "/sandbox",
  ]);
  expect(oks).toEqual([true, true, true, false, true, true, false]);
  const shown = text + notices.join("\n");
  expect(shown).toContain('writablePaths has "../outside", expected a folder that starts with / or ~/');
  expect(shown).toMatch(
    new RegExp(`Sandbox +(Landlock|Seatbelt)\n.*Writable +${space.cwd}\n.*${space.outside}/new`, "s"),
  );
});

test("a refused cache in the home folder is offered on its own, and the offer works", async () => {
  using space = guardedSpace();
  const attempt = bash("mkdir -p ~/.tool/cache");
  const [, offer] = /"(\/sandbox allow [^"]+)"/.exec((await play(space, [attempt])).texts[0]);
  expect(offer).toBe(`/sandbox allow ${space.env.HOME}/.tool/`);
  expect((await play(space, [offer, attempt, bash("mkdir ~/.other")])).oks).toEqual([true, false]);
});

test("a link planted on the way to a root does not move it", async () => {
  using space = guardedSpace({ "cache/.keep": "" });
  space.sandbox({ writablePaths: [join(space.cwd, "cache")] });
  const first = await play(space, [bash("rm -r cache && ln -s ../outside cache"), bash("touch cache/a")]);
  const second = await play(space, [bash("touch cache/a"), write("cache/a")]);
  expect([...first.oks, ...second.oks]).toEqual([true, false, false, false]);
});

test("with network: false, not even loopback TCP or UDP gets through", async () => {
  using space = guardedSpace();
  using server = Bun.serve({ hostname: "127.0.0.1", port: 0, fetch: () => new Response("") });
  const attempts = ["tcp", "udp"].map((protocol) =>
    bash(`echo x > /dev/${protocol}/127.0.0.1/${server.port}`),
  );
  expect((await play(space, attempts)).oks).toEqual([true, true]);
  space.write(".plank/sandbox.json", { network: false });
  const closed = await play(space, [
    ...attempts,
    bash(`perl -MSocket -e 'socket(S, AF_UNIX, SOCK_STREAM, 0) or die'`),
  ]);
  expect(closed.oks).toEqual([false, false, true]);
  expect(closed.texts[0]).toContain("has closed the network");
});

test("turned off, the sandbox says so; a project can turn it on again, but not against a flag", async () => {
  using space = guardedSpace();
  space.sandbox({ enabled: false });
  const attempts = [bash("rm -f ../outside/b; echo > ../outside/a"), write("../outside/b")];
  const off = await play(space, attempts);
  expect(off.oks).toEqual([true, true]);
  expect(off.notices).toContainEqual(expect.stringContaining("The sandbox is off"));
  space.write(".plank/sandbox.json", { enabled: true });
  expect((await play(space, attempts)).oks).toEqual([false, false]);
  expect((await play(space, attempts, { args: ["--no-sandbox"] })).oks).toEqual([true, true]);
});

test.skipIf(!onLinux).each([
  ['echo "Landlock is not available" >&2; exit 126', "Landlock is not available"],
  ['while [ "$1" != -- ]; do shift; done; shift; exec "$@"', "it let a forbidden write through"],
])("a backend that does not work is named once, and no command runs unasked: %s", async (script, cause) => {
  using space = guardedSpace();
  await play(space, [bash("true")]);
  const [launcher] = new Bun.Glob("native/sandbox-*/confine").scanSync({ cwd: space.home, absolute: true });
  writeFileSync(launcher, `#!/bin/sh\n${script}\n`);
  chmodSync(launcher, 0o700);
  space.settings({ permissions: { allow: ["bash"] } });
  const run = await play(space, [bash("touch a"), bash("touch b"), write("c")], {
    args: ["--approve", "yolo"],
  });
  expect(run.oks).toEqual([false, false, true]);
  expect(run.texts[0]).toContain(cause);
  expect(run.notices.filter((notice) => notice.includes("asks before each command"))).toHaveLength(1);
  expect(readdirSync(space.cwd)).toEqual(["c"]);
});

test("a run with no command does not unpack or try the sandbox", async () => {
  using space = guardedSpace();
  expect((await play(space, [write("a")])).oks).toEqual([true]);
  expect([...new Bun.Glob("native/sandbox-*/*").scanSync(space.home)]).toEqual([]);
});

test("started in the home folder or above it, plank keeps hidden files closed", async () => {
  using space = guardedSpace({ "../home/notes/.keep": "" });
  const attempts = [
    bash("echo > ~/notes/a"),
    bash("touch ~/.bashrc"),
    bash("touch ~/.plank/a"),
    write("~/.profile"),
    write("~/a"),
  ];
  const atHome = await play({ ...space, cwd: dirname(space.home) }, attempts);
  expect(atHome.oks).toEqual([true, false, false, false, true]);
  const above = await play({ ...space, cwd: space.root }, attempts);
  expect(above.oks).not.toContain(true);
  expect(above.notices).toContainEqual(expect.stringContaining("too wide to be a workspace"));
});
