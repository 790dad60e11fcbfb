import { expect, test } from "bun:test";
import { existsSync, readFileSync, statSync, utimesSync } from "node:fs";
import { join } from "node:path";
import { logPath, storedIds } from "../../src/session/format.ts";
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
import { plantLog } from "./logs.ts";
import { LONG_LOG_ID, plantLongLog, replyInOneLine, resumeAndAsk } from "./sizes.ts";

const MOST_BYTES = 200e6;
const agreeable = () => scriptedServer(() => "Yes.");
const promptsOf = ({ messages }) => JSON.stringify(messages.slice(1)).match(/the (?:\w+ prompt|summary)/g);

/** A limit on file size, in blocks, fails a write as a full disk does. */
async function runOnFullDisk(space, blocks, args, input = "") {
  const argv = ["sh", "-c", `trap "" XFSZ; ulimit -f ${blocks}; exec "$@"`, "sh", executable, ...args];
  const child = Bun.spawn(argv, {
    cwd: space.cwd,
    env: space.env,
    stdin: Buffer.from(input),
    stderr: "pipe",
  });
  const [stdout, stderr, status] = await Promise.all([
    child.stdout.text(),
    child.stderr.text(),
    child.exited,
  ]);
  return { output: stdout + stderr, status };
}

test("a long log is resumed, listed, exported, forked and rolled back in little memory", async () => {
  using space = workspace();
  using server = agreeable();
  plantLongLog(space, 35e6);
  const inputs = [
    "the next prompt",
    "/export all.md",
    "/fork",
    "/rollback early",
    "the forked prompt",
    "/sessions",
  ];
  const outcomes = await resumeAndAsk(space, server, inputs);
  expect(outcomes.flatMap(({ ends }) => ends)).toEqual(inputs.map(() => "done"));
  expect(outcomes.at(-1).peak).toBeLessThan(MOST_BYTES);
  expect(server.requests.map(promptsOf)).toEqual([
    ["the summary", "the last prompt", "the next prompt"],
    ["the first prompt", "the forked prompt"],
  ]);
  expect(outcomes.at(-1).text).toMatch(
    /the first prompt \(fork of a+\) +\(current\)\na+ .* the first prompt\n/,
  );
  const exported = readFileSync(join(space.cwd, "all.md"));
  expect(exported.length).toBeGreaterThan(25e6);
  expect(exported.subarray(0, 200).toString()).toContain("the first prompt");
  expect(exported.subarray(-2000).toString()).toMatch(/the last prompt.*the next prompt/s);

  const before = storedIds(space.home);
  const full = await runOnFullDisk(space, 100, [...server.args, "--resume", LONG_LOG_ID, "-p", "/fork"]);
  expect(full).toEqual({ output: expect.stringContaining("Nothing was forked"), status: 1 });
  expect(storedIds(space.home)).toEqual(before);
});

test("a session that is not saved still rolls back and exports across the end of its file", async () => {
  using space = workspace();
  using server = agreeable();
  plantLongLog(space, 1e5);
  const { size } = statSync(logPath(space.home, LONG_LOG_ID));
  const inputs = ["the next prompt", "/fork", "/export all.md", "/rollback early", "the forked prompt"];
  await resumeAndAsk(space, server, inputs, ["--no-session"]);
  expect(space.read("all.md")).toMatch(/the first prompt.*the last prompt.*the next prompt/s);
  expect(promptsOf(server.requests[1])).toEqual(["the first prompt", "the forked prompt"]);
  expect(statSync(logPath(space.home, LONG_LOG_ID)).size).toBe(size);
});

test("a reply that is one long line takes little memory", async () => {
  const { isWhole, peak } = await replyInOneLine(60_000);
  expect(isWhole).toBe(true);
  expect(peak).toBeLessThan(MOST_BYTES);
});

test("a run whose session could not be saved gives its answer, and fails", async () => {
  using space = workspace();
  using server = agreeable();
  for (const { args, input } of [{ args: ["-p", "go"] }, { args: ["--ui", "repl"], input: "go\n" }]) {
    const run = await runOnFullDisk(space, 1, [...server.args, ...args], input);
    expect(run).toEqual({ output: expect.stringMatching(/Yes\..*could not be saved/s), status: 1 });
  }
});

test("arguments nested too deep are refused with the limit, and the session opens again", async () => {
  using space = workspace();
  const nested = `{"path":${"[".repeat(100_000)}${"]".repeat(100_000)}}`;
  const replies = [call("read", nested), `<tool_call>{"name":"read","arguments":${nested}}</tool_call>`];
  using server = scriptedServer([...replies, "Sorry.", "Yes."], { contextWindow: 1 << 20 });
  const run = await runJson(space, server.args, ["go"], {
    env: { PLANK_AGENT_LOOP_GUARD: "false" },
  });
  expect(run.results.map(({ text }) => text)).toEqual([
    expect.stringContaining("nested more than 100 levels"),
    expect.stringContaining("read was not run"),
  ]);
  const resumed = await runJson(space, [...server.args, "--continue"], ["go on"]);
  expect([run.ends, resumed.ends]).toEqual([["done"], ["done"]]);
  expect(JSON.stringify(server.requests.at(-1))).not.toContain("[".repeat(1000));
});

test("a piped line that never ends is refused by the REPL", async () => {
  using space = workspace();
  using server = agreeable();
  const child = spawnPlank(space, [...server.args, "--ui", "repl"], { stdin: Buffer.alloc(20e6, "x") });
  expect(await child.stderr.text()).toContain("over 16 MB");
  expect([await child.exited, server.requests.length]).toEqual([2, 0]);
});

test("more prompts than may wait at once are all answered, in order", async () => {
  using space = workspace();
  using server = agreeable();
  const inputs = Array.from({ length: 1100 }, (_, index) => `/checkpoint c${index}`.padEnd(200));
  const json = await runJson(space, server.args, inputs);
  const repl = await runPlank(space, [...server.args, "--ui", "repl"], { input: inputs.join("\n") });
  for (const output of [json.text, repl.stdout]) {
    expect(output.match(/(?<=Made checkpoint c)\d+/g).map(Number)).toEqual([...inputs.keys()]);
  }
});

test("a command that ended while plank was suspended has its own status, even past its timeout", async () => {
  using space = workspace();
  // It suspends plank itself, so that this comes before the timeout however slow the machine is.
  const command = () =>
    `kill -STOP ${plank.child.pid}; echo $PPID > keeper.tmp; mv keeper.tmp keeper; exit 7`;
  using server = scriptedServer((_body, index) =>
    index === 0 ? call("bash", { command: command(), timeout_sec: 3 }) : "Done.",
  );
  await using plank = startJson(space, [...server.args, "--no-sandbox"]);
  await plank.send({ type: "prompt", text: "go" });
  await eventually(() => existsSync(join(space.cwd, "keeper")));
  const keeper = space.read("keeper").trim();
  const suspendedAt = performance.now();
  const hasEnded = () =>
    /^(Z|$)/.test(Bun.spawnSync(["ps", "-o", "stat=", "-p", keeper]).stdout.toString().trim());
  await eventually(() => performance.now() - suspendedAt > 3100 && hasEnded());
  plank.child.kill("SIGCONT");
  const [{ text }] = (await plank.untilEnd()).results;
  expect(text).toContain("exit_status=7");
  expect(text).not.toContain("Timed out");
});

test("--continue takes the session last used, whatever a copy or a wrong clock did to the dates", async () => {
  using space = workspace();
  using server = agreeable();
  const fixture = readFileSync(join(import.meta.dir, "fixtures/version-1.jsonl"), "utf8");
  const plant = (id, writtenHours, modifiedHours) => {
    const inHours = (hours) => new Date(Date.now() + hours * 3600_000);
    const dated = fixture.replaceAll(/(?<="(?:time|created)":")[^"]+/g, inHours(writtenHours).toISOString());
    const path = plantLog(space, id.repeat(12), dated.replace('"/project"', JSON.stringify(space.cwd)));
    utimesSync(path, inHours(modifiedHours), inHours(modifiedHours));
  };
  plant("a", -1, -1);
  plant("b", -2, 24);
  plant("c", -3, 0);
  plant("d", 24, 24);
  const run = await runJson(space, [...server.args, "--continue"], ["/sessions"]);
  expect(run.notices[0]).toContain("Resumed session aaaaaaaaaaaa");
  expect(run.text.match(/^\w/gm)).toEqual(["a", "b", "c", "d"]);
});
