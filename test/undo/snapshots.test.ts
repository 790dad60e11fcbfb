import { expect, test } from "bun:test";
import { existsSync, lstatSync, rmSync, truncateSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { nobody } from "../../src/core/person.ts";
import { Copies } from "../../src/features/undo/copies.ts";
import { Snapshot } from "../../src/features/undo/snapshot.ts";
import { lastingStamp } from "../../src/features/undo/stamp.ts";
import { LEAST_FOR_THREAD, Sweeper } from "../../src/features/undo/sweep.ts";
import { isTooLargeIfIgnored } from "../../src/platform/files/ignored.ts";
import { eventually, workspace } from "../support/plank.ts";
import { COMMIT_ALL, agentIn, sh, treeOf } from "./support.ts";

const many = (folder, count) =>
  Object.fromEntries(
    Array.from({ length: count }, (_, index) => [`${folder}/${index % 10}/${index}`, `${index % 7}`]),
  );

function snapshotOf({ cwd, home }) {
  const scope = { root: cwd, home, mostFiles: 1e5, mostBytes: 1e9, signal: new AbortController().signal };
  return new Snapshot(scope, new Copies(home, false, 1e9));
}

test("ten times the files is at most twelve times the work, and no file is read twice, even by the next plank", async () => {
  const looked = [];
  for (const count of [100, 1000]) {
    using space = workspace(many("src", count));
    const paths = Object.keys(treeOf(space.cwd)).map((name) => join(space.cwd, name));
    await eventually(() => paths.every((path) => lastingStamp(lstatSync(path), Date.now())));
    const snapshot = snapshotOf(space);
    await snapshot.take();
    snapshot.store();
    expect(snapshot.work.read).toBe(count);
    space.write("src/0/0", "changed");
    expect((await snapshot.take()).map(({ path }) => path)).toEqual([join(space.cwd, "src/0/0")]);
    expect(snapshot.work.read).toBe(1);
    looked.push(snapshot.work.looked);
    const next = snapshotOf(space);
    await next.take();
    // A tree as small as the first is not worth a stored listing.
    expect(next.work.read).toBe(count === 100 ? 100 : 1);
  }
  expect(looked[1]).toBeLessThanOrEqual(12 * looked[0]);
});

test("two threads together find the changes in every part of a large tree", async () => {
  using space = workspace({ a: "1", b: "1" });
  const stamp = (name) => lastingStamp(lstatSync(join(space.cwd, name)), Infinity);
  const spelled = (index) => `${space.cwd}/${"./".repeat(index % 100)}${"/".repeat(index / 100)}`;
  const names = Array.from({ length: LEAST_FOR_THREAD + 1 }, (_, index) => (index % 7 ? "a" : "b"));
  const stamps = { a: stamp("a"), b: stamp("b") };
  const tree = new Map(names.map((name, index) => [spelled(index) + name, { stamp: stamps[name] }]));
  space.write("b", "22");
  const stop = new AbortController();
  const stale = await new Sweeper(stop.signal).stale(tree);
  stop.abort();
  expect(tree.size).toBe(names.length);
  expect([...stale]).toEqual([...tree.keys()].filter((path) => path.endsWith("b")));
});

test("a stamp is not trusted until the file system's clock has moved on", () => {
  const trusted = (ctimeMs, age) => lastingStamp({ ctimeMs }, ctimeMs + age) !== undefined;
  expect([trusted(1000.5, 10), trusted(1000.5, 60), trusted(2000, 1999), trusted(2000, 2200)]).toEqual([
    false,
    true,
    false,
    true,
  ]);
});

test("small ignored files come back, large ones are named, and caches make no turn", async () => {
  const files = {
    ".gitignore": ".env\nbuild\nkeys\n",
    ".env": "A=1",
    "keys/id": "k",
    "lib/node_modules/x": "tracked",
  };
  using space = workspace({ ...files, ...many("build", 201), ...many("untracked", 201) });
  sh(space, "git init -q . && git add lib");
  expect(["keys", "build"].map((name) => isTooLargeIfIgnored(join(space.cwd, name)))).toEqual([false, true]);
  await using agent = agentIn(space);
  await agent.turn("git clean -qfdx; rm -r lib");
  await agent.turn("mkdir __pycache__; echo 1 > __pycache__/a.pyc");
  expect(agent.said).toEqual([
    expect.stringMatching(/^Changed 206 files: .* \/undo does not cover build\.$/),
  ]);
  expect(await agent.command("undo")).toEndWith(
    "Skipped: There is no copy of build (ignored by git, and large).",
  );
  expect(Object.keys(files).map((name) => space.read(name))).toEqual(Object.values(files));
  expect(space.read("untracked/0/200")).toBe("4");
});

test("a folder that grows large or shrinks is not taken for deleted or new files", async () => {
  using space = workspace({ ".gitignore": "out\n", "out/old": "1" });
  sh(space, "git init -q .");
  await using agent = agentIn(space);
  await agent.turn("echo 2 > out/old; head -c 2000000 /dev/zero > out/big");
  expect(await agent.command("undo")).toBe("Restored out/old");
  await agent.turn("echo 3 > out/big");
  await agent.command("undo", "skip");
  expect([space.read("out/old"), space.read("out/big")]).toEqual(["1", "3\n"]);
});

test("a hard link that the turn made is parted, and one that was there stays", async () => {
  using space = workspace({ a: "1", b: "2", c: "3" });
  sh(space, "ln c d");
  await using agent = agentIn(space);
  const before = treeOf(space.cwd);
  // `a` ends with its own inode and the content of `b`, as when a freed inode is used again.
  await agent.turn("cat b > a; ln -f a b; echo more >> c");
  await agent.command("undo");
  expect([treeOf(space.cwd), lstatSync(join(space.cwd, "d")).nlink]).toEqual([before, 2]);
});

test("what cannot be protected is said once, and never claimed as undone", async () => {
  using space = workspace({ a: "1", huge: "", "nested/b": "2" });
  truncateSync(join(space.cwd, "huge"), 101e6);
  sh(space, "mkfifo pipe; git init -q nested");
  using server = Bun.listen({ unix: join(space.cwd, "socket"), socket: { data() {} } });
  await using agent = agentIn(space);
  await agent.turn("echo 2 > a");
  await agent.turn("rm huge");
  expect(await agent.command("undo")).toStartWith(
    "Nothing was undone.\nThere is no copy of huge (over 100 MB).",
  );
  await agent.turn("rm -rf nested");
  expect(await agent.command("undo")).toBe(
    "Restored nested/b\nSkipped: There is no copy of nested/.git (a repository's history).",
  );
  expect(agent.said.filter((text) => !text.startsWith("Changed"))).toEqual([
    "/undo cannot protect huge (over 100 MB), nested/.git (a repository's history), pipe (a socket, pipe or device), socket (a socket, pipe or device).",
  ]);
  expect([space.read("a"), existsSync(server.unix)]).toEqual(["2\n", true]);
});

// A Mac's disk refuses such a name.
test.skipIf(process.platform === "darwin")(
  "a new file whose name is not UTF-8 is named, and stays",
  async () => {
    using space = workspace();
    await using agent = agentIn(space);
    await agent.turn(`touch "$(printf 'a\\377')"`);
    expect(await agent.command("undo")).toContain("no copy of it can be kept (its name is not UTF-8)");
  },
);

test("past the limits, commands still run, and files that were held stay protected", async () => {
  using space = workspace({ a: "1" });
  await using agent = agentIn(space, { settings: { "undo.maxFiles": 4 } });
  await agent.turn("rm a; touch 1 2 3 4 5");
  await agent.turn("rm 1");
  expect(agent.said.filter((text) => text.includes("has more than 4 files (undo.maxFiles)"))).toHaveLength(1);
  expect(await agent.command("undo")).toStartWith("Nothing was undone.\nCommands ran with no whole snapshot");
  await agent.command("undo", "skip");
  expect(await agent.command("undo")).toStartWith("Restored a\nSkipped: Commands ran");
});

test("with no room for copies, work goes on and the undo is not claimed", async () => {
  using space = workspace({ a: "1" });
  writeFileSync(join(space.home, "undo"), "in the way");
  await using agent = agentIn(space);
  await agent.turn("echo 2 > a");
  await agent.turn("echo 3 > a");
  expect(agent.said.filter((text) => text.includes("no copy can be written"))).toHaveLength(1);
  expect(await agent.command("undo")).toStartWith("Nothing was undone.");
  rmSync(join(space.home, "undo"));
  await agent.turn("rm a");
  expect([await agent.command("undo"), space.read("a")]).toEqual(["Restored a", "3\n"]);
});

test("another plank's pruning spares a command under way, and is made good before the next", async () => {
  using space = workspace({ a: "1", b: "2" });
  await using agent = agentIn(space);
  const prune = async () => {
    using elsewhere = workspace({ c: "3" });
    await using other = agentIn({ ...elsewhere, home: space.home }, { settings: { "undo.maxGb": 0 } });
    await other.turn("true");
  };
  await agent.undo.watch(space.cwd, new AbortController().signal, () =>
    prune().then(() => sh(space, "rm a")),
  );
  expect(await agent.command("undo")).toBe("Restored a");
  await prune();
  await agent.turn("rm b");
  expect(await agent.command("undo")).toBe("Restored b");
});

test("if HEAD has moved, /undo asks first, and it leaves git's index, refs and stash alone", async () => {
  using space = workspace({ a: "1" });
  sh(space, `${COMMIT_ALL}; git pack-refs --all`);
  const answers = [false, true];
  const asked = [];
  const confirm = async (question) => asked.push(question) && answers.shift();
  await using agent = agentIn(space, { person: { ...nobody, present: true, confirm } });
  await agent.run("echo 2 > a");
  expect(agent.undo.headMove()).toBeUndefined();
  await agent.run("git commit -qam second");
  expect(agent.undo.headMove()).toMatch(/^HEAD has moved from \w{7} to \w{7}$/);
  agent.end();
  const git = treeOf(join(space.cwd, ".git"));
  expect([await agent.command("undo"), await agent.command("undo")]).toEqual([
    "Nothing was undone.",
    "Restored a",
  ]);
  expect(asked[0]).toStartWith("HEAD has moved from");
  expect(treeOf(join(space.cwd, ".git"))).toEqual(git);
});

test("undoing git init or rm -rf .git leaves no half of a repository", async () => {
  using space = workspace({ a: "1" });
  await using agent = agentIn(space);
  await agent.turn("git init -q .");
  expect(await agent.command("undo", "skip")).toStartWith("Skipped: .git stays");
  expect(existsSync(join(space.cwd, ".git/config"))).toBe(true);
  await agent.turn("rm -rf .git");
  expect(await agent.command("undo")).toContain("There is no copy of .git");
  expect(existsSync(join(space.cwd, ".git"))).toBe(false);
});

test("undoing a move of .git never removes the history, and a folder made anew makes no turn", async () => {
  using space = workspace({ a: "1", "node_modules/p": "1" });
  sh(space, COMMIT_ALL.replace("-A", "a"));
  const head = sh(space, "git rev-parse HEAD");
  await using agent = agentIn(space);
  await agent.turn("rm -r node_modules; mkdir node_modules");
  expect(await agent.command("undo")).toBe("Nothing to undo.");
  await agent.turn("mv .git old");
  expect(await agent.command("undo")).toBe("Removed old\nRestored .git");
  await agent.turn("mv .git old; git init -q --template= .");
  expect(await agent.command("undo", "yes")).toContain("so old stays");
  expect(sh(space, "git --git-dir=old rev-parse HEAD")).toBe(head);
});

test("a turn can be discarded while it runs, and each discarded state comes back", async () => {
  using space = workspace({ a: "1", mine: "1" });
  await using agent = agentIn(space);
  await agent.turn("echo earlier > b");
  expect((await agent.undo.discardTurn()).made).toEqual([]);
  for (const attempt of ["first", "second"]) {
    await agent.run(`printf ${attempt} > a`);
    space.write("mine", attempt);
    expect(agent.undo.changedInTurn()).toEqual([join(space.cwd, "a")]);
    await agent.undo.discardTurn();
    expect([agent.undo.changedInTurn(), space.read("a"), space.read("mine")]).toEqual([[], "1", attempt]);
  }
  await agent.command("redo", "2");
  expect([space.read("a"), space.read("b")]).toEqual(["first", "earlier\n"]);
});
