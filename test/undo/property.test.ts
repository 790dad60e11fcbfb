import { expect, test } from "bun:test";
import { cpSync, rmSync } from "node:fs";
import { join } from "node:path";
import * as fc from "fast-check";
import { outermostMissingFolder, realName } from "../../src/platform/files/change.ts";
import { readEntry } from "../../src/platform/files/entry.ts";
import { workspace } from "../support/plank.ts";
import { COMMIT_ALL, agentIn, sh, treeOf } from "./support.ts";

const FILES = {
  ".gitattributes": "* text eol=crlf\n",
  ".gitignore": ".env\n",
  ".env": "KEY=1\n",
  a: "one\n",
  b: "two\r\nmixed\n",
  "src/c": "\0\xff",
  "src/deep/d": "four\n",
};
/** The user edits these. The agent may too, and they never become folders. */
const SHARED = ["a", "notes", ".env"];
const OTHERS = ["b", "src", "src/c", "src/deep", "src/deep/d", "new", "new/e"];

const any = fc.constantFrom(...SHARED, ...OTHERS);
const other = fc.constantFrom(...OTHERS);
const command = fc.oneof(
  any.map((path) => `rm -rf ${path}`),
  fc.tuple(any, other).map(([from, to]) => `mv ${from} ${to}`),
  any.map((path) => `sed -i.bak s/o/0/ ${path}`),
  any.map((path) => `echo more >> ${path}`),
  fc
    .tuple(fc.constantFrom("700", "755", "u+x"), any)
    .map(([mode, path]) => `test -L ${path} || chmod ${mode} ${path}`),
  other.map((path) => `rm -rf ${path}; ln -s b ${path}`),
  fc.tuple(other, other).map(([from, to]) => `ln -f ${from} ${to}`),
  other.map((path) => `rm -f ${path}; mkdir -p ${path}/empty`),
  fc.constantFrom("git checkout -q -- .", "git reset -q --hard", "git clean -qfdx", "git checkout -qf HEAD~"),
);
const userEdit = fc.record({ user: fc.constantFrom(...SHARED) });
const call = fc.oneof(
  { arbitrary: fc.record({ command }), weight: 4 },
  fc.record({ tool: fc.constantFrom("write", "delete"), path: any }),
  userEdit,
);
const move = fc.oneof(
  { arbitrary: fc.record({ calls: fc.array(call, { minLength: 1, maxLength: 4 }) }), weight: 3 },
  { arbitrary: fc.constant("undo"), weight: 3 },
  { arbitrary: fc.constant("redo"), weight: 2 },
  userEdit,
);

/** Adds to `changes` what differs between two trees. A file that someone changed between two calls is `mixed`. */
function noteChanges(changes, before, after) {
  for (const path of Object.keys({ ...before, ...after }).filter((each) => before[each] !== after[each])) {
    const earlier = changes.get(path) ?? { before: before[path], after: before[path] };
    changes.set(path, {
      ...earlier,
      after: after[path],
      mixed: earlier.mixed || earlier.after !== before[path],
    });
  }
  return changes;
}

function withoutChanges(tree, changes) {
  const back = [...changes].filter(([path, { after, mixed }]) => !mixed && tree[path] === after);
  return { ...tree, ...Object.fromEntries(back.map(([path, { before }]) => [path, before])) };
}

async function useTool({ undo }, space, { tool, path: name }, text) {
  const path = join(space.cwd, name);
  try {
    const before = readEntry(path, name);
    const after = tool === "write" ? { kind: "file", bytes: Buffer.from(text) } : undefined;
    if (realName("/", path) === path && (after ?? before)) {
      undo.commit([{ path, before, after, ownFolder: outermostMissingFolder(path) }]);
    }
  } catch (error) {
    expect(error.message).toMatch(/is a folder|is a file/);
  }
}

async function play(space, moves) {
  await using agent = agentIn(space);
  const look = () => treeOf(space.cwd);
  const [turns, undone] = [[], []];
  let edits = 0;
  const edit = (name) => {
    // As an editor saves, so that a hard link to the file is left behind.
    rmSync(join(space.cwd, name), { force: true });
    space.write(name, `the user's ${++edits}\n`);
  };
  for (const next of moves) {
    const before = look();
    if (next === "undo" || next === "redo") {
      if (next === "redo" && undone.length === 0) {
        continue;
      }
      const { turn, made = turn } = (next === "undo" ? turns : undone).pop() ?? { turn: new Map() };
      await agent.command(next, "yes skip");
      expect(look()).toEqual(withoutChanges(before, made));
      const did = noteChanges(new Map(), before, look());
      if (next === "redo") {
        turns.push({ turn });
      } else if (did.size > 0) {
        undone.push({ turn, made: did });
      } else if (turn.size > 0) {
        undone.length = 0;
      }
    } else if (next.user) {
      edit(next.user);
    } else {
      const turn = new Map();
      for (const step of next.calls) {
        const earlier = look();
        if (step.user) {
          edit(step.user);
        } else {
          await (step.tool ? useTool(agent, space, step, `written ${++edits}\n`) : agent.run(step.command));
          noteChanges(turn, earlier, look());
        }
      }
      agent.end();
      if (turn.size > 0) {
        turns.push({ turn });
        undone.length = 0;
      }
    }
  }
}

test("any run of undo and redo over random turns gives exactly the expected tree", async () => {
  using origin = workspace(FILES);
  sh(origin, `${COMMIT_ALL}; echo next >> b; chmod +x a; git commit -qam second; echo unsaved >> src/deep/d`);
  const property = fc.asyncProperty(fc.array(move, { minLength: 6, maxLength: 12 }), async (moves) => {
    using space = workspace();
    cpSync(origin.cwd, space.cwd, { recursive: true });
    await play(space, moves);
  });
  await fc.assert(property, { seed: 18, numRuns: Number(process.env.RUNS ?? 40) });
});
