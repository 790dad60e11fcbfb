import { expect, test } from "bun:test";
import { GENERAL } from "../../src/features/subagents/definition.ts";
import { Team } from "../../src/features/subagents/team.ts";
import { memoryConversation } from "../../src/session/memory.ts";

const ISOLATED = { ...GENERAL, name: "solo", isolated: true };

/** One subagent of one step, whose generation is `work`. */
async function runOne(assignment, work, worktrees) {
  const folders = [];
  const host = {
    settings: {
      "agents.maxDepth": 1,
      "agents.maxLive": 1,
      "agents.maxSteps": 5,
      "agents.maxResultSchemaRetries": 0,
    },
    engines: {
      engine: {},
      async generate(generation, { queueing }) {
        await work(generation, queueing);
        return { type: "assistant", text: "Done.", calls: [], stop: "done" };
      },
    },
    agent: {
      features: [{ beforeTurn: async ({ cwd }) => folders.push(cwd) }],
      maxSteps: Infinity,
      request: () => ({}),
      dispatch: async () => {},
    },
    emit() {},
    wake() {},
  };
  const team = new Team(host, { on: false }, worktrees);
  const conversation = memoryConversation({ tools: [] });
  const turn = { conversation, lane: "main", cwd: "/project", signal: new AbortController().signal };
  const [agent] = await team.complete(
    [{ task: "x", definition: GENERAL, files: [], remarks: [], ...assignment }],
    turn,
  );
  return { agent, folders };
}

const untilStopped = ({ signal }) => new Promise((resolve) => signal.addEventListener("abort", resolve));

test("waiting for the local model does not count toward a timeout, and generating does", async () => {
  const queued = await runOne({ timeoutMs: 20 }, (_generation, queueing) => queueing(Bun.sleep(80)));
  const stuck = await runOne({ timeoutMs: 20 }, untilStopped);
  expect([queued.agent.status, stuck.agent.status]).toEqual(["completed", "timed_out"]);
});

test("an isolated subagent works in its own folder, which is accounted for however it ends", async () => {
  const isolate = async () => ({ cwd: "/copy", finish: async () => "Its work is in /copy." });
  for (const work of [async () => {}, untilStopped, () => Promise.reject(new Error("broken"))]) {
    const { agent, folders } = await runOne({ definition: ISOLATED, timeoutMs: 20 }, work, { isolate });
    expect([folders, agent.result.remarks]).toEqual([["/copy"], ["Its work is in /copy."]]);
  }
});

test("a subagent that cannot be isolated never runs in the shared folder", async () => {
  const isolate = () => Promise.reject(new Error("not a repository"));
  const { agent, folders } = await runOne({ definition: ISOLATED }, async () => {}, { isolate });
  expect([agent.status, agent.result.problem, folders]).toEqual(["failed", "not a repository", []]);
});
