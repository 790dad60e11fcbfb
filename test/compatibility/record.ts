// Has a released executable write a fixture: bun test/compatibility/record.ts EXECUTABLE NAME
// A fixture is evidence of what that release stored. Add one for a new release, and never rewrite an old one.
import { existsSync, writeFileSync } from "node:fs";
import { join, resolve } from "node:path";
import { eventually, runJson, workspace } from "../support/plank.ts";
import { call, scriptedServer } from "../support/scripted-server.ts";
import { KEY, startTerminal } from "../support/terminal.ts";
import {
  FIXTURES,
  MCP_VARIABLES,
  MENU,
  WORKTREE,
  copyTree,
  makeRepository,
  piecesOf,
  placeholders,
} from "./fixture.ts";

const [executable, release] = process.argv.slice(2);
if (release === undefined || existsSync(join(FIXTURES, release))) {
  throw new Error("Give the executable, and a name that no fixture has.");
}

const STORED_AT_HOME =
  /^(sessions\/\w+\.jsonl|undo\/|visited\/|memory-queue\/.*json$|MEMORY|(settings|trust)\.json|(memory-log|prompts)\.jsonl)/;

using space = workspace({
  Makefile: "all:\n",
  "notes.txt": "The kettle is in the attic.\n",
  "menu.txt": MENU,
  "old.sh": "echo old\n",
  ".plank/settings.json": '{ "lsp": { "enabled": true } }\n',
  ".plank/hooks.json":
    '{ "UserPromptSubmit": [{ "hooks": [{ "type": "command", "command": "echo $HOOK_SAYS" }] }] }\n',
  ".plank/skills/tidy/SKILL.md": "---\ndescription: Tidy a file.\n---\nSort the lines of $ARGUMENTS.\n",
  ".mcp.json":
    '{ "mcpServers": { "mock": { "command": "${MOCK_RUNTIME}", "args": ["${MOCK_SERVER}", "{}"] } } }\n',
});
space.executable = resolve(executable);
Object.assign(space.env, MCP_VARIABLES);
makeRepository(space);
const replies = [];
using model = scriptedServer(() => replies.shift());

/** Returns the id of the session that the run ended in. */
async function converse(prompts, script = [], { args = [], env } = {}) {
  replies.push(...script);
  const run = await runJson(space, [...model.args, ...args], prompts, { env });
  if (replies.length > 0 || run.ends.some((end) => end !== "done") || run.results.some(({ ok }) => !ok)) {
    throw new Error(`The script went astray: ${run.stdout}${run.stderr}`);
  }
  return run.events.findLast(({ type }) => type === "session").id;
}

// Only a person can trust a file, or decline an AGENTS.md.
await using terminal = startTerminal(space, model.args, { columns: 160 });
for (let answered = 0; answered < 4; answered++) {
  const screen = await terminal.see((text) => text.split("◇").length > answered && /◆[^◇■]*└$/.test(text));
  await terminal.answer(/◆.*AGENTS\.md/.test(screen) ? "no" : "yes");
}
await terminal.send("/remember user [feedback] [pinned] answers in haiku");
await eventually(() => existsSync(join(space.home, "memory-log.jsonl")));
await terminal.ready();
terminal.type(KEY.leave);
await terminal.exited();

await converse([
  "/remember [reference] the runbook is in the wiki",
  "/config sampling.temperature 0.25",
  "/config engine.ctx 48k",
  '/config permissions.deny ["read(*.vault)"]',
]);

const ids = {};
ids.plain = await converse(
  ["What does @notes.txt say?", "!echo typed", "/checkpoint early", "Use $tidy and the mock", "Note it"],
  [
    { thinking: "It is attached.", text: "The kettle is in the attic." },
    call("tool_search", { query: "mock echo" }),
    call("use_tool", { name: "mcp__mock__echo", arguments: { word: "naïve ☕" } }),
    call("bash", { command: "echo ran" }),
    "Tidied.",
    call("remember", { text: "releases are cut on Fridays" }),
    "Noted.",
  ],
);
ids.compacted = await converse(
  ["Read the notes", "Explain at length", "Thanks", "/compact", "And then?"],
  [
    call("read", { path: "notes.txt" }),
    "They are about a kettle.",
    Array.from({ length: 60 }, (_, index) => `Point ${index} concerns the kettle.`).join(" "),
    "You are welcome.",
    "Goal: find the kettle. Done: it is in the attic.",
    "Then make tea.",
  ],
);
ids.planning = await converse(
  ["Plan the move"],
  [call("ExitPlanMode", { plan: "# Move the kettle\n\n1. Fetch a ladder." })],
  { args: ["--plan"] },
);
ids.tasks = await converse(
  ["List the chores"],
  [
    call("task", { op: "add", tasks: ["Fetch a ladder", "Climb it"] }),
    call("task", { op: "update", id: 1, status: "completed" }),
    "One is left.",
  ],
);
ids.subagent = await converse(
  ["Delegate the search"],
  [
    call("agent", { name: "explore", task: "Find the kettle" }),
    call("search", { query: "attic" }),
    "notes.txt puts it in the attic.",
    "The subagent found it.",
  ],
);
ids.forked = await converse(
  ["First thought", "/checkpoint one", "Dropped thought", "/rollback one", "/fork", "Forked thought"],
  ["First answer.", "Dropped answer.", "Forked answer."],
);
ids.worktree = await converse(["Work apart"], [call("EnterWorktree", { name: WORKTREE }), "I have moved."]);
ids.changes = await converse(
  ["Raise the price", "Replace the script"],
  [
    call("edit", { path: "menu.txt", old: "price: 3", new: "price: 4" }),
    "Raised.",
    call("delete", { path: "old.sh" }),
    call("write", { path: "bin/new.sh", content: "echo new\n" }),
    "Replaced.",
  ],
);
// A headless run leaves its turn in the memory queue.
ids.queued = await converse(["I always drink oolong"], ["Good choice."], {
  env: { PLANK_MEMORY_MIN_TURN_SECONDS: "0" },
});

const sessions = {};
for (const [kind, id] of Object.entries(ids)) {
  await converse(["Go on"], ["Yes."], { args: ["--resume", id, "--no-session"] });
  const request = model.requests.at(-1);
  sessions[kind] = { id, tools: request.tools.map((tool) => tool.function.name), pieces: piecesOf(request) };
}

const folder = join(FIXTURES, release);
const swaps = placeholders(space, model.url).map((pair) => pair.toReversed());
copyTree(space.home, join(folder, "home"), swaps, (path) => STORED_AT_HOME.test(path));
copyTree(space.cwd, join(folder, "project"), swaps, (path) => !/^(\.git|\.plank\/worktrees)\//.test(path));
writeFileSync(
  join(folder, "sessions.json"),
  `${JSON.stringify(sessions, undefined, 2).replaceAll(space.root, "{{ROOT}}")}\n`,
);
