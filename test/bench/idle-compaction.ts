import { agentModel } from "../models/real.ts";
import { startJson, workspace } from "../support/plank.ts";
import { THREADS, filler } from "./support/measure.ts";

const WINDOW = 4096;
const FILLED = 0.8 * WINDOW;
const IDLE_SECONDS = Number(process.env.IDLE ?? 60);
const TURN_TOKENS = 200;
/** A point of the window, which is as far below the threshold as the pause can be. */
const PROMPT_TOKENS = 41;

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
  await plank.ask(`/config context.compactAtPercent ${Math.floor((100 * before) / WINDOW) + 1}`);
  await plank.ask(`/config context.workAhead ${worksAhead}`);
  await Bun.sleep(IDLE_SECONDS * 1000);
  const started = performance.now();
  await plank.send({ type: "prompt", text: request(PROMPT_TOKENS, "last") });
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
  await plank.ask("/config context.compactAtPercent 95");
  let used = 0;
  while (used < FILLED) {
    const { usage, ends, notices } = await plank.ask(request(TURN_TOKENS, used));
    if (ends[0] !== "done") {
      throw new Error(`A turn after ${used} tokens ended with ${ends[0]}: ${notices.join(" ")}`);
    }
    used = usage.at(-1).prompt_tokens + usage.at(-1).generated_tokens;
  }
  await plank.ask("/config sampling.maxTokens default");
  return used;
}

function request(tokens, seed) {
  return `Note this list: ${filler(tokens, seed)}`;
}
