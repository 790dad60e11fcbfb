import { expect, test } from "bun:test";
import { existsSync } from "node:fs";
import { join } from "node:path";
import { cue, reciter, sayer } from "../models/reciter.ts";
import { tinyModel } from "../models/tiny.ts";
import { runJson, startJson, workspace } from "../support/plank.ts";
import { call, scriptedServer } from "../support/scripted-server.ts";
import { COMMIT_ALL, sh } from "../undo/support.ts";
import { CHECK, bash, checksOf, edit, lastSent, ofType, verdictOf } from "./support.ts";

const flagsFor = (attempts) => ["--check", CHECK, "--attempts", String(attempts)];

test("the next attempt starts from the first state with another seed, and the discarded one can be had back", async () => {
  using space = workspace({ "app.txt": "bad\n", "mine.txt": "before\n" });
  space.settings({ check: { rounds: 0 } });
  const script = [
    edit("bad", "worse"),
    bash("echo x > extra.txt"),
    bash("sleep 600", { background: true }),
    "First.",
    edit("bad", "good"),
    "Second.",
    "Noted.",
  ];
  using model = scriptedServer((_, index) => {
    if (index === 1) {
      space.write("mine.txt", "edited meanwhile\n");
    }
    return script[index];
  });
  await using plank = startJson(space, [...model.args, ...flagsFor(3), "--seed", "7"]);
  const files = () => [
    space.read("app.txt"),
    existsSync(join(space.cwd, "extra.txt")),
    space.read("mine.txt"),
  ];

  const turn = await plank.ask("Fix it");
  expect([checksOf(turn), verdictOf(turn)]).toEqual([["0.0 failed", "1.0 failed", "2.0 passed"], "passed"]);
  expect(ofType(turn, "attempt_discarded")).toMatchObject([
    { attempt: 1, reason: "check", checkpoint: "attempt-1" },
  ]);
  expect(files()).toEqual(["good\n", false, "edited meanwhile\n"]);
  expect(model.requests.map(({ seed }) => seed)).toEqual([7, 7, 7, 7, 8, 8]);
  expect(model.requests[4].messages.some(({ role }) => role === "assistant")).toBe(false);
  expect(lastSent(model, 4)).toMatch(/app\.txt, extra\.txt are undone[^]*\nfound worse\n/);
  expect((await plank.ask("/jobs")).text).not.toContain("running");
  expect((await plank.ask("/usage")).text).toMatch(/\b6\b/);

  await plank.ask("/rollback attempt-1");
  await plank.ask("/undo");
  expect(files()).toEqual(["worse\n", true, "edited meanwhile\n"]);
  await plank.ask("Go on");
  expect(JSON.stringify(model.requests.at(-1).messages)).toContain("First.");
});

test("if none passes, the last stays and one undo covers it, also after a loop and after an attempt with no change", async () => {
  using space = workspace({ "app.txt": "bad\n" });
  space.settings({ check: { rounds: 0 } });
  using model = scriptedServer([
    ...Array.from({ length: 8 }, () => edit("absent", "good")),
    edit("absent", "good"),
    edit("bad", "worse"),
    "Second.",
    "Nothing to do.",
    edit("bad", "worst"),
    "Fourth.",
  ]);
  await using plank = startJson(space, [...model.args, ...flagsFor(4), "--no-session"]);
  const turn = await plank.ask("Fix it");
  expect(ofType(turn, "attempt_discarded").map(({ reason }) => reason)).toEqual(["loop", "check", "check"]);
  expect(turn.results.filter(({ name }) => name === "edit")[8].text).not.toContain("refused");
  expect([verdictOf(turn), space.read("app.txt")]).toEqual(["failed", "worst\n"]);
  expect(turn.notices.at(-1)).toStartWith("None of 4 attempts passed. The files are as attempt 4 left them");
  await plank.ask("/undo");
  expect(space.read("app.txt")).toBe("bad\n");
});

test("nothing is restored once HEAD has moved, or over someone else's edit", async () => {
  using space = workspace({ "app.txt": "bad\n" });
  space.settings({ check: { rounds: 0 } });
  sh(space, COMMIT_ALL);
  const meanwhile = { 1: "git commit -qam second", 3: "echo mine >> app.txt" };
  const script = [edit("bad", "worse"), "Done.", edit("worse", "worst"), "Done."];
  using model = scriptedServer((_, index) => (sh(space, meanwhile[index] ?? ":"), script[index]));
  const run = await runJson(space, [...model.args, ...flagsFor(2)], ["Fix it", "Again"]);
  expect(run.notices.filter((text) => text.startsWith("No further attempt"))).toEqual([
    expect.stringContaining("HEAD has moved"),
    expect.stringContaining("something else has changed a file"),
  ]);
  expect([run.status, run.ends, space.read("app.txt")]).toEqual([1, ["done", "done"], "worst\nmine\n"]);
});

test("a file that the prompt attached may still be overwritten in the next attempt, and one that was only read may not", async () => {
  using space = workspace({ "app.txt": "bad\n", "other.txt": "keep\n" });
  space.settings({ check: { rounds: 0 } });
  const write = (path, content) => call("write", { path, content });
  using model = scriptedServer([
    call("read", { path: "other.txt" }),
    write("app.txt", "worse\n"),
    "First.",
    write("other.txt", "lost\n"),
    write("app.txt", "good\n"),
    "Second.",
  ]);
  const run = await runJson(space, [...model.args, ...flagsFor(2)], ["Fix @app.txt"]);
  expect([run.status, space.read("app.txt"), space.read("other.txt")]).toEqual([0, "good\n", "keep\n"]);
});

const ENV = { env: { PLANK_CONTEXT_PROMPT: "full" } };

/** These models have a token for each byte, so reading the user's prompt again would take over 50. */
function expectOnlyNoteRead(first, next) {
  const closing = first.prompt_tokens - next.reused_tokens;
  expect(next.prompt_tokens).toBeGreaterThan(first.prompt_tokens);
  // The note joins the user's message, so the few tokens that close it and open the reply follow it again.
  expect(closing).toBeLessThan(25);
}

test.each([
  ["qwen3.5", []],
  ["qwen3.5", ["--seed", "1"]],
  ["gemma4", []],
])("%s %j: a round continues the cache, and a second attempt reads only its note", async (family, seed) => {
  const say = sayer(family);
  const change = (old, to) => say("", ["edit", { new: to, old, path: "app.txt" }]);
  const script = [
    change("bad", "worse"),
    say("That should do."),
    change("worse", "poor"),
    say("Surely now."),
    cue("An earlier attempt"),
    change("bad", "good"),
    say("It holds."),
  ];
  using space = workspace({ "app.txt": "bad\n" });
  space.settings({ check: { rounds: 1 }, engine: { keepReasoning: true } });
  const flags = ["-m", await reciter(family, script), "-t", "1", ...seed, ...flagsFor(2)];
  const run = await runJson(space, flags, ["Please put right whatever is wrong in the app's file"], ENV);

  expect(checksOf(run)).toEqual(["0.0 failed", "1.0 failed", "1.1 failed", "2.0 passed"]);
  expect([run.status, space.read("app.txt")]).toEqual([0, "good\n"]);
  const [first, answer, round, , second] = run.usage;
  expect(round.reused_tokens).toBe(answer.prompt_tokens + answer.generated_tokens);
  expectOnlyNoteRead(first, second);
});

test("a hybrid model, which cannot cut its state, also reads only the note of each further attempt", async () => {
  using space = workspace({ "app.txt": "bad\n" });
  const model = await tinyModel({ kind: "hybrid" });
  const flags = ["-m", model, "-t", "1", "-n", "8", "--seed", "1", "--attempts", "3", "--max-steps", "1"];
  const prompt = "Please put right whatever is wrong in the app's file";
  const run = await runJson(space, [...flags, "--tool-choice", "read"], [prompt]);
  const [first, ...later] = run.usage;
  expect([run.ends, later.length]).toEqual([["max_steps"], 2]);
  later.forEach((next) => expectOnlyNoteRead(first, next));
});
