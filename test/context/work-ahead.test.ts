import { expect, test } from "bun:test";
import { existsSync, readdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { readIndex } from "../../src/engine/local/cache/snapshot-files.ts";
import { cue, reciter, sayer } from "../models/reciter.ts";
import { tinyModel } from "../models/tiny.ts";
import { job, openRuntime, request, scratchHome, user } from "../support/engine.ts";
import { eventually, runJson, startJson, workspace } from "../support/plank.ts";
import { sessionLog } from "../support/shared-engine.ts";
import { paste, startTerminal } from "../support/terminal.ts";

const words = (count, label = "word") => Array.from({ length: count }, (_, index) => label + index).join(" ");
const stateFiles = (home) =>
  existsSync(join(home, "kv")) ? readdirSync(join(home, "kv")).filter((name) => name.endsWith("kv")) : [];

test.each(["dense", "sliding", "hybrid"])(
  "a %s model that has read a draft, with its edits, reads only the end of the message",
  async (kind) => {
    using home = scratchHome();
    using runtime = openRuntime(home, await tinyModel({ kind }));
    const history = [user("Hello")];
    history.push(runtime.generate(request(history), job()), { type: "note", text: "A note." });
    runtime.warm(request(history.slice(0, -1)), job());
    runtime.settle();
    const saved = stateFiles(home.path);
    const text = `${words(30)} and 🙂🙂 `;
    for (const draft of ["w", words(10), words(40, "slip"), "  ", words(20), text]) {
      runtime.warm(request(history, { draft }), job());
    }
    runtime.settle();
    expect(stateFiles(home.path)).toEqual(saved);
    const { model } = runtime.placed;
    const decode = model.decodeBatch.bind(model);
    let decoded = 0;
    model.decodeBatch = (parts, cancel) => ((decoded += parts[0].tokens.length), decode(parts, cancel));
    const asked = request([...history, user(text)], { sampling: { maxTokens: 1 } });
    const { trace, usage } = runtime.generate(asked, job());
    expect(decoded).toBeWithin(1, 30);
    // What was read for this prompt is not counted as reused.
    expect(usage.reusedTokens).toBeLessThanOrEqual(trace.offset);
  },
);

test("the REPL reads a prompt that has not been sent, after the note that will precede it", async () => {
  using space = workspace();
  const args = ["-m", await tinyModel({ kind: "dense" }), "-t", "1", "-n", "1", "--no-tools"];
  const env = { PLANK_CONTEXT_SESSION_NOTE: "true", PLANK_AGENT_GUIDANCE: "off" };
  await using terminal = startTerminal(space, args, { env });
  await terminal.see("token window");
  await terminal.ready();
  terminal.type(paste(words(60)));
  // Another plank finds the draft in the engine. What this one reads goes with it.
  await eventually(async () => {
    const [usage] = (await runJson(space, [...args, "--no-session"], [words(60)], { env })).usage;
    return usage.prompt_tokens - usage.reused_tokens < 30;
  });
  expect(sessionLog(space)).toBe("");
});

const say = sayer("qwen3.5", null);
const SCRIPT = [
  say("", ["read", { path: "app.py" }]),
  say(`Read. ${words(250, "long")}`),
  say("Second."),
  say("Third."),
  cue("The context is being compacted"),
  say("Goal: the summary."),
  cue("Replace it"),
  say("", ["write", { path: "app.py", content: "new\n" }]),
  say("Last."),
];

/** The tokens of the saved state that holds a compacted conversation. A token is a byte. */
function compactedState({ home }) {
  const states = stateFiles(home).map((name) => readIndex(join(home, "kv", name))?.tokens ?? []);
  return states.find((tokens) => Buffer.from([...tokens]).includes("Earlier work"));
}

/** A session that has paused a little below the threshold, until its summary was written and read. */
async function pauseNearThreshold(space, stack, beforePause = () => {}) {
  const hook = { hooks: [{ type: "command", command: "touch compacting" }] };
  writeFileSync(join(space.home, "hooks.json"), JSON.stringify({ hooks: { PreCompact: [hook] } }));
  const args = ["-m", await reciter("qwen3.5", SCRIPT), "-t", "1", "-c", "16k", "--nothink"];
  const plank = stack.use(startJson(space, args, { env: { PLANK_CACHE_IDLE_SAVE_SEC: "0.05" } }));
  const [first] = (await plank.ask("Read app.py")).usage.slice(-1);
  await plank.ask("/checkpoint early");
  const bulk = "x ".repeat((0.8 * 16_384 - first.prompt_tokens - first.generated_tokens) / 2);
  await plank.ask(bulk);
  beforePause();
  await plank.ask("/config context.workAhead true");
  await plank.until(({ type, lane }) => type === "usage" && lane === "compaction");
  // The engine saves only once it has nothing to do.
  await eventually(() => compactedState(space) !== undefined);
  return plank;
}

const lanes = ({ usage }) => [...new Set(usage.map(({ lane }) => lane))];
const CROSSING = `Replace it. ${"y ".repeat(600)}`;

test("a summary that was written while idle waits for the threshold, and is followed by what came since", async () => {
  using space = workspace({ "app.py": "old\n" });
  await using stack = new AsyncDisposableStack();
  const plank = await pauseNearThreshold(space, stack, () => space.write("app.py", "the user's\n"));
  const prefilled = compactedState(space).length;
  const before = await plank.ask("A short one");
  expect([before.text, before.notices, lanes(before)]).toEqual(["Third.", [], ["main"]]);
  expect(existsSync(join(space.cwd, "compacting"))).toBe(false);
  const crossing = await plank.ask(CROSSING);
  expect(lanes(crossing)).toEqual(["main"]);
  expect(crossing.notices).toEqual([expect.stringMatching(/^Compacted/)]);
  expect(existsSync(join(space.cwd, "compacting"))).toBe(true);
  expect(crossing.usage[0].reused_tokens).toBe(prefilled);
  const rebuild = sessionLog(space)
    .split("\n")
    .find((line) => line.includes('"compaction"') && line.includes("Earlier work"));
  expect(rebuild).toMatch(/Goal: the summary.*Second\..*A short one.*Third\..*Replace it/);
  // Reading the file again while idle did not count as the model's.
  expect(crossing.results[0].text).toContain("has changed since you read it");
});

test("a summary of what a rollback has undone is not used", async () => {
  using space = workspace({ "app.py": "old\n" });
  await using stack = new AsyncDisposableStack();
  const plank = await pauseNearThreshold(space, stack);
  await plank.ask("/config context.workAhead false");
  await plank.ask("/rollback early");
  await plank.ask("z ".repeat(3000));
  expect(lanes(await plank.ask("z ".repeat(2000)))).toContain("compaction");
});
