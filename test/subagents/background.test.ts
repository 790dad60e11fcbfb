import { expect, test } from "bun:test";
import { eventually, runJson, startJson } from "../support/plank.ts";
import { call } from "../support/scripted-server.ts";
import { held, lastOf, never, team, textOf } from "./support.ts";

const background = (task, more = {}) => call("agent", { task, background: true, ...more });
const after = (event, reply) => () => event.then(() => reply);
const statusesIn = (text) => [...text.matchAll(/^agent=.* status=(\w+)/gm)].map((match) => match[1]);

test("a background agent outlives the turn, and its report wakes the main agent once", async () => {
  const child = held("Late report.");
  using rig = team({
    main: [background("ALPHA"), after(child.asked, call("list_agents"))],
    ALPHA: child.reply,
  });
  await using plank = startJson(rig.space, rig.server.args);
  const { results } = await plank.ask("Go.");
  expect(results[1].text).toBe(
    "agent=agent-1 status=running turns=0 tokens=0\ntask: ALPHA\ndoing: generating",
  );
  child.release();
  expect((await plank.untilEnd()).ends).toEqual(["done"]);
  await plank.ask("Again.");
  expect(textOf(rig.seen.main.at(-1)).match(/Late report\./g)).toHaveLength(1);
});

test("messages reach a running agent, replace its turn, and start a finished one again", async () => {
  const [first, second] = [held("Too early."), held("Never sent.")];
  const send = (input, more) => call("send_input", { target: "scout", input, ...more });
  using rig = team({
    main: [
      background("ALPHA", { name: "scout" }),
      after(first.asked, send("Look at b too.")),
      () => (first.release(), second.asked.then(() => send("Stop; do c.", { interrupt: true }))),
      call("wait_agent", { targets: "scout" }),
      send("And d?"),
      call("wait_agent", { targets: ["agent-1"] }),
    ],
    ALPHA: [first.reply, second.reply, "Did c.", "Did d."],
  });
  const { results } = await rig.run();
  expect(lastOf(rig.seen.ALPHA[1])).toContain("Message from main:\nLook at b too.");
  expect(lastOf(rig.seen.ALPHA[2])).toContain("Stop; do c.");
  expect(results[3].text).toEndWith("Did c.");
  expect(textOf(rig.seen.ALPHA[3])).toContain("Did c.");
  expect(results[5].text).toEndWith("Did d.");
});

test("a subagent below the depth limit can write to main, and cannot close itself", async () => {
  using rig = team(
    {
      main: [call("agent", { task: "ALPHA" })],
      ALPHA: [
        call("send_input", { target: "main", input: "x", interrupt: true }),
        call("close_agent", { target: "agent-1" }),
        call("send_input", { target: "main", input: "By the way." }),
      ],
    },
    { settings: { agents: { maxDepth: 2 } } },
  );
  await rig.run();
  expect(lastOf(rig.seen.ALPHA[1])).toContain("cannot be interrupted");
  expect(lastOf(rig.seen.ALPHA[2])).toContain("cannot close yourself");
  expect(lastOf(rig.seen.main[1])).toContain("Message from agent-1:\nBy the way.");
});

test("a wait that times out closes nothing, and close_agent gives the slot to the next", async () => {
  const stuck = held("");
  using rig = team(
    {
      main: [
        background("ALPHA"),
        background("BETA"),
        after(stuck.asked, call("wait_agent", { timeout_ms: 1 })),
        call("close_agent", { target: "agent-1" }),
        call("wait_agent", { targets: ["agent-2"] }),
        call("send_input", { target: "agent-1", input: "x" }),
      ],
      ALPHA: stuck.reply,
      BETA: "Second.",
    },
    { settings: { agents: { maxLive: 1 } } },
  );
  const { results } = await rig.run();
  expect(results.slice(2, 5).map(({ text }) => statusesIn(text))).toEqual([
    ["running", "queued"],
    ["closed"],
    ["completed"],
  ]);
  expect(results[5].text).toContain("agent-1 is closed");
});

test("an interrupt reaches every agent: an earlier turn's, a nested one and a queued one", async () => {
  const open = new Set();
  const hang = (_body, request) => {
    open.add(request);
    request.signal.addEventListener("abort", () => open.delete(request));
    return never();
  };
  using rig = team(
    {
      main: [background("ALPHA"), "Started.", call("fanout", { tasks: ["BETA"] }), call("list_agents")],
      ALPHA: hang,
      BETA: [call("fanout", { tasks: ["GAMMA", "GAMMA"] })],
      GAMMA: hang,
    },
    { settings: { agents: { maxDepth: 2, maxLive: 2 } } },
  );
  await using plank = startJson(rig.space, rig.server.args);
  await plank.ask("First.");
  await plank.send({ type: "prompt", text: "Second." });
  await eventually(() => open.size === 2);
  await plank.send({ type: "interrupt" });
  expect((await plank.untilEnd()).ends).toEqual(["interrupted"]);
  await eventually(() => open.size === 0);
  const { results, events } = await plank.ask("Third.");
  expect(statusesIn(results[0].text)).toEqual(Array(4).fill("interrupted"));
  expect(events.map(({ type }) => type)).not.toContain("jobs_finished");
  expect(rig.seen.GAMMA).toHaveLength(1);
});

test("a new session closes the old one's agents, and so does leaving", async () => {
  using rig = team({ main: [background("ALPHA"), "Started.", background("ALPHA")], ALPHA: never });
  const { notices, status } = await rig.run(["Go.", "/new", "Go."]);
  expect(notices.filter((text) => text === "Closed 1 unfinished subagent.")).toHaveLength(2);
  expect(status).toBe(0);
});

test("a fan-out of 20 keeps to the limit, and a timeout closes the stragglers but no queued task", async () => {
  const waiting = [];
  let live = 0;
  let most = 0;
  // The first three hang and fill every slot, so the others queue for longer than the timeout.
  const tasks = Array.from({ length: 20 }, (_, index) => (index < 3 ? "STUCK" : `QUICK ${index}`));
  const quick = async (body) => {
    most = Math.max(most, ++live);
    // Answers go out only when three are waiting, which proves that three do run at once.
    await new Promise((resolve) => {
      waiting.push(resolve);
      if (waiting.length === 3 || rig.seen.QUICK.length === 17) {
        waiting.splice(0).forEach((release) => release());
      }
    });
    live -= 1;
    return `Answer ${/QUICK (\d+)/.exec(textOf(body))[1]}.`;
  };
  let dropped = 0;
  const stuck = (_body, request) => (request.signal.addEventListener("abort", () => (dropped += 1)), never());
  using rig = team(
    { main: [call("fanout", { tasks, timeout_ms: 2500 })], STUCK: stuck, QUICK: quick },
    { settings: { agents: { maxLive: 3 } } },
  );
  const { results, notices } = await rig.run();
  expect(results[0].text).toStartWith("timed_out=3 completed=17\n");
  expect(results[0].text.match(/(?<=Answer )\d+/g).map(Number)).toEqual([...tasks.keys()].slice(3));
  expect(notices[0]).toContain("timed out");
  expect([most, dropped]).toEqual([3, 3]);
}, 30_000);

test("a llama-server with one slot gets one subagent at a time", async () => {
  const first = held("");
  using rig = team({
    main: [background("ALPHA"), background("ALPHA"), after(first.asked, call("list_agents"))],
    ALPHA: first.reply,
  });
  const answers = {
    "/v1/models": { data: [{ id: "m", owned_by: "llamacpp", meta: { n_ctx: 32768 } }] },
    "/props": { total_slots: 1 },
  };
  await using llama = Bun.serve({
    hostname: "127.0.0.1",
    port: 0,
    async fetch(request) {
      const answer = answers[new URL(request.url).pathname];
      const options = { method: "POST", body: await request.text(), signal: request.signal };
      return answer ? Response.json(answer) : fetch(`${rig.server.url}/chat/completions`, options);
    },
    error: () => new Response("", { status: 500 }),
  });
  const args = ["--provider", "openai", "--base-url", `${llama.url.href}v1`];
  const { results } = await runJson(rig.space, args, ["Go."]);
  expect(statusesIn(results[2].text)).toEqual(["running", "queued"]);
});

test("a fan-out's reports share the room, and every status stays", async () => {
  using rig = team(
    {
      main: [call("fanout", { tasks: ["LONG", "SHORT", "LONG"] })],
      LONG: [...Array(2000).keys()].join(" "),
      SHORT: "Brief.",
    },
    { contextWindow: 16_000 },
  );
  const [{ text }] = (await rig.run()).results;
  expect(statusesIn(text)).toHaveLength(3);
  expect(text).toContain("Brief.");
  expect(text.match(/\[cut; wait_agent/g)).toHaveLength(2);
  expect(text).not.toContain("left out");
});

test("a resumed session hears once of a report that will never come, and does not use its id again", async () => {
  const again = call("agent", { task: "BETA" });
  using rig = team({ main: [again, background("ALPHA"), "Started.", again], ALPHA: never, BETA: "Found." });
  await rig.run();
  const { results } = await rig.run(["Go on."], ["--continue"]);
  await rig.run(["And on."], ["--continue"]);
  expect(results[0].text).toStartWith("agent=agent-3 ");
  expect(textOf(rig.seen.main.at(-1)).match(/No report will come from .*?:/g)).toEqual([
    "No report will come from agent-2:",
  ]);
});
