import { mkdirSync, readFileSync, readdirSync, writeFileSync } from "node:fs";
import { dirname, join, relative } from "node:path";
import { workspace } from "../support/plank.ts";

export const FIXTURES = join(import.meta.dir, "fixtures");

/** Trust is a hash of `.mcp.json`, so the paths of this machine reach it through variables. */
export const MCP_VARIABLES = {
  MOCK_RUNTIME: process.execPath,
  MOCK_SERVER: join(import.meta.dir, "../mcp/mock-server.ts"),
};

/** Latin-1 with CRLF and no final line break, which no round trip through text would keep. */
export const MENU = Buffer.from("caf\xe9 au lait\r\ncr\xe8me br\xfbl\xe9e\r\nprice: 3", "latin1");

export const WORKTREE = "side";

/** What differs between machines, in names and in contents. The longer hash comes first. */
export function placeholders(space, url) {
  const hash = Bun.CryptoHasher.hash("sha256", space.cwd, "hex");
  return [
    ["{{ROOT}}", space.root],
    ["{{SERVER}}", url],
    ["{{PROJECT_HASH_32}}", hash.slice(0, 32)],
    ["{{PROJECT_HASH_16}}", hash.slice(0, 16)],
  ];
}

/** Copies a tree byte for byte, apart from `swaps`. Latin-1 maps each byte to one character and back. */
export function copyTree(from, to, swaps, keep = () => true) {
  const swap = (text, encode = (value) => value) =>
    swaps.reduce((result, [old, fresh]) => result.replaceAll(encode(old), () => encode(fresh)), text);
  const asBytes = (text) => Buffer.from(text).toString("latin1");
  for (const entry of readdirSync(from, { recursive: true, withFileTypes: true })) {
    const path = relative(from, join(entry.parentPath, entry.name));
    if (entry.isFile() && keep(path)) {
      const target = join(to, swap(path));
      mkdirSync(dirname(target), { recursive: true });
      writeFileSync(target, swap(readFileSync(join(from, path), "latin1"), asBytes), "latin1");
    }
  }
}

export function git(space, ...args) {
  const identity = ["-c", "user.name=test", "-c", "user.email=test@example.com"];
  const { exitCode, stderr } = Bun.spawnSync(["git", ...identity, ...args], space);
  if (exitCode !== 0) {
    throw new Error(`git ${args.join(" ")}: ${stderr}`);
  }
}

export function makeRepository(space) {
  git(space, "init", "-q", "-b", "main");
  git(space, "add", "Makefile");
  git(space, "commit", "-q", "-m", "Start");
}

/** A workspace as the release left it. `sessions` has each one's id, and what the release sent on resuming it. */
export function restore(release, url) {
  const space = workspace();
  const swaps = placeholders(space, url);
  copyTree(join(FIXTURES, release, "home"), space.home, swaps);
  copyTree(join(FIXTURES, release, "project"), space.cwd, swaps);
  makeRepository(space);
  git(space, "worktree", "add", "-q", "-b", `worktree-${WORKTREE}`, `.plank/worktrees/${WORKTREE}`);
  Object.assign(space.env, MCP_VARIABLES);
  const stored = readFileSync(join(FIXTURES, release, "sessions.json"), "utf8");
  return Object.assign(space, { sessions: JSON.parse(stored.replaceAll("{{ROOT}}", () => space.root)) });
}

/** All that a request says, in order, whichever way its messages are split or joined. */
export function piecesOf({ messages }) {
  return messages
    .flatMap(({ content, tool_calls: calls = [] }) => [
      content,
      ...calls.flatMap((call) => [call.function.name, call.function.arguments]),
    ])
    .filter(Boolean);
}
