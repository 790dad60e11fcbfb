import { realModel } from "../models/real.ts";
import { llamaBench } from "../support/llama-tools.ts";
import { startJson, workspace } from "../support/plank.ts";
import { runLlamaBench } from "./support/llama-bench.ts";
import { THREADS, alternate, filler, median, medianOf } from "./support/measure.ts";

/** On a shared host a pair's ratio varies by a fifth, and the target leaves a twentieth. */
const ROUNDS = 21;
const GENERATED = 96;

/** Prefill and decode through the executable, with its tools and grammar, against llama-bench on the same libraries. */
export default async function engine() {
  const model = await realModel();
  const program = await llamaBench();
  using space = workspace();
  await using plank = startPlank(space, model);
  const sizes = await runPlank(plank);
  const [ours, theirs] = await alternate(ROUNDS, [
    () => runPlank(plank, sizes),
    () => runBoth(program, model, sizes),
  ]);
  const ratios = (phase) => ours.map((run, round) => run[phase] / theirs[round][phase]);
  return ["prefill", "decode"].flatMap((phase) => [
    { name: `${phase}, plank`, value: medianOf(ours, phase), unit: "tokens/s" },
    { name: `${phase}, llama-bench`, value: medianOf(theirs, phase), unit: "tokens/s" },
    {
      name: `${phase}, ratio (${sizes.prefilled} tokens after ${sizes.depth})`,
      value: median(ratios(phase)),
      unit: "x",
      atLeast: 0.95,
    },
    { name: `${phase}, the lowest pair`, value: Math.min(...ratios(phase)), unit: "x" },
    { name: `${phase}, the highest pair`, value: Math.max(...ratios(phase)), unit: "x" },
    {
      name: `${phase}, ratio of the fastest runs`,
      value: fastest(ours, phase) / fastest(theirs, phase),
      unit: "x",
    },
  ]);
}

/** Neighbours on the host only ever slow a run down. */
function fastest(runs, phase) {
  return Math.max(...runs.map((run) => run[phase]));
}

/**
 * One plank serves every round, as an engine stays loaded in use. That leaves out what is done once: paging in the weights,
 * which llama-bench also leaves out, and compiling the JavaScript that runs for each token.
 */
function startPlank(space, model) {
  const sampling = ["-n", `${GENERATED}`, "--seed", "1", "--no-speculate"];
  const args = ["-m", model, "-t", THREADS, ...sampling, "--max-steps", "1", "--no-session"];
  return startJson(space, args, { env: { PLANK_CACHE_MAX_GB: "0" } });
}

async function runPlank(plank, sizes) {
  await plank.ask("/new");
  await plank.ask("Say hello.");
  const [usage] = (await plank.ask(`${filler(450)}\n\nWrite a long story about a lighthouse keeper.`)).usage;
  if (usage.generated_tokens < GENERATED / 2) {
    throw new Error(`The reply is too short to time: ${JSON.stringify(usage)}`);
  }
  const prefilled = usage.prompt_tokens - usage.reused_tokens;
  if (sizes && (prefilled !== sizes.prefilled || usage.reused_tokens !== sizes.depth)) {
    throw new Error(`The prompt was not read as in the first round: ${JSON.stringify(usage)}`);
  }
  return {
    depth: usage.reused_tokens,
    prefilled,
    prefill: (prefilled * 1000) / usage.first_token_ms,
    decode: usage.tokens_per_second,
  };
}

/** Both phases slow down as the context grows, so each is measured at the depth that plank had. */
async function runBoth(program, model, { depth, prefilled }) {
  return {
    prefill: await runLlamaBench(program, model, { prefilled, depth }),
    decode: await runLlamaBench(program, model, { generated: GENERATED, depth: depth + prefilled }),
  };
}
