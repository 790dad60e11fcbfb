import { afterAll, beforeAll, expect, test } from "bun:test";
import { join } from "node:path";
import { llamaSource } from "../../native/toolchain/llama.ts";
import { firstGoodRun } from "../models/attempts.ts";
import { realModel } from "../models/real.ts";
import { reciter, sayer } from "../models/reciter.ts";
import { startLlamaServer } from "../support/llama-server.ts";
import { llamaServer } from "../support/llama-tools.ts";
import { STEADY_PROMPT, runJson, workspace } from "../support/plank.ts";
import { windows } from "./servers.ts";

const COLD_COMPILE_MS = 1_200_000;
const KEY = "test-key-0123456789";

let server;
let url;

beforeAll(async () => {
  const program = await llamaServer();
  // The smallest test model has no tool template of its own.
  const template = join(await llamaSource(), "models/templates/Qwen-Qwen2.5-7B-Instruct.jinja");
  const flags = "-t 1 -c 4096 --parallel 2 -ngl 0 --no-warmup".split(" ");
  const args = ["-m", await realModel(), "--chat-template-file", template, "--api-key", KEY, ...flags];
  server = startLlamaServer(program, args);
  url = await server.url;
}, COLD_COMPILE_MS);

afterAll(() => server?.[Symbol.asyncDispose]());

function run(provider, flags, prompt, key = KEY) {
  const space = workspace({ "note.txt": "The password is tulip.\n" });
  const args = ["--provider", provider, "--base-url", url, "--temp", "0", ...flags];
  const env = { OPENAI_API_KEY: key, ANTHROPIC_API_KEY: key, ...STEADY_PROMPT };
  return runJson(space, args, [prompt], { env }).finally(() => space[Symbol.dispose]());
}

// The call is forced through the server's grammar. Its arguments and the answer are the model's own.
test.each(["openai", "anthropic"])(
  "the test model completes a tool round over the %s route",
  async (provider) => {
    const flags = ["--tool-choice", "read", "-n", "48", "--max-steps", "2", "-sys", "You call tools."];
    const round = await firstGoodRun(
      (sampling) =>
        run(provider, [...flags, ...sampling], 'Call the read function with the path "note.txt".'),
      ({ calls, results, usage }) =>
        calls[0]?.arguments.path === "note.txt" &&
        results[0].text.includes("tulip") &&
        usage[1]?.generated_tokens > 0,
    );
    expect(round.calls[0]).toMatchObject({ name: "read", arguments: { path: "note.txt" } });
    expect(round.results[0]).toMatchObject({ ok: true, text: expect.stringContaining("tulip") });
    expect(round.usage[1].prompt_tokens).toBeGreaterThan(round.usage[0].prompt_tokens);
    expect(round.usage[1].reused_tokens).toBeGreaterThan(0);
    expect(round.usage[1].generated_tokens).toBeGreaterThan(0);
    expect(windows(round)).toEqual([2048]);
  },
  400_000,
);

test.each(["openai", "anthropic"])("its real errors are understood over the %s route", async (provider) => {
  const overflow = await run(provider, ["--no-tools", "-c", "64k"], "one two three ".repeat(1000));
  expect(overflow.notices.at(-1)).toContain("does not fit");
  const refused = await run(provider, ["--model", "any"], "hi", "wrong-key");
  expect(refused.notices.at(-1)).toContain(`Check the key in ${provider.toUpperCase()}_API_KEY`);
  expect([overflow.status, refused.status]).toEqual([1, 1]);
});

test.each(["qwen3.5", "qwen3"])("its grammar for %s lets use_tool carry a string", async (family) => {
  const say = sayer(family);
  const model = await reciter(family, [
    say("", ["use_tool", { name: "list", arguments: { path: "src" } }]),
    say("Done."),
  ]);
  await using reciting = startLlamaServer(await llamaServer(), [
    "-m",
    model,
    ..."-t 1 -c 32768 --parallel 1 -ngl 0".split(" "),
  ]);
  using space = workspace({ "src/found.txt": "" });
  const args = ["--provider", "openai", "--base-url", await reciting.url, "--max-steps", "1"];
  const { results } = await runJson(space, args, ["Look"]);
  expect(results).toMatchObject([{ name: "list", ok: true, text: "found.txt" }]);
});
