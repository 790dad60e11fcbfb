import { realModel } from "../models/real.ts";
import { llamaBench } from "../support/llama-tools.ts";
import { runJson, workspace } from "../support/plank.ts";
import { THREADS, alternate, filler, medianOf } from "./support/measure.ts";

const ROUNDS = 7;
const GENERATED = 128;

/** Prefill and decode through the executable, with its tools and grammar, against llama-bench on the same libraries. */
export default async function engine() {
  const model = await realModel();
  const program = await llamaBench();
  using space = workspace();
  const { promptTokens } = await runPlank(space, model);
  const [ours, theirs] = await alternate(ROUNDS, [
    () => runPlank(space, model),
    () => runLlamaBench(program, model, promptTokens),
  ]);
  return ["prefill", "decode"].flatMap((phase) => [
    { name: `${phase}, plank`, value: medianOf(ours, phase), unit: "tokens/s" },
    { name: `${phase}, llama-bench`, value: medianOf(theirs, phase), unit: "tokens/s" },
    {
      name: `${phase}, ratio (${promptTokens}-token prompt)`,
      value: medianOf(ours, phase) / medianOf(theirs, phase),
      unit: "x",
      atLeast: 0.95,
    },
  ]);
}

async function runPlank(space, model) {
  const args = [
    "-m",
    model,
    "-t",
    THREADS,
    "-n",
    `${GENERATED}`,
    "--seed",
    "1",
    "--no-speculate",
    "--max-steps",
    "1",
  ];
  const prompt = `${filler(450)}\n\nWrite a long story about a lighthouse keeper.`;
  const { usage, stderr } = await runJson(space, [...args, "--no-session"], [prompt], {
    env: { PLANK_CACHE_MAX_GB: "0" },
  });
  const [{ prompt_tokens, reused_tokens, generated_tokens, first_token_ms, tokens_per_second }] = usage;
  if (reused_tokens !== 0 || generated_tokens < GENERATED / 2) {
    throw new Error(`The run is no fair sample: ${JSON.stringify(usage)} ${stderr}`);
  }
  return {
    promptTokens: prompt_tokens,
    prefill: (prompt_tokens * 1000) / first_token_ms,
    decode: tokens_per_second,
  };
}

/** Decoding is measured at the depth of plank's prompt, since it slows as the context grows. */
async function runLlamaBench(program, model, promptTokens) {
  const rate = async (...flags) => {
    const command = [program, "-m", model, "-t", THREADS, "-ngl", "0", "-r", "1", "-o", "json", ...flags];
    const [result] = await Bun.spawn(command, { stdout: "pipe", stderr: "ignore" }).stdout.json();
    return result.avg_ts;
  };
  return {
    prefill: await rate("-p", `${promptTokens}`, "-n", "0"),
    decode: await rate("-p", "0", "-n", `${GENERATED}`, "-d", `${promptTokens}`),
  };
}
