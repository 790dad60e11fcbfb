import { llamaBench } from "../support/llama-tools.ts";
import { runJson, workspace } from "../support/plank.ts";
import { WARM_ENGINE } from "../support/shared-engine.ts";
import { runLlamaBench } from "./support/llama-bench.ts";
import { THREADS, alternate, median } from "./support/measure.ts";
import { REPLY_TOKENS, benchModel } from "./support/warm-pair.ts";

const ROUNDS = 7;
/**
 * A virtual machine stalls now and then for some seconds after llama-bench frees its gigabytes. That would fall on plank
 * alone, whose model is loaded already, since llama-bench spends those seconds loading.
 */
const SETTLE_MS = 15_000;

/**
 * One plank's decoding on a shared engine, against llama-bench at the same depth. The prompt is short and has no tools,
 * since llama-bench reads that depth anew for each run. `engine` has tools and a grammar, on a small model.
 */
export default async function oneAlone() {
  const [model, program] = [await benchModel(), await llamaBench()];
  using space = workspace();
  const flags = ["-m", model, "-t", THREADS, "-n", `${REPLY_TOKENS}`, "--max-steps", "1", "--no-speculate"];
  const runPlank = async () => {
    const args = [...flags, "--no-tools", "-sys", "Be thorough."];
    const { usage, events } = await runJson(space, args, ["Tell a long story."], { env: WARM_ENGINE });
    if (usage[0]?.generated_tokens !== REPLY_TOKENS) {
      throw new Error(`The reply is too short to time: ${JSON.stringify(events)}`);
    }
    return usage[0];
  };
  const depth = (await runPlank()).prompt_tokens;
  const [ours, theirs] = await alternate(ROUNDS, [
    async () => (await runPlank()).tokens_per_second,
    async () => {
      const rate = await runLlamaBench(program, model, { generated: REPLY_TOKENS, depth });
      await Bun.sleep(SETTLE_MS);
      return rate;
    },
  ]);
  const ratios = ours.map((rate, round) => rate / theirs[round]);
  return [
    { name: "decode, plank", value: median(ours), unit: "tokens/s" },
    { name: "decode, llama-bench", value: median(theirs), unit: "tokens/s" },
    { name: `decode, ratio (after ${depth} tokens)`, value: median(ratios), unit: "x", atLeast: 0.95 },
    { name: "decode, the lowest pair", value: Math.min(...ratios), unit: "x" },
    { name: "decode, the highest pair", value: Math.max(...ratios), unit: "x" },
  ];
}
