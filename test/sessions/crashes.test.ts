import { expect, test } from "bun:test";
import { existsSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import * as fc from "fast-check";
import { eventually, executable, runJson, startJson, workspace } from "../support/plank.ts";
import { call, scriptedServer } from "../support/scripted-server.ts";
import { onlyLog } from "./logs.ts";

const agreeable = () => scriptedServer((_body, index) => `reply ${index}`);
const recordsOf = (text) =>
  text
    .trimEnd()
    .split("\n")
    .map((line) => JSON.parse(line));

test("a second writer is refused by the holder's PID, until the holder dies", async () => {
  using space = workspace();
  using server = agreeable();
  await using holder = startJson(space, server.args);
  await holder.ask("one");
  const refused = await runJson(space, [...server.args, "--continue"], ["two"]);
  expect(refused.stdout + refused.stderr).toContain(`PID ${holder.child.pid}`);
  expect(refused.status).toBe(1);
  holder.child.kill("SIGKILL");
  await holder.child.exited;
  expect((await runJson(space, [...server.args, "--continue"], ["three"])).ends).toEqual(["done"]);
});

test("a call cut short by a kill is answered, not run again, and its process holds no lock", async () => {
  using space = workspace();
  const command = "echo ran >> runs; while [ -e runs ]; do sleep 0.05; done";
  using server = scriptedServer([call("bash", { command }), "Going on."]);
  await using first = startJson(space, server.args);
  await first.send({ type: "prompt", text: "wait" });
  await eventually(() => existsSync(join(space.cwd, "runs")) && space.read("runs") !== "");
  first.child.kill("SIGKILL");
  await first.child.exited;

  const run = await runJson(space, [...server.args, "--continue"], ["go on"]);
  expect(run.ends).toEqual(["done"]);
  const results = server.requests[1].messages.filter(({ role }) => role === "tool");
  expect(results).toMatchObject([
    { tool_call_id: "call_0_0", content: expect.stringContaining("interrupted") },
  ]);
  expect(space.read("runs")).toBe("ran\n");
});

test("torn and damaged records are skipped with a warning, and appends start on a fresh line", async () => {
  using space = workspace();
  using server = agreeable();
  await runJson(space, server.args, ["first", "second", "third"]);
  const { path, text } = onlyLog(space);
  const damaged = text.replace('"reply 0"', "\0\0\0").slice(0, text.lastIndexOf("reply 2") - 20);
  writeFileSync(path, damaged);
  const run = await runJson(space, [...server.args, "--continue"], ["fourth"]);
  expect(run.notices.join()).toContain("Skipped 2 damaged records");
  expect(onlyLog(space).text).toStartWith(`${damaged}\n{`);
  await runJson(space, [...server.args, "--continue"], ["fifth"]);
  const sent = JSON.stringify(server.requests.at(-1).messages.slice(1));
  expect(sent).toMatch(/first.*second.*reply 1.*third.*fourth.*reply 3.*fifth/);
});

// A limit on file size fails a write part of the way through, as a full disk does.
test.skipIf(!Bun.which("prlimit"))("a full disk is reported, and the log catches up after it", async () => {
  using space = workspace();
  const setLimit = (limit) => Bun.spawnSync(["prlimit", `--pid=${child.pid}`, `--fsize=${limit}:`]);
  using server = scriptedServer((_body, index) => {
    setLimit(index < 2 ? onlyLog(space).text.length + (index === 0 ? 40 : 0) : "unlimited");
    return `reply ${index}`;
  });
  const input = ["one", "two", "three"].map((text) => `${JSON.stringify({ type: "prompt", text })}\n`);
  const argv = ["sh", "-c", 'trap "" XFSZ; exec "$@"', "sh", executable, "--ui", "json", ...server.args];
  const child = Bun.spawn(argv, { cwd: space.cwd, env: space.env, stdin: Buffer.from(input.join("")) });
  const events = recordsOf(await child.stdout.text());
  expect(events.filter(({ type }) => type === "notice").map(({ text }) => text)).toEqual([
    expect.stringMatching(/in memory.*EFBIG/),
    expect.stringContaining("saved again"),
  ]);
  expect(await child.exited).toBe(0);
  const talk = recordsOf(onlyLog(space).text).filter(({ message }) => message && message.type !== "note");
  expect(talk.map(({ message }) => message.text)).toEqual([
    "one",
    "reply 0",
    "two",
    "reply 1",
    "three",
    "reply 2",
  ]);
});

test("30 runs killed at random moments all resume with every finished entry", async () => {
  using space = workspace();
  const moment = fc.noBias(fc.tuple(fc.nat(4), fc.nat(5)));
  const moments = await fc.sample(moment, { seed: 4, numRuns: 30 });
  let finishing = false;
  let onRequest = (_messages) => {};
  using server = scriptedServer(
    (body, index) => {
      onRequest(JSON.stringify(body.messages));
      return finishing ? "Done." : call("tool_search", { query: `step ${index}` });
    },
    { contextWindow: 1 << 22 },
  );
  const shown = [];
  for (const [run, [steps, milliseconds]] of moments.entries()) {
    await using plank = startJson(space, [...server.args, "--continue"]);
    let left = steps;
    // A request of the run before may still be on its way.
    onRequest = (sent) => {
      if (sent.includes(`run ${run}`) && left-- === 0) {
        setTimeout(() => plank.child.kill("SIGKILL"), milliseconds);
      }
    };
    await plank.send({ type: "prompt", text: `run ${run}` });
    const killed = await plank
      .until((event) => event.type === "tool_result" && shown.push(event.id) === 0)
      .catch(() => plank.child.exited);
    expect(killed).toBe(137);
  }
  finishing = true;
  expect((await runJson(space, [...server.args, "--continue"], ["finish"])).ends).toEqual(["done"]);

  const { messages } = server.requests.at(-1);
  const results = messages.filter(({ role }) => role === "tool");
  const calls = messages.flatMap((message) => message.tool_calls ?? []);
  expect(results.map((message) => message.tool_call_id)).toEqual(calls.map(({ id }) => id));
  const finished = results.filter(({ content }) => !content.includes("interrupted"));
  const finishedIds = finished.map((message) => message.tool_call_id);
  const sent = server.requests.flatMap((request) => request.messages.at(-1).tool_call_id ?? []);
  expect(sent.length).toBeGreaterThan(30);
  expect(finishedIds).toEqual(expect.arrayContaining([...shown, ...sent]));
  expect(JSON.stringify(messages).match(/run \d+/g)).toEqual(moments.map((_, run) => `run ${run}`));
});
