import { expect, test } from "bun:test";
import { GENERAL } from "../../src/features/subagents/definition.ts";
import { Team } from "../../src/features/subagents/team.ts";
import { memoryConversation } from "../../src/session/memory.ts";

const ISOLATED = { ...GENERAL, name: "solo", isolated: true };

/** One subagent of one step, whose generation is `work`. */
async function runOne(assignment, work, extras = {}) {
  const folders = [];
  const team = new Team({
    limits: () => ({ depth: 1, live: 1, steps: 5, schemaRetries: 0 }),
    newConversation: memoryConversation,
    openModel: async () => ({ generate: (...parts) => work(...parts).then(() => ({ text: "Done." })) }),
    async runTurn(turn, _prompt, steering) {
      folders.push(turn.cwd);
      await steering.generate(turn);
      return { reason: turn.signal.aborted ? "interrupted" : "done" };
    },
    attach: async () => {},
    emit() {},
    wake() {},
    ...extras,
  });
  const conversation = memoryConversation({ tools: [] });
  const turn = { conversation, lane: "main", cwd: "/project", signal: new AbortController().signal };
  const [agent] = await team.complete([{ task: "x", definition: GENERAL, remarks: [], ...assignment }], turn);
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
