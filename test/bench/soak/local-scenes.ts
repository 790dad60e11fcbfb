import { join } from "node:path";
import { filler } from "../support/measure.ts";
import { namesIn, resourcesOf } from "./probe.ts";

const KILLED = /The engine was killed/;
const REPLY_TOKENS = 24;
const MOST_ATTEMPTS = 10;
const LONG_STAY_ROUNDS = 30;

/** Random weights cannot follow a script, so the conversation visits them for plain replies, and is then rolled back. */
export async function visitLocalModel(rig, scene) {
  await rig.ask("/checkpoint away");
  await rig.ask(`/model ${rig.localModel}`);
  await limitReplies(rig, REPLY_TOKENS);
  await chat(rig);
  await scene(rig);
  await chat(rig);
  await limitReplies(rig, "default");
  await rig.ask("/model openai:m");
  await rig.ask("/rollback away");
}

export const kills = [killInReply, killWhileIdle, killWhileSaving];

/** A short reply can end before the signal lands. That kill is real too, but is not the one wanted. */
async function killInReply(rig) {
  await limitReplies(rig, 2000);
  await untilKilled(rig, "engine kills in a reply", async () => {
    await rig.begin(`Go on at length. ${filler(5, rig.steps)}`);
    const { ends } = await rig.until("text|end");
    return ends.length === 0 ? killAndSee(rig, rig.enginePid) : false;
  });
  await limitReplies(rig, REPLY_TOKENS);
}

async function killWhileIdle(rig) {
  const { pid } = rig.family.engine();
  process.kill(pid, "SIGKILL");
  await rig.waitFor("the engine to be reaped", () =>
    rig.family.descendants().every((each) => each.pid !== pid),
  );
  await chat(rig);
  rig.saw("engine kills while idle", rig.enginePid !== pid, pid);
}

/** A subagent displaces the conversation, whose state is then a partial file until that reply ends. */
async function killWhileSaving(rig) {
  const saving = () =>
    namesIn(join(rig.space.home, "kv")).some((name) => name.endsWith(`.${rig.enginePid}.partial`));
  await untilKilled(rig, "engine kills in a subagent, while saving", async () => {
    await rig.begin(`/subagent ${filler(400, rig.steps)}`);
    const ended = rig.until("end");
    await rig.waitFor("a snapshot", () => saving() || Bun.peek.status(ended) !== "pending");
    return saving() && killAndSee(rig, rig.enginePid, ended);
  });
}

/** One engine that is never killed, to see whether it grows. */
export async function stayLong(rig) {
  await rig.ask("/checkpoint stay");
  const { pid } = rig.family.engine();
  for (let round = 0; round < LONG_STAY_ROUNDS; round++) {
    for (let turn = 0; turn < 3; turn++) {
      await rig.ask(smallTalk(rig));
    }
    await rig.ask(`/subagent ${filler(20, rig.steps)}`);
    await rig.ask("/rollback stay");
    await chat(rig);
    await rig.ask("/rollback stay");
    rig.engineSamples.push({ ...resourcesOf(pid), ...rig.disk() });
  }
}

async function untilKilled(rig, name, attempt) {
  let killed = false;
  for (let tries = 0; tries < MOST_ATTEMPTS && !killed; tries++) {
    killed = await attempt();
    if (!killed) {
      await chat(rig);
    }
  }
  rig.saw(name, killed);
}

async function killAndSee(rig, pid, ended = rig.until("end")) {
  process.kill(pid, "SIGKILL");
  const { notices } = await ended;
  await rig.waitFor("the engine to be reaped", () => rig.family.engine()?.pid !== pid);
  return notices.some((text) => KILLED.test(text));
}

/** A whole reply, after which the engine is known to be up. */
async function chat(rig) {
  const { usage, events } = await rig.ask(smallTalk(rig));
  rig.saw("replies of the local engine", usage.length > 0, events);
  rig.enginePid = rig.family.engine().pid;
}

function smallTalk(rig) {
  return `About ${filler(20, rig.steps)}`;
}

function limitReplies(rig, tokens) {
  return rig.ask(`/config sampling.maxTokens ${tokens}`);
}
