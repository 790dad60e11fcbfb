import { isUtf8 } from "node:buffer";
import { gguf } from "@huggingface/gguf";
import { serverFlags } from "../../eval/agents/pi.ts";
import { plankFlags } from "../../eval/agents/plank.ts";
import { standIn } from "../../models/standin.ts";
import { byteSpellings } from "../../models/tiny-vocabulary.ts";
import { startLlamaServer } from "../../support/llama-server.ts";
import { llamaServer } from "../../support/llama-tools.ts";
import { executable, readEvents, workspace } from "../../support/plank.ts";
import { WARM_ENGINE } from "../../support/shared-engine.ts";
import { THREADS, peakMemory } from "./measure.ts";
import { configurePi, piCommand } from "./pi.ts";

export const REPLY_TOKENS = 32;

/** The 4B stand-in, unless `MODEL` names another file. */
export async function benchModel() {
  return process.env.MODEL || (await standIn("4B"));
}

/**
 * plank with an engine that stays, and pi on a running llama-server with four slots, in one project. Each of `plank` and
 * `pi` runs a new `-p` with a new question, and gives the seconds to its first token and to its exit.
 */
export async function openWarmPair() {
  const sampling = { temperature: 0.6, topP: 0.95, topK: 40, minP: 0.05 };
  const conditions = { model: await benchModel(), threads: THREADS, window: 32_768, steps: 1, ...sampling };
  const [command, program] = [await piCommand(), await llamaServer("-O2")];
  await using stack = new AsyncDisposableStack();
  const space = stack.use(workspace({ "README.md": "A project.\n" }));
  Bun.spawnSync(["git", "init", "--quiet"], { cwd: space.cwd });
  const server = stack.use(startLlamaServer(program, [...serverFlags(conditions), "-np", "4", "-kvu"]));
  const url = `${await server.url}/v1`;
  const pi = await configurePi(space, url, {
    contextWindow: conditions.window,
    maxTokens: REPLY_TOKENS,
    samplingParams: { logit_bias: (await partialCharacters(conditions.model)).map((id) => [id, false]) },
  });
  // Random weights repeat themselves, which would flatter speculation.
  const flags = [...plankFlags({ ...conditions, tokens: REPLY_TOKENS }), "--no-speculate", "--ui", "json"];
  let asked = 0;
  const ask = (argv, env, read) =>
    timeRun([...argv, "-p", `${++asked}. Tell a long story about a closure.`], { cwd: space.cwd, env }, read);
  const owned = stack.move();
  return {
    space,
    server,
    plank: () => ask([executable, ...flags], { ...space.env, ...WARM_ENGINE }, readPlank),
    pi: () => ask([...command, ...pi.args, "--mode", "json"], pi.env, readPi),
    [Symbol.asyncDispose]: () => owned.disposeAsync(),
  };
}

/** The tokens that are not whole UTF-8. Random weights say them, and llama-server then fails the request. */
async function partialCharacters(model) {
  const { metadata } = await gguf(model, { allowLocalFile: true });
  const bytes = new Map(byteSpellings().map((letter, byte) => [letter, byte]));
  const spell = (token) => Buffer.from(Array.from(token, (letter) => bytes.get(letter) ?? 0));
  return metadata["tokenizer.ggml.tokens"].flatMap((token, id) => (isUtf8(spell(token)) ? [] : [id]));
}

function readPlank({ type, prompt_tokens, reused_tokens, generated_tokens }) {
  const usage = type === "usage" && { prefilled: prompt_tokens - reused_tokens, generated: generated_tokens };
  return { isToken: type === "text" || type === "thinking", usage };
}

function readPi({ type, message }) {
  const counts = type === "message_end" && message.role === "assistant" && message.usage;
  const usage = counts && { prefilled: counts.input, generated: counts.output };
  return { isToken: type === "message_update", usage };
}

async function timeRun(command, options, read) {
  const started = performance.now();
  const seconds = () => (performance.now() - started) / 1000;
  const child = Bun.spawn(command, { ...options, stdio: ["ignore", "pipe", "inherit"] });
  const run = { firstToken: undefined, memory: 0, prefilled: 0, generated: 0 };
  for await (const event of readEvents(child.stdout)) {
    const { isToken, usage } = read(event);
    if (isToken && run.firstToken === undefined) {
      run.firstToken = seconds();
      run.memory = peakMemory(child.pid);
    }
    run.prefilled += usage ? usage.prefilled : 0;
    run.generated += usage ? usage.generated : 0;
  }
  await child.exited;
  if (run.firstToken === undefined || run.generated !== REPLY_TOKENS) {
    throw new Error(`${command[0]} did not give ${REPLY_TOKENS} tokens: ${JSON.stringify(run)}`);
  }
  return { ...run, exit: seconds() };
}
