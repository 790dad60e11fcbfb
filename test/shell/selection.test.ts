import { afterAll, beforeAll, expect, test } from "bun:test";
import { join } from "node:path";
import { compileNative } from "../../native/toolchain/compile.ts";
import { hostTarget } from "../../native/toolchain/target.ts";
import { workspace } from "../support/plank.ts";

const space = workspace();
const output = join(space.root, "select");

beforeAll(async () => {
  const sources = ["fixtures/select.cpp", "../../native/jobs/processes.cpp"].map((path) =>
    join(import.meta.dir, path),
  );
  await compileNative({ target: hostTarget(), kind: "program", sources, flags: [], libraries: [], output });
});
afterAll(() => space[Symbol.dispose]());

function select(args, input = "") {
  const { stdout } = Bun.spawnSync([output, ...args], { stdin: Buffer.from(input) });
  return stdout.toString().split("\n").filter(Boolean).map(Number);
}

test("a sweep takes the job's session, descendants and known processes, and nothing else", () => {
  // Each row: id, parent, group, session, start time.
  const others = {
    init: "1 0 1 1 0",
    plank: "50 1 50 40 5",
    "the keeper": "100 50 100 100 10",
    "another job's keeper": "200 50 200 200 10",
    "another job": "201 200 201 200 11",
    "someone's orphan": "300 1 300 300 12",
    "a stranger with the id of a known process": "107 1 107 107 90",
    "that stranger's child": "301 107 107 107 91",
    "a child of an earlier process with a member's id": "302 101 302 302 3",
  };
  const members = {
    "a grandchild in a new session, listed before its parent": "90 104 104 104 15",
    "the command": "101 100 101 100 11",
    "in another group": "102 101 102 100 12",
    "an orphan": "103 1 101 100 12",
    "in a new session": "104 102 104 104 13",
    "an adopted daemon": "105 100 105 105 14",
    "known, then orphaned in a new session": "106 1 106 106 14",
  };
  const listing = [...Object.values(others), ...Object.values(members)].map((row) => `0 ${row}`);
  const known = ["1 106 101 106 106 14", "1 107 101 107 107 14"];
  const selected = select(["100", "given"], [...listing, ...known].join("\n"));
  expect(selected.sort((left, right) => left - right)).toEqual([90, 101, 102, 103, 104, 105, 106]);
});

test("among this machine's processes it finds exactly a session's own, whatever they are named", async () => {
  // The name imitates the fields that follow it in /proc. Each `cat` ends with the pipe.
  const script = `exec 3<&0; ln -s "$(command -v cat)" 'a) S 1 1 1'
    cat <&3 & first=$!; './a) S 1 1 1' <&3 & echo $first $!; wait`;
  const start = () =>
    Bun.spawn(["sh", "-c", script], { cwd: space.cwd, detached: true, stdin: "pipe", stderr: "ignore" });
  for (const leader of [start(), start()]) {
    const { value } = await leader.stdout.getReader().read();
    const children = Buffer.from(value).toString().trim().split(" ").map(Number);
    expect(new Set(select([String(leader.pid)]))).toEqual(new Set(children));
    await leader.stdin.end();
    await leader.exited;
  }
});
