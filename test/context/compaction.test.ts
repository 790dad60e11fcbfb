import { expect, test } from "bun:test";
import { eventually, runJson, startJson, workspace } from "../support/plank.ts";
import { call } from "../support/scripted-server.ts";
import { SUMMARY, asksSummary, filler, opensWith, promptOf, strictServer, tokensOf } from "./support.ts";

const NO_SUMMARY = "Compaction produced no summary; keeping the previous conversation state.";
const read = (index) => call("read", { path: `f${index}.txt` });
const files = (count, tokens) =>
  Object.fromEntries(
    Array.from({ length: count }, (_, index) => [`f${index}.txt`, filler(tokens, `file-${index}`)]),
  );
const rebuildsOf = (run) => run.notices.filter((text) => /^(Compacted|Cleared)/.test(text));

test("300 steps in 8,192 tokens: no overflow, no loop, and the request is still there", async () => {
  const request = "Read every file, and leave vendor/ alone.";
  using space = workspace(files(300, 250));
  using server = strictServer((step) => (step < 300 ? read(step) : "finished"));
  const run = await runJson(space, server.args, [request]);
  expect(run.ends).toEqual(["done"]);
  expect(server.steps).toHaveLength(301);
  expect(server.refused).toEqual([]);
  expect(promptOf(server.steps.at(-1))).toContain(request);
  expect(server.summaries.length).toBeGreaterThan(0);
  const breaks = server.steps.flatMap((body, step) =>
    step > 0 && !opensWith(body, server.steps[step - 1]) ? [step] : [],
  );
  expect(breaks).toHaveLength(rebuildsOf(run).length);
  expect(Math.min(...breaks.slice(1).map((step, index) => step - breaks[index]))).toBeGreaterThanOrEqual(3);
});

test("results of earlier turns are cleared late and at once, with no summary, and short ones stay", async () => {
  using space = workspace({ ...files(12, 550), "short.txt": filler(80, "short") });
  const reads = Array.from({ length: 12 }, (_, index) => read(index));
  const script = [call("read", { path: "short.txt" }), ...reads.toSpliced(8, 0, "half done"), "finished"];
  using server = strictServer((step) => script[step]);
  const run = await runJson(space, server.args, ["go", "go on"]);
  expect(rebuildsOf(run)).toEqual([expect.stringContaining("Cleared")]);
  expect(server.summaries).toEqual([]);
  const first = server.steps.findIndex((body) => promptOf(body).includes("Cleared to make room"));
  expect(tokensOf(server.steps[first - 1])).toBeGreaterThan(8192 * 0.7);
  expect(promptOf(server.steps[first]).match(/file-\d+ 0 /g)).toHaveLength(3);
  expect(promptOf(server.steps[first])).toContain("short 7 ");
});

test("what a turn has read is summarised before it goes, and a subagent's report stays", async () => {
  using space = workspace(files(22, 550));
  const report = filler(60, "finding");
  const opening = [call("agent", { task: "Look for races." }), report];
  using server = strictServer((step) => opening[step] ?? (step < 24 ? read(step - 2) : "finished"));
  const run = await runJson(space, server.args, ["Review the folder."]);
  expect(run.ends).toEqual(["done"]);
  expect(server.summaries.length).toBeGreaterThan(1);
  expect(server.steps.map(promptOf).join()).not.toContain("Cleared to make room");
  const known = [...server.summaries, server.steps.at(-1)].map(promptOf).join();
  expect(new Set(known.match(/file-\d+ 54 /g)).size).toBe(22);
  expect(promptOf(server.steps.at(-1)).split(report.trim())).toHaveLength(2);
});

test("a turn's own results are cleared when the model gives no summary", async () => {
  using space = workspace(files(12, 550));
  using server = strictServer((step) => (step < 12 ? read(step) : "finished"), { summary: () => " " });
  const run = await runJson(space, server.args, ["go"]);
  expect([run.ends, rebuildsOf(run)]).toEqual([["done"], [expect.stringContaining("Cleared")]]);
});

test("a resumed session is told once that its jobs are gone", async () => {
  using space = workspace();
  using server = strictServer((step) =>
    step === 0 ? call("bash", { command: "sleep 600", background: true }) : "ok",
  );
  await runJson(space, server.args, ["serve", "/compact", "still there?"]);
  expect(promptOf(server.steps.at(-1))).not.toContain("no longer running");
  await runJson(space, [...server.args, "--continue"], ["and now?", "sure?"]);
  const prompt = promptOf(server.steps.at(-1));
  expect(prompt).toMatch(/still running:\njob=1 [^]*no longer running.*\njob=1 sleep 600[^]*and now/);
  expect(prompt.match(/no longer running/g)).toHaveLength(1);
});

test("overwriting needs a read that is still in the prompt", async () => {
  using space = workspace(files(11, 550));
  const overwrite = (index) =>
    call("write", { path: `f${index}.txt`, content: `${space.read(`f${index}.txt`)}new\n` });
  using server = strictServer((step) =>
    step < 11 ? read(step) : ([overwrite(0), overwrite(10)][step - 11] ?? "ok"),
  );
  const run = await runJson(space, server.args, ["go"]);
  expect(rebuildsOf(run)).toHaveLength(1);
  expect(run.results.slice(11).map(({ ok }) => ok)).toEqual([false, true]);
  expect(space.read("f0.txt")).not.toEndWith("new\n");
});

test("the summary extends the prompt, and requests, changes, jobs and files survive", async () => {
  const request = "Do A then B, leave `vendor/` alone";
  using space = workspace({ "small.txt": "old text\n", "private.txt": "hidden text\n" });
  const script = [
    call("read", { paths: ["small.txt", "private.txt"] }),
    call("write", { path: "a.txt", content: "A\n" }),
    call("bash", { command: "sleep 600", background: true }),
    filler(3000, "musing"),
    "A is done.",
    call("write", { path: "small.txt", content: "B\n" }),
    "ok",
  ];
  using server = strictServer((step) => script[step]);
  await using plank = startJson(space, server.args);
  await plank.ask(request);
  await plank.ask("and use tabs");
  space.write("small.txt", "new text\n");
  await plank.ask('/config permissions.deny ["read(private.txt)"]');
  const compacted = await plank.ask("/compact keep the failing tests");
  expect(compacted.usage.map(({ lane }) => lane)).toEqual(["compaction"]);
  expect(compacted.text).not.toContain(SUMMARY);
  expect(compacted.calls).toEqual([]);
  const [asked] = server.summaries;
  expect(opensWith(asked, server.steps.at(-1))).toBe(true);
  expect(asked.tools).toEqual(server.steps[0].tools);
  expect(asked.messages.at(-1).content).toMatch(/Done:[^]*Pending:[^]*keep the failing tests/);

  expect((await plank.ask("go on")).results.map(({ ok }) => ok)).toEqual([true]);
  const prompt = promptOf(server.steps[5]);
  for (const kept of [
    request,
    "and use tabs",
    SUMMARY,
    "a.txt (new)",
    "job=1 sleep 600",
    "new text",
    space.cwd,
  ]) {
    expect(prompt).toContain(kept);
  }
  expect(prompt).not.toMatch(/musing|old text|hidden text/);
  await plank.finish();
});

test("a summary that is only reasoning is asked for again without thinking", async () => {
  using space = workspace();
  const summary = (index) => (index === 0 ? { thinking: "Let me see", finish: "length" } : SUMMARY);
  using server = strictServer(() => "ok", { summary });
  await runJson(space, server.args, ["one", "/compact", "two"]);
  expect(server.summaries.map((body) => body.reasoning_effort)).toEqual([undefined, "none"]);
  expect(promptOf(server.steps[1])).toContain(SUMMARY);
});

test.each([
  ["empty", " "],
  ["cut", { text: "Goal: to", finish: "length" }],
  ["a call", '<tool_call>{"name":"read"}</tool_call>'],
])("a summary that is %s changes nothing", async (_kind, reply) => {
  using space = workspace();
  using server = strictServer(() => "ok", { summary: () => reply });
  const run = await runJson(space, server.args, ["one", "/compact", "two"]);
  expect(run.ends).toEqual(["done", "error", "done"]);
  expect(run.notices.join()).toContain(NO_SUMMARY);
  expect(opensWith(server.steps[1], server.steps[0])).toBe(true);
});

test("a failed automatic pass ends the turn, and the next turn asks again on the same warm prompt", async () => {
  using space = workspace();
  const summary = (index) => (index < 2 ? " " : SUMMARY);
  using server = strictServer((step) => (step === 0 ? filler(5000) : "ok"), { summary });
  const run = await runJson(space, server.args, ["one", filler(1000, "pasted"), "three"]);
  expect(run.ends).toEqual(["done", "error", "done"]);
  expect(server.summaries[2].messages).toEqual(server.summaries[0].messages);
  expect(promptOf(server.steps[1])).toEndWith(`${filler(1000, "pasted")}\n\nthree`);
});

test("a model that never gives a summary can still use the rest of the window", async () => {
  using space = workspace();
  using server = strictServer((step) => (step === 0 ? filler(5000) : "ok"), { summary: () => " " });
  const prompts = ["one", filler(1000, "pasted"), "three", "four", filler(1000, "more")];
  const run = await runJson(space, server.args, prompts);
  expect(run.ends).toEqual(["done", "error", "done", "done", "error"]);
  expect(run.notices.filter((text) => text.includes("goes on without one"))).toHaveLength(1);
  // Two requests for each failed pass, and none for the fourth prompt.
  expect(server.summaries).toHaveLength(6);
  expect(opensWith(server.steps[2], server.steps[0])).toBe(true);
});

test("the schema survives a summary in the middle of its turn", async () => {
  using space = workspace({ ...files(8, 10), "schema.json": '{"type":"object","required":["verdict"]}' });
  using server = strictServer((step) =>
    server.summaries.length > 0 ? '{"verdict":1}' : { text: filler(1000, `step-${step}`), ...read(step) },
  );
  const run = await runJson(space, [...server.args, "--schema", "schema.json"], ["judge"]);
  expect([run.ends, server.summaries.length]).toEqual([["done"], 1]);
  expect(promptOf(server.steps.at(-1))).toContain('"required":["verdict"]');
});

test("an interrupted pass changes nothing, and /rollback undoes a finished one", async () => {
  using space = workspace();
  const hang = ({ signal }) =>
    new Promise((resolve) => signal.addEventListener("abort", () => resolve("late")));
  const summary = (index, request) => (index === 0 ? hang(request) : SUMMARY);
  using server = strictServer((step) => (step === 0 ? filler(3000) : "ok"), { summary });
  await using plank = startJson(space, server.args);
  await plank.ask("one");
  await plank.ask("/checkpoint before");
  await plank.send({ type: "prompt", text: "/compact" });
  await eventually(() => server.summaries.length > 0);
  await plank.send({ type: "interrupt" });
  expect((await plank.untilEnd()).ends).toEqual(["interrupted"]);
  for (const text of ["two", "/compact", "three", "/rollback before", "two"]) {
    expect((await plank.ask(text)).ends).toEqual(["done"]);
  }
  expect(promptOf(server.steps[1])).toContain(filler(3000));
  expect(promptOf(server.steps[2])).not.toContain(filler(3000));
  expect(server.steps[3].messages).toEqual(server.steps[1].messages);
});

test("an overflow teaches the real window, and the step is retried after a summary", async () => {
  using space = workspace();
  using server = strictServer((step) => filler(1500, `reply-${step}`), { window: 6000, advertised: 100_000 });
  const run = await runJson(
    space,
    server.args,
    Array.from({ length: 10 }, (_, index) => `ask-${index}`),
  );
  expect(new Set(run.ends)).toEqual(new Set(["done"]));
  expect(server.refused).toHaveLength(1);
  expect(promptOf(server.steps.at(-1)).match(/ask-\d/g)).toHaveLength(10);
});

test("a step that overflows again is not retried a second time", async () => {
  using space = workspace();
  const refusal = () => Response.json({ error: { message: "prompt is too long" } }, { status: 400 });
  using server = strictServer((step) => (step === 0 ? filler(3000) : refusal()));
  const run = await runJson(space, server.args, ["one", "two"]);
  expect(run.ends).toEqual(["done", "error"]);
  expect([server.steps.length, server.summaries.length]).toEqual([3, 1]);
  expect(run.notices.at(-1)).toContain("prompt is too long");
});

test("one step's results may exceed the whole window, and each still answers its call", async () => {
  using space = workspace(files(14, 700));
  const calls = Array.from({ length: 14 }, (_, index) => read(index).calls[0]);
  using server = strictServer((step) => (step === 0 ? { calls } : "finished"));
  const run = await runJson(space, server.args, ["go"]);
  expect(run.ends).toEqual(["done"]);
  expect(server.refused).toEqual([]);
  expect(opensWith(server.summaries[0], server.steps[0])).toBe(true);
  expect(server.steps[1].messages.filter(({ role }) => role === "tool")).toHaveLength(14);
});

// This server counts the JSON around each message, so an estimate can fall short. The summary is then asked for again.
test.each([
  ["short", 0],
  ["full", 1],
])(
  "a %s-prompt session resumed with a far smaller window is summarised from a shortened copy",
  async (prompt, mostRetries) => {
    using space = workspace(files(60, 700));
    space.settings({ context: { prompt } });
    using large = strictServer((step) => (step < 60 ? { ...read(step), text: filler(200) } : "ok"), {
      window: 131_072,
    });
    await runJson(space, large.args, ["first request"]);
    using small = strictServer(() => "ok");
    const run = await runJson(space, [...small.args, "--continue"], ["second request"]);
    expect(run.ends).toEqual(["done"]);
    expect(small.refused.length).toBeLessThanOrEqual(mostRetries);
    expect(small.refused.every(asksSummary)).toBe(true);
    expect(promptOf(small.steps[0])).toMatch(/first request[^]*second request/);
  },
);

test("a message larger than the window is named, and later turns go on from the same prompt", async () => {
  using space = workspace();
  using server = strictServer(() => "ok");
  const run = await runJson(space, server.args, ["one", filler(30_000), "two"]);
  expect(run.ends).toEqual(["done", "error", "done"]);
  expect(run.notices.join()).toMatch(/Your message \(117 kB, about 39,000 tokens\) does not fit.* 8,192/);
  expect(server.requests).toHaveLength(2);
  expect(opensWith(server.steps[1], server.steps[0])).toBe(true);
});

test("a large message that fits after a compaction is sent whole", async () => {
  using space = workspace();
  using server = strictServer((step) => (step === 0 ? filler(4000, "reply") : "ok"));
  const run = await runJson(space, server.args, ["one", filler(4000, "pasted")]);
  expect(run.ends).toEqual(["done", "done"]);
  expect(promptOf(server.steps[1])).toContain(filler(4000, "pasted"));
});

test.each([7000, 30_000])("an AGENTS.md of %d tokens is named with its size", async (tokens) => {
  using space = workspace({ "AGENTS.md": filler(tokens), ...files(3, 700) });
  using server = strictServer(read);
  const run = await runJson(space, server.args, ["go"]);
  expect(run.ends).toEqual(["error"]);
  expect(run.notices.at(-1)).toMatch(/AGENTS\.md \(\d+ kB, about [\d,]+ tokens\) does not fit/);
  expect(server.summaries).toEqual([]);
});

test("a result of 30,000 tokens is capped, and needs no compaction", async () => {
  using space = workspace(files(1, 30_000));
  using server = strictServer((step) => (step === 0 ? call("bash", { command: "cat f0.txt" }) : "ok"));
  const run = await runJson(space, server.args, ["go"]);
  expect(run.ends).toEqual(["done"]);
  expect(server.requests).toHaveLength(2);
});
