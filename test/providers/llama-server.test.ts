import { afterAll, beforeAll, expect, test } from "bun:test";
import { cue, reciter, sayer } from "../models/reciter.ts";
import { startLlamaServer } from "../support/llama-server.ts";
import { llamaServer } from "../support/llama-tools.ts";
import { STEADY_PROMPT, runJson, workspace } from "../support/plank.ts";
import { failure, mockServer, windows } from "./servers.ts";

const COLD_COMPILE_MS = 1_200_000;
const KEY = "test-key-0123456789";

let server;
let url;

beforeAll(async () => {
  const program = await llamaServer();
  const say = sayer("qwen3");
  const lines = [say("", ["read", { path: "note.txt" }]), cue("is tulip"), say("Tulip.")];
  const flags = "-t 1 -c 32768 --parallel 2 -ngl 0 --no-warmup".split(" ");
  const args = ["-m", await reciter("qwen3", lines), "--api-key", KEY, ...flags];
  server = startLlamaServer(program, args);
  url = await server.url;
}, COLD_COMPILE_MS);

afterAll(() => server?.[Symbol.asyncDispose]());

function run(provider, flags, prompt, key = KEY, address = url) {
  const space = workspace({ "note.txt": "The password is tulip.\n" });
  const args = ["--provider", provider, "--base-url", address, "--temp", "0", ...flags];
  const env = { OPENAI_API_KEY: key, ANTHROPIC_API_KEY: key, ...STEADY_PROMPT };
  return runJson(space, args, [prompt], { env }).finally(() => space[Symbol.dispose]());
}

test.each(["openai", "anthropic"])("a forced tool round completes over the %s route", async (provider) => {
  const round = await run(provider, ["--tool-choice", "read"], "What is the password?");
  expect(round.calls).toMatchObject([{ name: "read", arguments: { path: "note.txt" } }]);
  expect(round.results).toMatchObject([{ ok: true, text: expect.stringContaining("tulip") }]);
  expect(round.text).toBe("Tulip.");
  expect(round.usage[1].prompt_tokens).toBeGreaterThan(round.usage[0].prompt_tokens);
  expect(round.usage[1].reused_tokens).toBeGreaterThan(0);
  expect(windows(round)).toEqual([16_384]);
});

test("a tool round completes over its Responses route, behind a gateway that asks for that", async () => {
  const pass = async (request) =>
    fetch(`${url}/v1/responses`, {
      method: "POST",
      headers: { authorization: `Bearer ${KEY}` },
      body: await request.text(),
    });
  using gateway = mockServer(() => failure(404, "This model is only supported in v1/responses."), {
    routes: { "/v1/responses": pass },
  });
  const round = await run("openai", [], "What is the password?", KEY, gateway.root);
  expect(round).toMatchObject({ calls: [{ name: "read", arguments: { path: "note.txt" } }], text: "Tulip." });
  expect(round.usage[1].prompt_tokens).toBeGreaterThan(round.usage[0].prompt_tokens);
});

test.each(["openai", "anthropic"])("its real errors are understood over the %s route", async (provider) => {
  const overflow = await run(provider, ["--no-tools", "-c", "64k"], "one two three ".repeat(2000));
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
