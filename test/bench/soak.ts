import { availableParallelism } from "node:os";
import { tinyModel } from "../models/tiny.ts";
import { runJson } from "../support/plank.ts";
import { call } from "../support/scripted-server.ts";
import { kills, stayLong, visitLocalModel } from "./soak/local-scenes.ts";
import { CAPS, Rig } from "./soak/rig.ts";
import { scenes } from "./soak/scenes.ts";
import { median } from "./support/measure.ts";

const STEPS = 2000;
const MB = 1e6;
/** plank keeps the output of this many finished jobs, each with its first bytes and its last 64 KiB. */
const KEPT_JOBS = 200;
const JOB_TAIL = 66_000;
/** A cap on undo copies is applied between turns, and one turn here keeps less than this. */
const UNDO_OF_A_TURN = 0.4 * MB;

/** One plank is put through everything, round after round, and measured at rest after each. */
export default async function measure() {
  await using rig = new Rig(await tinyModel({ kind: "hybrid", contextLength: 32_768 }));
  for (let round = 0; rig.model.steps < STEPS; round++) {
    for (const scene of scenes) {
      await scene(rig, round);
    }
    await visitLocalModel(rig, kills[round % kills.length]);
    await rig.sample();
  }
  await visitLocalModel(rig, stayLong);
  await rig.sample();
  const ending = await leaveAndResume(rig);
  return [
    { name: "scripted steps", value: rig.model.steps, unit: "", atLeast: STEPS },
    ...[...rig.counts].map(([name, value]) => ({ name, value, unit: "", atLeast: 1 })),
    ...processRows("plank", rig.samples, 25),
    ...processRows("one engine", rig.engineSamples, 20),
    row("processes at rest, zombies and orphans included", most(rig.samples, "processes"), "", 0),
    ...diskRows(rig),
    ...ending,
  ];
}

function row(name, value, unit, atMost) {
  return { name, value, unit, atMost };
}

function most(samples, key, part) {
  return Math.max(...samples.map((sample) => (part ? sample[key][part] : sample[key])));
}

/** From the second quarter to the last: the first is for warming up, and medians ride out the collector. */
function growth(samples, read) {
  const quarter = Math.floor(samples.length / 4);
  return median(samples.slice(-quarter).map(read)) - median(samples.slice(quarter, 2 * quarter).map(read));
}

function processRows(name, samples, megabytes) {
  return [
    row(`${name}: resident memory, at most`, most(samples, "memory") / MB, "MB", 300),
    row(`${name}: resident memory, growth`, growth(samples, ({ memory }) => memory) / MB, "MB", megabytes),
    row(`${name}: descriptors, at most`, most(samples, "descriptors"), "", 40),
    row(
      `${name}: descriptors, growth`,
      growth(samples, ({ descriptors }) => descriptors),
      "",
      2,
    ),
    row(`${name}: threads, at most`, most(samples, "threads"), "", 16 + 4 * availableParallelism()),
    row(
      `${name}: threads, growth`,
      growth(samples, ({ threads }) => threads),
      "",
      4,
    ),
  ];
}

function diskRows({ samples, engineSamples, steps }) {
  const all = [...samples, ...engineSamples];
  const largest = (folder) => most(all, folder, "bytes") / MB;
  return [
    row("session log, for each step", samples.at(-1).sessions.bytes / steps / 1000, "KB", 4),
    {
      name: "KV files, to show that the cap was reached",
      value: largest("kv"),
      unit: "MB",
      atLeast: (0.8 * CAPS.kv) / MB,
    },
    row("KV files", largest("kv"), "MB", CAPS.kv / MB),
    row("undo copies", largest("undo"), "MB", (CAPS.undo + UNDO_OF_A_TURN) / MB),
    row("job output", largest("jobs"), "MB"),
    row(
      "job output, the largest file",
      most(all, "jobs", "largest") / 1000,
      "KB",
      (CAPS.jobOutput + JOB_TAIL) / 1000,
    ),
    row("job output, files and folders", most(all, "jobs", "entries"), "", KEPT_JOBS + 10),
    row("the rest of the home, growth", growth(samples, ({ rest }) => rest.bytes) / MB, "MB", 1),
    row(
      "the rest of the home, growth in files",
      growth(samples, ({ rest }) => rest.entries),
      "",
      0,
    ),
    row(
      "temporary files and folders, growth",
      growth(samples, ({ temporary }) => temporary.entries),
      "",
      0,
    ),
  ];
}

/** plank leaves with a job running and a local model loaded. */
async function leaveAndResume(rig) {
  await rig.ask("The last word is quince.", [
    call("bash", { command: "sleep 600", background: true }),
    "Noted.",
  ]);
  await rig.ask(`/model ${rig.localModel}`);
  rig.saw("exits with a job and an engine running", rig.family.descendants().length >= 3);
  const status = await rig.plank.finish();
  const left = rig.family.descendants();
  const { jobs, temporary } = rig.disk();
  rig.model.queue = ["Resumed."];
  const resumed = await runJson(rig.space, [...rig.model.args, "--continue"], ["What was it?"]);
  const remembers = JSON.stringify(rig.model.lastMessages).includes("quince");
  rig.saw(
    "resumes",
    resumed.text === "Resumed." && remembers && !/damaged|skipped/i.test(resumed.notices.join()),
    resumed.events,
  );
  return [
    row("exit status", status, "", 0),
    row("processes left after exit", left.length, "", 0),
    row("job output and temporary files left after exit", jobs.bytes + temporary.bytes, "bytes", 0),
  ];
}
