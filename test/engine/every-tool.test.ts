// A scripted server hands dispatch each call as it is. A reciting model must get the same calls through the local engine.
import { afterAll, beforeAll, expect, test } from "bun:test";
import * as fc from "fast-check";
import { configure, mock } from "../mcp/support.ts";
import { RECITED_FAMILIES, cue, reciter, sayer } from "../models/reciter.ts";
import { runJson, workspace } from "../support/plank.ts";
import { call, scriptedServer } from "../support/scripted-server.ts";

const FLAGS = ["--approve", "yolo", "--max-steps", "200", "-n", "250"];
/** Every subagent says this. A skeptic that said anything else would be forced off its script, into random tokens. */
const REPORT = JSON.stringify({ assessment: "inconclusive", reason: "Unsure.", evidence: ["None."] });
const searchEngine = Bun.serve({
  hostname: "127.0.0.1",
  port: 0,
  fetch: () => Response.json({ results: [] }),
});
afterAll(() => searchEngine.stop(true));

function project() {
  const space = workspace({
    "app.py": "limit = 10\n",
    "src/app.py": "def parse_args(): pass\n",
    "old.txt": "",
  });
  const line = "git init -q && git add . && git -c user.name=t -c user.email=t@example.com commit -qm one";
  expect(Bun.spawnSync(["sh", "-c", line], { cwd: space.cwd, env: space.env }).success).toBe(true);
  space.settings({
    tools: { applyPatch: true },
    agent: { loopGuard: false },
    lsp: { enabled: true },
    web: { searxngUrl: searchEngine.url.origin },
    // Its example names a host on the internet, so that call stops at the gate.
    permissions: { deny: ["visit_page"] },
  });
  return space;
}

async function viaServer(space, script, prompts) {
  const isSubagent = ({ messages }) => JSON.stringify(messages).includes("You are now a subagent");
  const replies = script.values();
  using server = scriptedServer((body) => (isSubagent(body) ? REPORT : (replies.next().value ?? "Done.")));
  return await runJson(space, [...server.args, ...FLAGS], prompts);
}

async function viaEngine(space, family, calls, prompts) {
  const say = sayer(family, null);
  const opening = /^(?:qwen3\.5|glm)$/.test(family) ? "</think>" : "";
  // Each step costs more than a call does. gpt-oss makes one call a reply, and a search must be read before its tool is called.
  const size = family === "gpt-oss" || calls[0][0] === "tool_search" ? 1 : 8;
  const replies = Map.groupBy(calls, (_, index) => Math.floor(index / size)).values();
  const lines = [
    ...replies.map((each) => opening + say("", ...each)),
    opening + say("Done."),
    cue("You are now a subagent"),
    opening + say(REPORT),
  ];
  return runJson(space, ["-m", await reciter(family, lines), "-t", "1", ...FLAGS], prompts, {
    env: { PLANK_CONTEXT_PROMPT: "full" },
  });
}

const throughUseTool = ([name, args]) => ["use_tool", { name, arguments: args }];

const outcomes = ({ calls, results }) =>
  calls.map(({ name, arguments: args }, index) => ({ name, args, ok: results[index].ok }));

/** A refusal lists every tool, and shows a tool's example. */
async function readExamples() {
  using space = project();
  const listing = await viaServer(space, [call("no_such_thing")], ["Go"]);
  const names = /The tools are: (.*)\./.exec(listing.results[0].text)[1].split(", ");
  const calls = names.map((name) => ({ name, arguments: "[1, 2]" }));
  const { results } = await viaServer(space, [{ calls }], ["Go"]);
  const examples = results.map(({ text }, index) => [
    names[index],
    JSON.parse(/^Example: (.*)$/m.exec(text)[1]),
  ]);
  // Plan mode refuses changes, and leaving it ends the turn.
  const rank = ([name]) => ["EnterPlanMode", "ExitPlanMode"].indexOf(name);
  return examples.toSorted((left, right) => rank(left) - rank(right));
}

let examples;
let expected;

beforeAll(async () => {
  examples = await readExamples();
  using space = project();
  const script = examples.map(([name, args]) => call(name, args));
  expected = outcomes(await viaServer(space, script, ["Go"]));
  expect(expected).toHaveLength(examples.length);
  expect(expected.filter(({ ok }) => ok).length).toBeGreaterThan(20);
}, 120_000);

test.each(RECITED_FAMILIES.flatMap((family) => ["directly", "through use_tool"].map((way) => [family, way])))(
  "%s: every tool's example runs %s",
  async (family, way) => {
    using space = project();
    const calls = way === "directly" ? examples : examples.map(throughUseTool);
    expect(outcomes(await viaEngine(space, family, calls, ["Go"]))).toEqual(expected);
  },
);

/** For each tool, each argument with the names that it may go by. */
const SPELLINGS = {
  search: [
    ["query|pattern", "limit"],
    ["path|directory", "."],
    ["regex", false],
    ["context|-C", 2],
  ],
  read: [
    ["path|file_path", "app.py"],
    ["start_line|offset", 1],
    ["max_lines|limit", 5],
  ],
  write: [
    ["path|file", "made.json"],
    ["content|text", '{"a": [1, 2]}\n'],
  ],
  bash: [
    ["command|cmd", "echo 12"],
    ["timeout_sec|timeout", 30],
    ["background", false],
  ],
};

const spelledCall = fc.constantFrom(...Object.entries(SPELLINGS)).chain(([name, members]) => {
  const spelled = members.map(([keys, value]) =>
    fc.constantFrom(...keys.split("|")).map((key) => [key, value]),
  );
  return fc
    .tuple(...spelled, fc.constant(["description", "Why I call it"]))
    .chain((entries) => fc.shuffledSubarray(entries, { minLength: entries.length }))
    .chain((entries) => {
      const direct = [name, Object.fromEntries(entries)];
      const inverted = ["use_tool", { arguments: direct[1], name }];
      return fc.constantFrom(direct, direct, throughUseTool(direct), inverted);
    })
    .map((written) => {
      const args = Object.fromEntries(members.map(([keys, value]) => [keys.split("|")[0], value]));
      return { written, meant: { name, args, ok: true } };
    });
});

test.each(RECITED_FAMILIES)("%s: arguments come in any order, by any known name", async (family) => {
  using space = project();
  const cases = await fc.sample(spelledCall, { seed: RECITED_FAMILIES.indexOf(family), numRuns: 24 });
  const run = await viaEngine(
    space,
    family,
    cases.map(({ written }) => written),
    ["Go"],
  );
  expect(outcomes(run)).toEqual(cases.map(({ meant }) => meant));
});

test.each(RECITED_FAMILIES)("%s: an MCP tool that was found takes every kind of argument", async (family) => {
  using space = workspace();
  const properties = {
    title: { type: "string" },
    size: { type: "number" },
    tags: { type: "array" },
    more: {},
  };
  const ticket = {
    name: "ticket",
    description: "Files a ticket.",
    inputSchema: { type: "object", properties },
  };
  configure(space, { desk: mock({ tools: [ticket] }) });
  const args = { more: { due: "soon", n: [1] }, tags: ["a", 2], size: 1.5, title: "12" };
  const found = ["mcp__desk__ticket", args];
  const calls = [["tool_search", { query: "file a ticket" }], found, throughUseTool(found)];
  const { results } = await viaEngine(space, family, calls, ["Go"]);
  expect(results[0].text).toContain("mcp__desk__ticket");
  expect(results.slice(1).map(({ text }) => JSON.parse(text.slice("ticket ".length)))).toEqual([args, args]);
});
