import { basename } from "node:path";
import manifest from "../../../package.json" with { type: "json" };
import type { Configured } from "../../config/configured.ts";
import { settingKeys } from "../../config/schema.ts";
import { Failure, UsageError, describeError } from "../../core/failure.ts";
import { plural } from "../../core/text.ts";
import { clearGpu } from "../../engine/local/server/neighbours.ts";
import { findProgram } from "../../platform/programs.ts";
import { describeMachine } from "../doctor/doctor.ts";
import { requireModel } from "../models/first-model.ts";
import { locateModel } from "../models/locate.ts";
import { type Attempt, attempt, isSolvable } from "./attempt.ts";
import { readHumanEval } from "./humaneval.ts";
import { CARRIED, ScratchPlank } from "./scratch-plank.ts";
import { describeAttempts } from "./table.ts";
import type { Task } from "./task.ts";
import { openTasks } from "./tasks/open.ts";

const USUAL_COUNT = 10;
/** A report is made to be shared, so it leaves out paths, addresses and keys. */
const PRIVATE = /^provider\.|^engine\.(model|draftModel|chatTemplate)$/;

interface Run {
  attempts: Attempt[];
  /** Tasks whose reference solution does not pass here. */
  skipped: string[];
  /** Why the remaining tasks were not run. */
  cutShort?: string;
}

/** `plank eval [COUNT] [FILE]`. However many tasks are solved, it succeeds if it could run them. */
export async function runEval(configured: Configured, signal: AbortSignal) {
  const { commandLine, settings, home, emit } = configured;
  if (commandLine.has("no-sandbox")) {
    throw new UsageError("plank eval runs the model's code only in the sandbox. Leave out --no-sandbox.");
  }
  const { tasks, source } = chooseTasks(commandLine.words.slice(1));
  if (findProgram("git") === undefined) {
    throw new Failure("plank eval needs git, which is not installed.");
  }
  const models = await locateModels(configured, signal);
  await using plank = new ScratchPlank(home, signal);
  plank.prepare(configured, models);
  if (settings["provider.name"] === undefined) {
    // The scratch home's engine cannot ask this home's idle ones for their memory.
    await clearGpu(home, undefined);
  }
  const say = (text: string) => emit({ type: "notice", text });
  say(`Running ${plural(tasks.length, "task")}. Ctrl-C ends early, with the table so far.`);
  const { transcript } = await plank.warmUp();
  const seed = settings["sampling.seed"] ?? 1;
  const run = await runTasks(plank, tasks, seed, say, signal);
  const heading = [
    `plank ${manifest.version} on ${describeMachine()}`,
    `Model: ${describeModel(configured, models, transcript)}`,
    `Settings: ${describeSettings(configured)}`,
    `Tasks: ${source}, seed ${seed}`,
  ];
  const notes = [
    ...(run.skipped.length > 0
      ? [
          `Skipped, as python3, node, cc or make is missing or fails on the reference solution: ${run.skipped.join(", ")}`,
        ]
      : []),
    ...(run.cutShort === undefined ? [] : [`Not finished: ${run.cutShort}`]),
  ];
  return {
    ok: run.cutShort === undefined && run.attempts.length > 0,
    text: [heading.map((line) => `- ${line}`).join("\n"), describeAttempts(run.attempts), ...notes].join(
      "\n\n",
    ),
    data: { heading, ...run },
  };
}

/** The tasks are spread evenly over their source, which goes from easy to hard or from one language to another. */
function chooseTasks(words: string[]): { tasks: Task[]; source: string } {
  const { counts = [], files = [] } = Object.groupBy(words, (word) =>
    /^\d+$/.test(word) ? "counts" : "files",
  );
  const [file] = files;
  const wanted = Number(counts[0] ?? USUAL_COUNT);
  if (counts.length > 1 || files.length > 1 || wanted === 0) {
    throw new UsageError(
      "plank eval takes a number of tasks from 1 up, a HumanEvalPack file, both or neither.",
    );
  }
  const all = file === undefined ? openTasks : readHumanEval(file);
  const count = Math.min(wanted, all.length);
  const tasks = all.filter((_, index) => (index * count) % all.length < count);
  return {
    tasks,
    source: `${count} of ${all.length} ${file === undefined ? "built in" : `in ${basename(file)}`}`,
  };
}

async function locateModels(configured: Configured, signal: AbortSignal): Promise<Record<string, string>> {
  const { settings } = configured;
  if (settings["provider.name"] !== undefined) {
    return {};
  }
  const locate = async (reference: string) => (await locateModel(configured, reference, signal)).path;
  const draft = settings["engine.speculate"] ? settings["engine.draftModel"] : undefined;
  return {
    "engine.model": await locate(settings["engine.model"] ?? (await requireModel(configured, signal))),
    ...(draft === undefined ? {} : { "engine.draftModel": await locate(draft) }),
  };
}

async function runTasks(
  plank: ScratchPlank,
  tasks: Task[],
  seed: number,
  say: (text: string) => void,
  signal: AbortSignal,
): Promise<Run> {
  const run: Run = { attempts: [], skipped: [] };
  try {
    for (const [index, task] of tasks.entries()) {
      if (await isSolvable(plank.space, task)) {
        const result = await attempt(plank, task, seed);
        run.attempts.push(result);
        say(
          `${index + 1}/${tasks.length} ${task.name}: ${result.solved ? "solved" : "not solved"} in ${result.seconds.toFixed(0)} s`,
        );
      } else {
        run.skipped.push(task.name);
      }
    }
    return run;
  } catch (error) {
    return { ...run, cutShort: signal.aborted ? "interrupted" : describeError(error) };
  }
}

/** A local model announces where it runs, its window and its sampling when it loads. */
function describeModel(
  { settings }: Configured,
  models: Record<string, string>,
  transcript: string[],
): string {
  const path = models["engine.model"];
  if (path === undefined) {
    return `${settings["provider.model"] ?? "the server's own"}, through the ${settings["provider.name"]} API`;
  }
  const announced = transcript.find((line) => /^notice: .* on .*-token window/.test(line));
  return announced?.replace("notice: ", "") ?? basename(path);
}

function describeSettings({ settings, origins }: Configured): string {
  const shown = settingKeys.filter((key) => CARRIED.test(key) && !PRIVATE.test(key) && origins[key]);
  return shown.map((key) => `${key} = ${JSON.stringify(settings[key])}`).join(", ") || "the defaults";
}
