import { expect, test } from "bun:test";
import { copyFileSync, existsSync, mkdirSync, mkdtempSync, readFileSync, readdirSync } from "node:fs";
import { readlinkSync, rmSync, statSync, utimesSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import * as fc from "fast-check";
import { engineName, listSockets } from "../../src/engine/local/server/address.ts";
import { Channel } from "../../src/engine/local/server/channel.ts";
import { dial } from "../../src/engine/local/server/connection.ts";
import { tinyModel } from "../models/tiny.ts";
import { bash, guardedSpace, play } from "../safety/support.ts";
import { eventually, executable, runJson, runPlank, startJson, workspace } from "../support/plank.ts";
import {
  WARM_ENGINE,
  engines,
  isRunning,
  promptSuspended,
  sessionLog,
  theEngine,
} from "../support/shared-engine.ts";
import { KEY, startTerminal } from "../support/terminal.ts";

const hybrid = await tinyModel({ kind: "hybrid", contextLength: 65_536 });
const BRIEF = ["-t", "1", "-n", "8", "-c", "4k", "--no-tools", "-sys", "Be brief."];
const local = (...more) => ["-m", hybrid, ...BRIEF, "--temp", "0", ...more];
const held = ({ prompt_tokens, generated_tokens }) => prompt_tokens + generated_tokens;

function warmSpace(folder) {
  const space = workspace({}, folder);
  Object.assign(space.env, WARM_ENGINE);
  return space;
}

const untilEnded = ({ pid, enginePid }) => eventually(() => !isRunning(pid) && !isRunning(enginePid));

async function startSessions(space, count, stack) {
  const sessions = Array.from({ length: count }, () => stack.use(startJson(space, local())));
  const firsts = await Promise.all(sessions.map((session) => session.ask("Hello")));
  expect(firsts.flatMap(({ ends }) => ends)).toEqual(sessions.map(() => "done"));
  return sessions;
}

test("planks that start at once share one engine, which stays, and saves their tips when stopped", async () => {
  // The home's path is too long for a socket's.
  using space = warmSpace(mkdtempSync(join(tmpdir(), `plank-test-${"long".repeat(25)}`)));
  const env = { OPENAI_API_KEY: "sk-secret", LLAMA_API_KEY: "sk-secret", ANYTHING: "sk-secret" };
  const [cold, hot] = await Promise.all([
    runJson(space, local(), ["One"], { env }),
    runJson(space, local("--temp", "1.5", "--nothink"), ["One"], { env }),
  ]);
  expect([cold.ends, hot.ends]).toEqual([["done"], ["done"]]);
  const engine = await theEngine(space);
  expect(existsSync(join(space.home, "engines/slot-1.lock"))).toBe(false);
  expect(statSync(join(space.home, "engines", listSockets(space.home)[0])).mode & 0o077).toBe(0);
  for (const pid of process.platform === "linux" ? [engine.pid, engine.enginePid] : []) {
    expect(readFileSync(`/proc/${pid}/environ`, "utf8")).not.toContain("sk-secret");
    expect(readlinkSync(`/proc/${pid}/cwd`)).not.toStartWith(space.cwd);
  }
  const later = await runJson(space, local(), ["Something else"]);
  const status = await runPlank(space, ["engine"]);
  expect(status.stdout).toMatch(
    new RegExp(`^\\S+ \\(PID ${engine.enginePid}\\): 4,096-token window; idle, ends in \\d+ s\n$`),
  );
  expect((await runPlank(space, ["engine", "stop"])).stdout).toStartWith("Stopped ");
  expect(isRunning(engine.enginePid)).toBe(false);
  await untilEnded(engine);
  expect(readdirSync(join(space.home, "engines")).filter((name) => /sock|proof|new$/.test(name))).toEqual([]);
  expect((await runPlank(space, ["engine", "status", "--ui", "json"])).stdout).toBe('{"engines":[]}\n');
  expect((await runPlank(space, ["engine", "status", "now"])).status).toBe(2);
  const resumed = await runJson(space, local("--continue"), ["Again"]);
  expect(resumed.usage[0].reused_tokens).toBe(held(later.usage[0]));
});

test("it holds no pipe of the plank that started it, and ends when its time is up or its home is gone", async () => {
  using space = warmSpace();
  await runPlank(space, [...local(), "-p", "/help"], { env: { PLANK_ENGINE_KEEP_ALIVE_SEC: "0" } });
  const script = '"$@" 3>&1 9>&1 2>&1 | cat';
  const piped = Bun.spawn(["sh", "-c", script, "sh", executable, ...local("-p", "Hi")], space);
  expect(await piped.exited).toBe(0);
  const first = await theEngine(space);
  await runJson(space, local(), ["Hi"], { env: { PLANK_ENGINE_KEEP_ALIVE_SEC: "0.2" } });
  await untilEnded(first);
  await runJson(space, local(), ["Hi"]);
  const second = await theEngine(space);
  rmSync(space.home, { recursive: true, maxRetries: 5 });
  await untilEnded(second);
  expect(existsSync(space.home)).toBe(false);
});

test("whatever goes into a load names the engine, and nothing that belongs to a request", () => {
  using space = workspace({ "m.gguf": "weights" });
  const path = join(space.cwd, "m.gguf");
  const model = { path, files: [path], name: "m" };
  const cache = { mostBytes: 1, tipsOnDisk: true };
  const options = { model, libraries: "/home/native/engine-1", batch: 512, sampling: {}, cache };
  const name = engineName(options);
  expect(engineName({ ...options, libraries: "/home/native/engine-2" })).not.toBe(name);
  const sharing = [
    { libraries: "/link/native/engine-1" },
    { sampling: { temperature: 1 } },
    { thinking: "off" },
    { callsInThinking: false },
    { home: "/by/a/link" },
    { cache: { mostBytes: 1, tipsOnDisk: false } },
  ];
  const apart = [
    { window: 512 },
    { batch: 64 },
    { template: "{{ x }}" },
    { draftModel: model },
    { projector: model },
    { cache: { mostBytes: 0, tipsOnDisk: true } },
  ];
  const shares = (change) => engineName({ ...options, ...change }) === name;
  expect([sharing.filter(shares), apart.filter(shares)]).toEqual([sharing, []]);
  utimesSync(path, 1, 1);
  expect(shares({})).toBe(false);
});

test("a second session on a hybrid model reads only its prompt, and not the session note again", async () => {
  using space = warmSpace();
  const options = { env: { PLANK_CONTEXT_SESSION_NOTE: "true" } };
  await runJson(space, local(), ["One"], options);
  const [{ prompt_tokens, reused_tokens }] = (await runJson(space, local(), ["Two"], options)).usage;
  expect(sessionLog(space)).toContain("<context>");
  expect(prompt_tokens - reused_tokens).toBe("Two_\n_assistant\n".length);
});

test("a plank with --no-session shares the engine, and leaves nothing of its own in it or on disk", async () => {
  using space = warmSpace();
  const secret = "A secret. ".repeat(30);
  const reused = async (...flags) => (await runJson(space, local(...flags), [secret])).usage[0].reused_tokens;
  await runJson(space, local(), ["Hi"]);
  const prefixLength = await reused("--no-session");
  await theEngine(space);
  expect(await reused("--no-session")).toBe(prefixLength);
  await runPlank(space, ["engine", "stop"]);
  expect(await reused()).toBe(prefixLength);
});

test("another build never gets this one's engine, and can stop it", async () => {
  using space = warmSpace();
  await runJson(space, local(), ["Hi"]);
  space.executable = join(space.root, "plank");
  copyFileSync(executable, space.executable);
  await runJson(space, local(), ["Hi"]);
  const both = await engines(space);
  expect(both).toHaveLength(2);
  await runPlank(space, ["engine", "stop"]);
  await Promise.all(both.map(untilEnded));
});

test("a client that is interrupted, killed or suspended costs another nothing", async () => {
  using space = warmSpace();
  await using stack = new AsyncDisposableStack();
  const sessions = await startSessions(space, 4, stack);
  const [interrupted, killed, suspended, other] = sessions;
  const engine = await promptSuspended(space, sessions);
  await interrupted.send({ type: "interrupt" });
  killed.child.kill("SIGKILL");
  suspended.child.kill("SIGSTOP");
  await eventually(async () => (await theEngine(space)).users.length === 3);
  engine.resume();
  const reply = await other.untilEnd();
  expect(reply).toMatchObject({
    ends: ["done"],
    notices: expect.not.arrayContaining([expect.stringMatching(/engine/)]),
  });
  expect(reply.usage[0].generated_tokens).toBe(8);
  suspended.child.kill("SIGCONT");
  expect((await suspended.untilEnd()).ends).toEqual(["done"]);
  expect((await theEngine(space)).enginePid).toBe(engine.enginePid);
});

test("a crash, a killed server and a stop are each named to the clients at work, and all go on", async () => {
  using space = warmSpace();
  await using stack = new AsyncDisposableStack();
  const [idle, ...working] = await startSessions(space, 3, stack);
  const stop = () => runPlank(space, ["engine", "stop"]);
  for (const [end, message] of [
    [({ enginePid }) => process.kill(enginePid, "SIGKILL"), /^The engine was killed/],
    [({ pid }) => process.kill(pid, "SIGKILL"), /^The engine was killed/],
    [stop, /^The engine was stopped/],
  ]) {
    const engine = await promptSuspended(space, working);
    const ending = end(engine);
    for (const session of working) {
      expect(await session.untilEnd()).toMatchObject({
        ends: ["error"],
        notices: [expect.stringMatching(message)],
      });
    }
    engine.resume();
    await Promise.all([ending, untilEnded(engine)]);
    const next = await Promise.all([idle, ...working].map((session) => session.ask("Still there?")));
    expect(next.flatMap(({ ends }) => ends)).toEqual(["done", "done", "done"]);
    expect((await theEngine(space)).users).toHaveLength(3);
  }
});

test("a GPU yield lets another plank's reply finish, and keeps the model unloaded until the command ends", async () => {
  using space = warmSpace();
  await using stack = new AsyncDisposableStack();
  const [lender, other] = await startSessions(space, 2, stack);
  const engine = await promptSuspended(space, [other]);
  const ask = 'touch asked; echo "GPU not available" > "$PLANK_GPU_YIELD_FILE"';
  const work = "touch running; until [ -e finish ]; do sleep 0.05; done";
  await lender.send({ type: "prompt", text: `!!if [ -e asked ]; then ${work}; else ${ask}; fi` });
  await eventually(async () => (await theEngine(space)).ending);
  engine.resume();
  const finished = await other.untilEnd();
  expect([finished.ends, finished.usage[0].generated_tokens]).toEqual([["done"], 8]);
  await eventually(() => existsSync(join(space.cwd, "running")));
  await other.send({ type: "prompt", text: "More" });
  await other.until(({ text }) =>
    text?.startsWith(`Waiting for a command of plank (PID ${lender.child.pid})`),
  );
  const newcomer = await runPlank(space, local("-p", "Hi"));
  expect([newcomer.status, newcomer.stderr]).toEqual([75, expect.stringContaining("GPU not available")]);
  expect([isRunning(engine.enginePid), await engines(space)]).toEqual([false, []]);
  space.write("finish", "");
  const [resumed] = await Promise.all([other.untilEnd(), lender.untilEnd()]);
  expect(resumed.usage[0].reused_tokens).toBe(held(finished.usage[0]));
  expect((await theEngine(space)).users).toHaveLength(2);
});

test("only a client that can write in the home is let in, and a command's plank leaves no engine", async () => {
  using space = guardedSpace();
  await runJson(space, local(), ["Hi"], { env: WARM_ENGINE });
  const engine = await theEngine(space);
  for (const message of [{ operation: "prove" }, { operation: "end", when: "now" }, "x".repeat(200)]) {
    const channel = await dial(space.home, listSockets(space.home)[0]);
    const heard = [];
    channel.onMessage = ({ type }) => heard.push(type);
    channel.send(message);
    await channel.closed;
    expect(heard).not.toContain("welcome");
  }
  const own = join(space.cwd, "own-home");
  mkdirSync(own);
  space.shell(`ln -s '${space.home}/native' own-home/native`);
  const plank = (...args) => [executable, ...args].map((word) => `'${word}'`).join(" ");
  const commands = [
    plank("engine", "stop"),
    `PLANK_HOME='${own}' ${plank(...local("--ui", "json", "-p", "Hi"))}`,
  ];
  const { results } = await play(space, commands.map(bash));
  expect(results[0].text).toContain("Only a plank that can write in");
  expect(results[1].text).toContain('"reason":"done"');
  expect(listSockets(own)).toEqual([]);
  expect(await theEngine(space)).toMatchObject({ enginePid: engine.enginePid, ending: false });
});

test("the REPL says once that the model stays loaded, and a script is not told", async () => {
  using space = warmSpace();
  const told = [(await runPlank(space, local("-p", "Hi"))).stderr];
  for (let run = 0; run < 2; run++) {
    await using terminal = startTerminal(space, local());
    await terminal.see("token window");
    await terminal.ready();
    terminal.type(KEY.leave);
    await terminal.exited();
    told.push(terminal.output());
  }
  expect(told.map((text) => text.includes("The model stays loaded"))).toEqual([false, true, false]);
});

test("messages arrive whole and in order, however the socket cuts them", () => {
  const message = fc.record({ text: fc.string({ unit: "binary" }), ids: fc.array(fc.nat()) });
  const sizes = fc.array(fc.nat(40), { minLength: 1 }).map((each) => [...each, 1]);
  const handlers = Channel.handlers();
  const arrives = (messages, cuts) => {
    const heard = [];
    const reader = { data: Object.assign(new Channel(), { onMessage: (each) => heard.push(each) }) };
    let writes = 0;
    const writer = {
      data: new Channel(),
      write(bytes) {
        const taken = bytes.subarray(0, cuts[writes++ % cuts.length]);
        handlers.data(reader, taken);
        return taken.length;
      },
    };
    [reader, writer].forEach((socket) => handlers.open(socket));
    messages.forEach((each) => writer.data.send(each));
    while (!writer.data.isFlushed) {
      handlers.drain(writer);
    }
    expect(heard).toEqual(messages.map((each) => ({ ...each })));
  };
  return fc.assert(fc.property(fc.array(message), sizes, arrives), { seed: 21, numRuns: 50 });
});
