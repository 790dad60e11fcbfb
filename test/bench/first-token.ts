import { serverFlags } from "../eval/agents/pi.ts";
import { plankFlags } from "../eval/agents/plank.ts";
import { readConditions } from "../eval/conditions.ts";
import { startLlamaServer } from "../support/llama-server.ts";
import { llamaServer } from "../support/llama-tools.ts";
import { executable, readEvents, workspace } from "../support/plank.ts";
import { alternate, filler, medianOf } from "./support/measure.ts";
import { configurePi, piCommand } from "./support/pi.ts";

const ROUNDS = 3;
const HISTORY_TOKENS = 1500;

/** From starting the programs, with no model loaded, to the first token: plank against pi with llama-server. */
export default async function firstToken() {
  const conditions = { ...(await readConditions()), steps: 1, tokens: 4 };
  const pi = { command: await piCommand(), server: await llamaServer("-O2") };
  using space = workspace({ "README.md": "A project.\n" });
  Bun.spawnSync(["git", "init", "--quiet"], { cwd: space.cwd });
  // Guidance leaves out the session note, which a model of the usual size has to read.
  space.settings({ agent: { guidance: "off" } });
  let asked = 0;
  const both = (flags, prompt = () => `Question ${asked++}: what is a closure?`) => [
    () => timePlank(space, conditions, [...flags, "-p", prompt()]),
    () => timePi(space, conditions, pi, [...flags, "-p", prompt()]),
  ];
  const [[firstEver]] = await alternate(1, both([]));
  const fresh = await alternate(ROUNDS, both([]));
  await alternate(
    1,
    both([], () => filler(HISTORY_TOKENS)),
  );
  const resumed = await alternate(ROUNDS, both(["--continue"]));
  checkResumed(fresh, resumed);
  return [
    { name: "plank's very first start, with nothing cached", value: firstEver.seconds, unit: "s" },
    ...compare("a new session", fresh),
    ...compare("a resumed session", resumed),
  ];
}

/** pi starts a new session without a word when it finds none to continue. */
function checkResumed(fresh, resumed) {
  const added = resumed.map((runs, side) => medianOf(runs, "tokens") - medianOf(fresh[side], "tokens"));
  if (!added.every((tokens) => tokens > HISTORY_TOKENS / 2)) {
    throw new Error(`A session was not resumed: the prompts grew by ${added.join(" and ")} tokens.`);
  }
}

function promptTokens({ type, prompt_tokens, message }) {
  const usage = type === "message_end" ? message.usage : undefined;
  return usage === undefined ? prompt_tokens : usage.input + usage.cacheRead;
}

function compare(name, runs) {
  const [ours, theirs] = runs.map((results) => medianOf(results, "seconds"));
  return [
    { name: `${name}, plank`, value: ours, unit: "s" },
    { name: `${name}, pi with llama-server`, value: theirs, unit: "s" },
    { name: `${name}, ratio`, value: theirs / ours, unit: "x", atLeast: 5 },
  ];
}

function timePlank(space, conditions, args) {
  const command = [executable, ...plankFlags(conditions), "--ui", "json", ...args];
  const isToken = ({ type }) => ["text", "thinking", "usage"].includes(type);
  return timeUntil(command, { cwd: space.cwd, env: space.env }, isToken, performance.now());
}

async function timePi(space, conditions, pi, args) {
  const started = performance.now();
  await using server = startLlamaServer(pi.server, serverFlags(conditions));
  const model = { contextWindow: conditions.window, maxTokens: conditions.tokens };
  const configured = await configurePi(space, `${await server.url}/v1`, model);
  const command = [...pi.command, ...configured.args, "--mode", "json", ...args];
  const isToken = ({ type, message }) =>
    type === "message_update" || (type === "message_end" && message.usage?.output > 0);
  return await timeUntil(command, { cwd: space.cwd, env: configured.env }, isToken, started);
}

/** The process runs to its end, so that its session can be resumed. */
async function timeUntil(command, options, isToken, started) {
  const child = Bun.spawn(command, { ...options, stdio: ["ignore", "pipe", "inherit"] });
  let seconds;
  let tokens;
  for await (const event of readEvents(child.stdout)) {
    seconds ??= isToken(event) ? (performance.now() - started) / 1000 : undefined;
    tokens ??= promptTokens(event);
  }
  await child.exited;
  if (seconds === undefined) {
    throw new Error(`${command[0]} gave no token.`);
  }
  return { seconds, tokens };
}
