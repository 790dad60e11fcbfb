import { startJson, workspace } from "../support/plank.ts";
import { call, scriptedServer } from "../support/scripted-server.ts";
import { COMMIT_ALL, sh } from "../undo/support.ts";
import { filler, median } from "./support/measure.ts";

const COMMANDS = 9;
const FILES_PER_FOLDER = 20;

/** What the snapshots for /undo add to a command that changes one file, and to one that makes a file, which takes a walk. */
export default async function snapshots() {
  const [small, large] = [await measure(2000), await measure(20_000)];
  return [
    { name: "20,000 files: the first command in a project", value: large.first, unit: "ms" },
    { name: "20,000 files: the first command of a later run", value: large.restarted, unit: "ms" },
    { name: "20,000 files: added to each further command", value: large.added, unit: "ms", atMost: 200 },
    { name: "20,000 files: added to one that makes a file", value: large.making, unit: "ms", atMost: 200 },
    { name: "2,000 files: added to each further command", value: small.added, unit: "ms" },
    { name: "ten times the files", value: large.added / small.added, unit: "times", atMost: 12 },
  ];
}

async function measure(count) {
  using space = workspace();
  const text = filler(400);
  for (let index = 0; index < count; index++) {
    space.write(`src/${Math.floor(index / FILES_PER_FOLDER)}/${index}.txt`, `${index} ${text}`);
  }
  sh(space, COMMIT_ALL);
  const [first, ...later] = await timeCommands(space, COMMANDS + 1);
  const [restarted, ...making] = await timeCommands(space, COMMANDS + 1, {}, (index) => `touch new-${index}`);
  const without = await timeCommands(space, COMMANDS, {
    PLANK_HOME: `${space.home}-off`,
    PLANK_UNDO_MAX_FILES: "0",
  });
  return {
    first,
    restarted,
    added: median(later) - median(without),
    making: median(making) - median(without),
  };
}

/** From each call to its result. */
async function timeCommands(space, count, env, commandFor = (index) => `echo ${index} >> notes`) {
  using server = scriptedServer((_, index) =>
    index % 2 ? "Done." : call("bash", { command: commandFor(index) }),
  );
  await using plank = startJson(space, server.args, { env });
  const times = [];
  while (times.length < count) {
    await plank.send({ type: "prompt", text: "Go" });
    await plank.until(({ type }) => type === "tool_call");
    const start = performance.now();
    await plank.until(({ type }) => type === "tool_result");
    times.push(performance.now() - start);
    await plank.untilEnd();
  }
  await plank.finish();
  return times;
}
