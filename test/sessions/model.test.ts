import { copyFileSync, readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "bun:test";
import { logPath } from "../../src/session/format.ts";
import { reciter, sayer } from "../models/reciter.ts";
import { runJson, workspace } from "../support/plank.ts";
import { scriptedServer } from "../support/scripted-server.ts";

const env = { OPENAI_API_KEY: "sk-for-the-test", PLANK_ENGINE_THREADS: "1" };
const KEY = "Bearer sk-for-the-test";
const sessionOf = ({ events }) => events.findLast(({ type }) => type === "session");

function keyRecorder() {
  const keys = [];
  const server = scriptedServer((_body, _index, request) => {
    keys.push(request.headers.get("authorization"));
    return "Served.";
  });
  return { ...server, keys };
}

async function addLocalModel(space) {
  const say = sayer("qwen3.5");
  copyFileSync(await reciter("qwen3.5", [say("First."), say("Second.")]), join(space.cwd, "mine.gguf"));
}

test("a session goes back to its server, which gets the key only once the user names it", async () => {
  using space = workspace();
  using server = keyRecorder();
  await runJson(space, server.args, ["One"], { env });
  const prompts = ["Two", "/model m", "Three", `/model openai:m ${server.url}`, "Four"];
  const run = await runJson(space, ["--continue"], prompts, { env });
  expect(run.notices[0]).toContain(`${server.url}. OPENAI_API_KEY is not sent there`);
  space.settings({ provider: { baseUrl: server.url } });
  await runJson(space, ["--continue"], ["Five"], { env });
  expect(server.keys).toEqual([KEY, null, null, KEY, KEY]);
});

test("a server that wants the key that was withheld leads to the flags that send it", async () => {
  using space = workspace();
  using server = scriptedServer((_body, _index, request) =>
    request.headers.has("authorization") ? "Served." : new Response("No key.", { status: 401 }),
  );
  await runJson(space, server.args, ["One"], { env });
  const refusal = (await runJson(space, ["--continue"], ["Two"], { env })).notices.at(-1);
  expect(refusal).toMatch(/answered 401.*pass --provider openai and --base-url/);
  expect(refusal).not.toContain("Set OPENAI_API_KEY");
});

test("the session wins over the settings, and a flag or a variable over the session", async () => {
  using space = workspace();
  using own = keyRecorder();
  using usual = keyRecorder();
  space.settings({ provider: { name: "openai", baseUrl: usual.url } });
  const counts = async (args, variables) => {
    await runJson(space, args, ["Go"], { env: variables });
    return [own.requests.length, usual.requests.length];
  };
  expect(await counts(own.args)).toEqual([1, 0]);
  expect(await counts(["--continue", "--model", "other"])).toEqual([2, 0]);
  expect(own.requests[1].model).toBe("other");
  expect(await counts(["--continue", "--provider", "openai"])).toEqual([2, 1]);
  expect(await counts(["--continue"], { PLANK_PROVIDER_BASE_URL: own.url })).toEqual([3, 1]);
});

test("the query of an address stays out of the log", async () => {
  using space = workspace();
  using server = keyRecorder();
  const run = await runJson(
    space,
    ["--provider", "openai", "--base-url", `${server.url}?key=secret`],
    ["Go"],
  );
  const log = readFileSync(logPath(space.home, sessionOf(run).id), "utf8");
  expect(log).toContain(server.url);
  expect(log).not.toContain("key=secret");
});

test("a local model is found again from another folder, and one that is gone gives way", async () => {
  using space = workspace({ "sub/a.txt": "" });
  using server = keyRecorder();
  await addLocalModel(space);
  space.settings({ provider: { name: "openai", baseUrl: server.url } });
  const { id } = sessionOf(await runJson(space, [], ["/model mine.gguf", "One"], { env }));
  const resumed = await runJson(space, ["--chdir", "sub", "--resume", id], ["Two"], { env });
  expect([sessionOf(resumed).model, resumed.text]).toEqual(["mine", "Second."]);
  const inside = await runJson(space, [], ["Hello", `/resume ${id}`], { env });
  expect(inside.notices.at(-1)).toEndWith(`/model ${join(space.cwd, "mine.gguf")}`);
  rmSync(join(space.cwd, "mine.gguf"));
  const without = await runJson(space, ["--resume", id], ["Three"], { env });
  expect(without.notices[0]).toContain("mine.gguf, which is gone or damaged");
  expect(without.text).toBe("Served.");
});

test("on a local model, by -m or a resume, the settings' address is still only for their provider", async () => {
  using space = workspace();
  using server = keyRecorder();
  await addLocalModel(space);
  // Both providers may share a loopback address, and this spelling of one is taken for another host.
  const baseUrl = `http://127.1:${new URL(server.url).port}/v1`;
  space.settings({ provider: { name: "openai", baseUrl } });
  const keys = { env: { ...env, ANTHROPIC_API_KEY: "sk-of-the-other" } };
  const first = await runJson(space, ["-m", "mine.gguf"], ["/model anthropic:m", "One"], keys);
  const resumed = await runJson(
    space,
    ["--continue"],
    ["/model anthropic:m", "/model openai:m", "Two"],
    keys,
  );
  for (const { notices } of [first, resumed]) {
    expect(notices.join("\n")).toContain("The base URL was set for openai");
  }
  expect(server.keys).toEqual([KEY]);
});
