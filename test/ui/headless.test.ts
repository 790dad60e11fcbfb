import { describe, expect, test } from "bun:test";
import {
  eventually,
  executable,
  runJson,
  runPlank,
  spawnPlank,
  startJson,
  workspace,
} from "../support/plank.ts";
import { call, scriptedServer } from "../support/scripted-server.ts";

const never = () => new Promise(() => {});
/** A million bytes in which no line repeats, since the loop guard cuts a reply that does. */
const LONG_ANSWER = Array.from({ length: 100_000 }, (_, index) => `${123456789 + index}\n`).join("");
const lastPrompt = (server) => JSON.stringify(server.requests.at(-1).messages.at(-1).content);

/** Runs a pipeline in which `plank` is the executable with the server's flags. */
async function pipeline(space, server, line) {
  const script = `plank() { "$0" ${server.args.join(" ")} "$@"; }; set -o pipefail; ${line}`;
  const child = Bun.spawn(["bash", "-c", script, executable], {
    cwd: space.cwd,
    env: space.env,
    stderr: "pipe",
  });
  const [stdout, stderr, status] = await Promise.all([
    child.stdout.text(),
    child.stderr.text(),
    child.exited,
  ]);
  return { stdout, stderr, status };
}

describe("-p", () => {
  test("stdout carries the answer and nothing else", async () => {
    using space = workspace();
    using server = scriptedServer([
      { thinking: "Hmm.", text: "Let me look.", ...call("tool_search", { query: "more" }) },
      { thinking: "So.", text: "It is **4**." },
    ]);
    expect(await runPlank(space, [...server.args, "-p", "2+2?"])).toMatchObject({
      stdout: "It is **4**.\n",
      stderr: expect.stringContaining("Hmm.\nLet me look.\n> tool_search more\nSo.\n"),
      status: 0,
    });
  });

  test("piped input follows the prompt, and is the prompt when there is none", async () => {
    using space = workspace();
    using server = scriptedServer(() => "ok");
    await runPlank(space, [...server.args, "-p", "Explain"], { input: "東京\n" });
    expect(lastPrompt(server)).toContain("Explain\\n\\n東京");
    expect((await runPlank(space, server.args, { input: "Only this\n" })).stdout).toBe("ok\n");
    expect(lastPrompt(server)).toContain("Only this");
  });

  test("piped input never becomes part of a command", async () => {
    using space = workspace();
    using server = scriptedServer(["a prompt"]);
    expect((await runPlank(space, server.args, { input: "!echo ran" })).stdout).toBe("a prompt\n");
    const run = await runPlank(space, [...server.args, "-p", "/help"], { input: "data" });
    expect(run.stdout).toContain("/quit");
    expect(run.stderr).toContain("did not use the piped input");
  });

  test.each([
    ["plank -p ' ' </dev/null", "The prompt is empty"],
    ["plank </dev/null", "The prompt is empty"],
    ["printf 'a\\0b' | plank -p hi", "not UTF-8 text"],
    ["yes | plank -p hi", "over 16 MB"],
    ["plank --ui tui", "expected repl, console or json"],
  ])("%s is refused", async (line, message) => {
    using space = workspace();
    using server = scriptedServer([]);
    expect(await pipeline(space, server, line)).toEqual({
      stdout: "",
      stderr: expect.stringContaining(message),
      status: 2,
    });
  });

  test("a silent pipe is skipped with a notice, unless --stdin waits for it", async () => {
    using space = workspace();
    using server = scriptedServer(() => "ok");
    const hasty = spawnPlank(space, [...server.args, "-p", "hasty"], { stdin: "pipe" });
    const patient = spawnPlank(space, [...server.args, "-p", "patient", "--stdin"], { stdin: "pipe" });
    expect(await hasty.stderr.text()).toContain("--stdin");
    expect(await hasty.exited).toBe(0);
    await patient.stdin.write("late data");
    await patient.stdin.end();
    expect(await patient.exited).toBe(0);
    expect(lastPrompt(server)).toContain("patient\\n\\nlate data");
  });

  test("a long answer reaches a slow reader whole, and a reader may leave early", async () => {
    using space = workspace();
    using server = scriptedServer(() => LONG_ANSWER, { contextWindow: 4e6 });
    const slow = await pipeline(space, server, "plank -p hi | (sleep 1; wc -c)");
    expect([Number(slow.stdout), slow.status]).toEqual([1e6, 0]);
    expect(await pipeline(space, server, "plank -p hi | head -1")).toEqual({
      stdout: "123456789\n",
      stderr: "",
      status: 0,
    });
    expect((await pipeline(space, server, "plank --ui json -p hi | head -1")).stderr).toBe("");
  });

  test("a signal ends a run whose reader has stalled", async () => {
    using space = workspace();
    using server = scriptedServer([LONG_ANSWER], { contextWindow: 4e6 });
    const plank = `"$0" ${server.args.join(" ")} -p hi >out & exec 3<out; head -c 1 <&3; kill $!; wait $!`;
    expect(await pipeline(space, server, `mkfifo out; ${plank}`)).toMatchObject({ stdout: "1", status: 143 });
  });

  test.each([
    ["SIGINT", 130],
    ["SIGTERM", 143],
    ["SIGHUP", 129],
  ])("%s ends the turn and exits with %d", async (signal, status) => {
    using space = workspace();
    using server = scriptedServer(never);
    const child = spawnPlank(space, [...server.args, "--ui", "json", "-p", "hi"]);
    await eventually(() => server.requests.length > 0);
    child.kill(signal);
    expect(await child.stdout.text()).toEndWith('{"type":"end","reason":"interrupted"}\n');
    expect(await child.exited).toBe(status);
  });
});

describe("--ui json", () => {
  test("prompts run in order, and a bad line is named and skipped", async () => {
    using space = workspace();
    using server = scriptedServer(["one", "two"]);
    const lines = ['{"type":"prompt","text":"a"}', "oops", "", '{"type":"stop"}', '{"type":"prompt"}'];
    const input = [...lines, '{"type":"prompt","text":"b"}'].join("\r\n");
    const { stdout, status } = await runPlank(space, [...server.args, "--ui", "json"], { input });
    expect(stdout.match(/line \d was skipped|(?<="text":)"(one|two)"/g).sort()).toEqual([
      '"one"',
      '"two"',
      ...[2, 4, 5].map((line) => `line ${line} was skipped`),
    ]);
    expect(status).toBe(0);
  });

  test("an interrupt ends the running prompt and leaves the queue", async () => {
    using space = workspace();
    using server = scriptedServer((_body, index) => (index === 0 ? never() : "second"));
    await using plank = startJson(space, server.args);
    await plank.send({ type: "prompt", text: "a" });
    await plank.send({ type: "prompt", text: "b" });
    await eventually(() => server.requests.length > 0);
    await plank.send({ type: "interrupt" });
    expect((await plank.untilEnd()).ends).toEqual(["interrupted"]);
    expect(await plank.untilEnd()).toMatchObject({ text: "second", ends: ["done"] });
    expect(await plank.finish()).toBe(0);
  });

  test("a failure at start-up is reported as events", async () => {
    using space = workspace();
    using server = scriptedServer([]);
    const run = await runJson(space, [...server.args, "--tool-choice", "nothing"], ["hi"]);
    expect(run).toMatchObject({ notices: [expect.stringContaining("nothing")], ends: ["error"], status: 2 });
  });
});
