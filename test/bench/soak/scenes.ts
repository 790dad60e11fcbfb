import { call } from "../../support/scripted-server.ts";
import { filler } from "../support/measure.ts";
import { endlessReply } from "./model.ts";

const EDITS = 12;
const COMMANDS = 8;

/** What is done with the scripted server in every round. */
export const scenes = [
  editFiles,
  runCommands,
  runInBackground,
  beWoken,
  delegate,
  interruptReply,
  interruptCommand,
  interruptSubagents,
  goBack,
];

const times = (count, make) => Array.from({ length: count }, (_, index) => make(index));

async function editFiles(rig, round) {
  const path = `src/file-${round % 4}.txt`;
  const lines = times(400, (line) => `line ${line}: ${filler(8, `${round} ${line}`)}`);
  rig.space.write(path, lines.join("\n"));
  const edits = times(EDITS, (line) => call("edit", { path, old: `line ${line}:`, new: `edited ${line}:` }));
  await rig.ask(`Edit ${path}.`, [
    { ...call("read", { path }), thinking: filler(60, round) },
    ...edits,
    call("write", { path: "scratch.txt", content: `round ${round}\n` }),
    call("search", { pattern: "edited 1:" }),
    call("delete", { path: "scratch.txt" }),
    "Edited.",
  ]);
  const edited = rig.space.read(path);
  times(EDITS, (line) => rig.saw("file edits", edited.includes(`edited ${line}:`), path));
  await rig.ask("/undo");
  rig.saw("undos", rig.space.read(path) === lines.join("\n"), path);
}

async function runCommands(rig, round) {
  const command = (index) =>
    `${index === 0 ? "seq 100000" : "ls | sort"}; echo "ran $((${round} + ${index}))"`;
  const { results } = await rig.ask("Run some commands.", [
    ...times(COMMANDS, (index) => call("bash", { command: command(index) })),
    "They ran.",
  ]);
  results.forEach(({ text }, index) =>
    rig.saw("foreground jobs", text.includes(`ran ${round + index}`), text),
  );
}

async function runInBackground(rig) {
  const server = "sleep 600 & echo listening; wait";
  await rig.ask("Start a server.", [call("bash", { command: server, background: true }), "It is up."]);
  await waitForSleepers(rig, 1);
  const { results } = await rig.ask("Stop it.", [call("bash_status"), call("bash_stop"), "It is down."]);
  rig.saw("background jobs stopped", results[1].text.includes("exit_status=143"), results);
}

async function beWoken(rig, round) {
  const command = `until grep -qx ${round} go.txt; do sleep 0.02; done`;
  await rig.ask("Tell me when it is done.", [call("bash", { command, background: true }), "I will."]);
  rig.model.queue = ["It is done."];
  rig.space.write("go.txt", `${round}\n`);
  const { events, text } = await rig.until("end");
  rig.saw("background jobs that started a turn", text === "It is done.", events);
}

async function delegate(rig, round) {
  const task = (name) => `run <echo ${name}-$((${round} + 1))>`;
  const { results } = await rig.ask("Delegate.", [
    call("agent", { task: task("one") }),
    call("fanout", { tasks: ["a", "b", "c", "d"].map(task) }),
    call("agent", { task: `run <sleep 0.2; echo late-$((${round} + 1))>`, background: true }),
    call("wait_agent"),
    "All have reported.",
  ]);
  const reported = (index, name) => results[index].text.includes(`Report: ${name}-${round + 1}`);
  rig.saw("foreground subagents", reported(0, "one"), results);
  ["a", "b", "c", "d"].forEach((name) => rig.saw("fanned-out subagents", reported(1, name), results));
  rig.saw("background subagents", reported(3, "late"), results);
}

async function interruptReply(rig) {
  await rig.begin("Think it over.", [endlessReply()]);
  await rig.until("text");
  await expectInterrupt(rig, "interrupts in a generation");
}

async function interruptCommand(rig) {
  await rig.begin("Wait.", [call("bash", { command: "sleep 600 | sleep 600" })]);
  await waitForSleepers(rig, 2);
  await expectInterrupt(rig, "interrupts in a command");
}

async function interruptSubagents(rig) {
  await rig.begin("Have them wait.", [
    call("fanout", { tasks: ["run <sleep 600>", "run <sleep 600; true>"] }),
  ]);
  await waitForSleepers(rig, 4);
  await expectInterrupt(rig, "interrupts in a fan-out");
}

async function goBack(rig) {
  await rig.ask("/checkpoint here");
  await rig.ask("Try something.", [call("list"), "Tried."]);
  const { text } = await rig.ask("/rollback here");
  rig.saw("rollbacks", /here/.test(text), text);
  const compacted = await rig.ask("/compact");
  rig.saw("compactions asked for", compacted.text.startsWith("Compacted"), compacted.text);
}

async function expectInterrupt(rig, name) {
  const { ends, events } = await rig.interrupt();
  rig.saw(name, ends[0] === "interrupted", events);
}

function waitForSleepers(rig, count) {
  const sleepers = () => rig.family.descendants().filter(({ command }) => command === "sleep 600");
  return rig.waitFor(`${count} sleeping commands`, () => sleepers().length >= count);
}
