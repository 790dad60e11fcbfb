import { expect, test } from "bun:test";
import { existsSync, mkdirSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { eventually, startJson, workspace } from "../support/plank.ts";
import { call, scriptedServer } from "../support/scripted-server.ts";
import { bash, bodyOf, fileAppears, isAlive, play, until } from "./support.ts";

const status = (job, more = { refresh_sec: 100 }) => call("bash_status", { job, ...more });

test("a command that outlasts refresh_sec goes on, and later views show only what is new", async () => {
  using space = workspace();
  const { texts } = await play(space, [
    bash(`${until("go")}; seq 40000; touch printed; ${until("finish")}; echo last; exit 4`, {
      refresh_sec: 0,
    }),
    call("bash_status"),
    bash(`touch go; ${until("printed")}`),
    status(1, {}),
    bash("touch finish"),
    status(1),
    status(1),
    status(9),
  ]);
  expect(texts[0]).toMatch(/^job=1 status=running output_file=.*\n.*\nCall bash_status/);
  expect(texts[1]).toMatch(/\n1 +\S+ +\d+s +running +\S+1\.log +until/);
  expect(texts[3]).toMatch(/^job=1 status=running .*\n1\n2\n/);
  expect(texts[5]).toMatch(/^job=1 status=done exit_status=4 [^]*\nlast$/);
  expect(texts[5]).not.toContain("\n1\n");
  expect(texts[6]).toEndWith("\n40000\nlast");
  expect(texts[7]).toBe("Tool error: there is no job 9. No job is running.");
});

test("a call returns when its shell exits, and what it left running is a job", async () => {
  using space = workspace();
  const { texts } = await play(space, [
    bash("sleep 600 & echo $! > pid; echo ok"),
    bash("while :; do echo tick; sleep 0.05; done &"),
    status(1, {}),
    call("bash_stop"),
    call("bash_stop", { job: 1 }),
    bash("kill -0 $(cat pid) 2>/dev/null || echo gone"),
    call("bash_stop"),
  ]);
  expect(texts[0]).toMatch(
    /^job=1 status=done exit_status=0 .*\nok\nThe command has exited; what it started runs on as job 1/,
  );
  expect(texts[1]).toContain("runs on as job 2");
  expect(texts[2]).toStartWith("job=1 status=running");
  expect(texts[3]).toBe("Tool error: say which job to stop: 1, 2.");
  expect(texts[4]).toMatch(/^job=1 status=done exit_status=143 [^]*Stopped\.$/);
  expect(bodyOf(texts[5])).toBe("gone");
  expect(texts[6]).toStartWith("job=2 status=done exit_status=143 ");
});

test("a timeout ends the whole tree before any of it can go on, and there is one by default", async () => {
  using space = workspace();
  space.settings({ "tools.bashTimeoutSec": 1 });
  const { texts } = await play(space, [
    bash("sleep 600", { refresh_sec: 0 }),
    bash("(sleep 600; touch late) & wait; touch late", { timeout_sec: 0.3 }),
    status(1),
  ]);
  expect(texts[1]).toMatch(/^job=2 status=done exit_status=143 [^]*Timed out after 0.3 s/);
  expect(texts[2]).toContain("Timed out after 1 s");
  expect(existsSync(join(space.cwd, "late"))).toBe(false);
});

test("only so many jobs run at once", async () => {
  using space = workspace();
  space.settings({ "tools.maxJobs": 2 });
  const sleep = bash("sleep 600", { background: true });
  const { texts } = await play(space, [
    sleep,
    sleep,
    sleep,
    call("bash_stop", { job: 1 }),
    bash("echo room"),
  ]);
  expect(texts[2]).toBe("Tool error: the limit of 2 running jobs is reached. Stop one with bash_stop.");
  expect(bodyOf(texts[4])).toBe("room");
});

/** Each writes its id to `pids`: a plain child, an orphan, another group, another session, one deaf to TERM, one suspended. */
const UNRULY = `
  note='echo $$ >> pids; exec sleep 600'
  sh -c "$note" &
  (sh -c "$note" &)
  (set -m; sh -c "$note" &)
  perl -MPOSIX -e 'setsid; $SIG{TERM} = "IGNORE"; exec @ARGV' sh -c "$note" &
  sh -c "trap '' TERM; $note" &
  sh -c 'echo $$ >> pids; kill -STOP $$' &
  until [ -e pids ] && [ $(wc -l < pids) -ge 6 ]; do sleep 0.02; done
  touch ready; wait`;

const endings = {
  async "a stop"(plank) {
    expect((await plank.ask("stop it")).results[0].text).toContain("exit_status=143");
  },
  "an exit": (plank) => plank.finish(),
  async "a SIGKILL of plank"(plank, pids) {
    plank.child.kill("SIGKILL");
    await eventually(() => !pids.some(isAlive));
  },
};

test.concurrent.each(Object.keys(endings))(
  "no process outlives %s, and no other is touched",
  async (ending) => {
    using space = workspace();
    using server = scriptedServer([
      bash(UNRULY, { background: true }),
      "started",
      call("bash_stop", { job: 1 }),
      "stopped",
    ]);
    await using bystander = Bun.spawn(["sleep", "600"]);
    await using plank = startJson(space, server.args);
    await plank.ask("go");
    await fileAppears(space, "ready");
    const pids = space.read("pids").trim().split("\n");
    expect(pids.filter(isAlive)).toHaveLength(6);
    await endings[ending](plank, pids);
    expect(pids.filter(isAlive)).toEqual([]);
    expect(isAlive(bystander.pid)).toBe(true);
  },
);

test("a typed command's tree is found by session and ancestry alone, and an interrupt ends it", async () => {
  using space = workspace();
  using server = scriptedServer([]);
  await using plank = startJson(space, server.args);
  await plank.send({ type: "prompt", text: `!!${UNRULY}` });
  await fileAppears(space, "ready");
  await plank.send({ type: "interrupt" });
  const { notices, ends } = await plank.untilEnd();
  expect([notices.at(-1), ...ends]).toEqual(["Exit status 143.", "interrupted"]);
  expect(space.read("pids").trim().split("\n").filter(isAlive)).toEqual([]);
});

test.if(process.platform === "linux")(
  "on Linux even a detached daemon ends with the model's job",
  async () => {
    using space = workspace();
    await play(space, [
      bash(`(setsid sh -c 'echo $$ > id; mv id pid; exec sleep 600' >/dev/null 2>&1 &); ${until("pid")}`),
    ]);
    expect(isAlive(space.read("pid").trim())).toBe(false);
  },
);

test("an interrupt reports 143", async () => {
  using space = workspace();
  using server = scriptedServer([bash("echo begun; touch ready; sleep 600; echo ok")]);
  await using plank = startJson(space, server.args);
  await plank.send({ type: "prompt", text: "go" });
  await fileAppears(space, "ready");
  await plank.send({ type: "interrupt" });
  const { results, ends } = await plank.untilEnd();
  expect(results[0].text).toMatch(/exit_status=143 .*\nbegun\nInterrupted by the user\.$/);
  expect(ends).toEqual(["interrupted"]);
});

test("the output that a killed plank left goes with the next one's first job", async () => {
  using space = workspace();
  const { pid: dead } = Bun.spawnSync(["true"]);
  for (const name of [`${dead}-abcdef`, `${process.pid}-abcdef`, "notes"]) {
    mkdirSync(join(space.home, "jobs", name), { recursive: true });
  }
  await play(space, [bash("true")]);
  expect(readdirSync(join(space.home, "jobs")).sort()).toEqual([`${process.pid}-abcdef`, "notes"]);
});

const announcements = (request) =>
  JSON.stringify(request.messages).split("[BACKGROUND JOB NOTIFICATION]").length - 1;

test("with tools.bashNotify a job wakes the model once, and never if the model saw it end", async () => {
  using space = workspace();
  space.settings({ "tools.bashNotify": true });
  using server = scriptedServer([
    bash(`${until("first")}; echo polled`, { refresh_sec: 0 }),
    bash(`${until("second")}; echo built`, { refresh_sec: 0 }),
    { calls: [...bash("(sleep 0.3; touch first) &").calls, ...status(1).calls, ...status(3).calls] },
    "waiting",
    "it is built",
    "nothing new",
  ]);
  await using plank = startJson(space, server.args);
  await plank.ask("go");
  expect((await plank.ask("/jobs")).text).toMatch(/\n1 .* done \(0\) .*\n2 .* running /);
  space.write("second", "");
  expect((await plank.untilEnd()).text).toBe("it is built");
  await plank.ask("and now?");
  expect(server.requests[0].messages[0].content).toContain("Do not poll");
  expect(server.requests.map(announcements)).toEqual([0, 0, 0, 0, 1, 1]);
  expect(server.requests[4].messages.at(-1).content).toMatch(/job=2 status=done exit_status=0 .*\nbuilt/);
});

test.each([true, false])(
  "a job that ends during a turn is announced at the next step: %p",
  async (notify) => {
    using space = workspace();
    space.settings({ "tools.bashNotify": notify });
    const { requests } = await play(space, [
      bash(until("go"), { refresh_sec: 0 }),
      bash("touch go"),
      ...Array.from(
        { length: 5000 },
        () => (last) => (/NOTIFICATION|done \(0\).*1\.log/.test(last) ? "seen" : call("bash_status")),
      ),
    ]);
    expect(announcements(requests.at(-1))).toBe(notify ? 1 : 0);
  },
);

test("a job whose keeper is killed is reported, and its group is ended", async () => {
  using space = workspace();
  using server = scriptedServer([bash(`echo $PPID $$ > pids; touch ready; sleep 600`), "done"]);
  await using plank = startJson(space, server.args);
  await plank.send({ type: "prompt", text: "go" });
  await fileAppears(space, "ready");
  const [keeper, command] = space.read("pids").split(" ").map(Number);
  process.kill(keeper, "SIGKILL");
  expect((await plank.untilEnd()).results[0].text).toMatch(/exit_status=137 [^]*keeper ended with SIGKILL/);
  await eventually(() => !isAlive(command));
});
