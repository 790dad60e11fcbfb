import { agentModel } from "../models/real.ts";
import { startJson, workspace } from "../support/plank.ts";
import { THREADS, filler } from "./support/measure.ts";

const WINDOW = 4096;
const THRESHOLD = 0.85 * WINDOW;
const IDLE_SECONDS = Number(process.env.IDLE ?? 60);
/** The pause comes this many tokens below the threshold, at most, and the prompt after it is as long. */
const GAP = 40;
const MOST_TURN_TOKENS = 400;
/** What a turn adds beside its filler. */
const TURN_OVERHEAD = 40;

/** The first token of the turn that compacts, after a pause just below the threshold, with and without work ahead. */
export default async function idleCompaction() {
  const model = process.env.MODEL || (await agentModel());
  const plain = await compactingTurn(model, false);
  const ahead = await compactingTurn(model, true);
  return [
    { name: "the conversation before", value: ahead.before, unit: "tokens" },
    { name: "the conversation after", value: ahead.after, unit: "tokens" },
    { name: "first token, with context.workAhead off", value: plain.seconds, unit: "s" },
    { name: "first token", value: ahead.seconds, unit: "s" },
    { name: "first token, sooner by", value: plain.seconds / ahead.seconds, unit: "x", atLeast: 10 },
  ];
}

async function compactingTurn(model, worksAhead) {
  using space = workspace();
  const args = ["-m", model, "-t", THREADS, "-c", `${WINDOW}`, "--temp", "0", "--nothink", "--no-tools"];
  await using plank = startJson(space, args, { env: { PLANK_MEMORY_AUTO_EXTRACT: "false" } });
  const before = await fillWindow(plank);
  await plank.ask(`/config context.workAhead ${worksAhead}`);
  await Bun.sleep(IDLE_SECONDS * 1000);
  const started = performance.now();
  await plank.send({ type: "prompt", text: request(GAP, "last") });
  const { notices } = await plank.until(({ type }) => type === "text" || type === "end");
  const seconds = (performance.now() - started) / 1000;
  if (!notices.some((text) => text.startsWith("Compacted"))) {
    throw new Error(`The turn did not compact, after ${before} tokens: ${notices.join(" ")}`);
  }
  await plank.send({ type: "interrupt" });
  return { seconds, before, after: (await plank.untilEnd()).usage[0].prompt_tokens };
}

/** Short replies make it quick. The summary then gets its usual length. */
async function fillWindow(plank) {
  await plank.ask("/config sampling.maxTokens 8");
  let used = 0;
  while (used < THRESHOLD - GAP) {
    const room = Math.max(0, Math.floor((THRESHOLD - used - TURN_OVERHEAD) * 0.6));
    const [usage] = (await plank.ask(request(Math.min(MOST_TURN_TOKENS, room), used))).usage;
    used = usage.prompt_tokens + usage.generated_tokens;
  }
  await plank.ask("/config sampling.maxTokens default");
  return used;
}

function request(tokens, seed) {
  return `Note this list: ${filler(tokens, seed)}`;
}
