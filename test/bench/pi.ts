import { executable, workspace } from "../support/plank.ts";
import { call, scriptedServer } from "../support/scripted-server.ts";
import { alternate, medianOf, peakMemory } from "./support/measure.ts";
import { configurePi, piCommand } from "./support/pi.ts";
import { countQwenTokens } from "./support/qwen-tokens.ts";

const ROUNDS = 9;
/** Both agents name these tools and arguments alike. */
const STEPS = Array.from({ length: 30 }, (_, step) => {
  const path = `file${Math.floor(step / 3)}.txt`;
  const calls = [
    call("write", { path, content: `${step}\n` }),
    call("read", { path }),
    call("bash", { command: `echo ${step}` }),
  ];
  return calls[step % 3];
});

/** plank and pi do the same thirty tool steps in a git repository, against a server that answers at once. */
export default async function besidePi() {
  const pi = await piCommand();
  using space = workspace({ "README.md": "A project.\n" });
  Bun.spawnSync(["git", "init", "--quiet"], { cwd: space.cwd });
  const contenders = [
    () => run(space, async (server) => ({ command: [executable, ...server.args], env: space.env })),
    () =>
      run(space, async (server) => {
        const { args, env } = await configurePi(space, server.url);
        return { command: [...pi, ...args], env };
      }),
  ];
  // Each unpacks or compiles something on its first run.
  await alternate(1, contenders);
  const [ours, theirs] = await alternate(ROUNDS, contenders);
  const tokens = await countQwenTokens([ours[0].request, theirs[0].request]);
  const both = (key) => [medianOf(ours, key), medianOf(theirs, key)];
  return [
    ...compare("first request", tokens, "tokens", 1.4),
    ...compare("time to the first request", both("firstRequest"), "ms", 0.25),
    ...compare("time per tool step", both("step"), "ms", 1),
    ...compare("peak memory", both("memory"), "MiB", 0.75),
  ];
}

function compare(name, [ours, theirs], unit, atMost) {
  return [
    { name: `${name}, plank`, value: ours, unit },
    { name: `${name}, pi`, value: theirs, unit },
    { name: `${name}, ratio`, value: ours / theirs, unit: "x", atMost },
  ];
}

async function run(space, prepare) {
  const times = [];
  let memory;
  using server = scriptedServer((_body, index) => {
    times.push(performance.now());
    memory = index === STEPS.length ? peakMemory(child.pid) / 2 ** 20 : undefined;
    return STEPS[index] ?? "Done.";
  });
  const { command, env } = await prepare(server);
  Bun.spawnSync(["git", "clean", "-fq", "--", "file*.txt"], { cwd: space.cwd });
  const started = performance.now();
  const child = Bun.spawn([...command, "-p", "Go"], {
    cwd: space.cwd,
    env,
    stdio: ["ignore", "pipe", "pipe"],
  });
  const [answer, errors] = await Promise.all([child.stdout.text(), child.stderr.text(), child.exited]);
  const lastResult = JSON.stringify(server.requests.at(-1)?.messages.at(-1));
  if (answer.trim() !== "Done." || !lastResult.includes("29") || space.read("file9.txt") !== "27\n") {
    throw new Error(`${command[0]} did not do the steps: ${errors}${lastResult}`);
  }
  return {
    request: server.requests[0],
    firstRequest: times[0] - started,
    step: (times.at(-1) - times[0]) / STEPS.length,
    memory,
  };
}
