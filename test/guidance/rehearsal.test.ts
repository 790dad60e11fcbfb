import { expect, test } from "bun:test";
import { CHECK, checksOf, ofType } from "../check/support.ts";
import { cue, orElse, reciter, sayer } from "../models/reciter.ts";
import { runJson, workspace } from "../support/plank.ts";

const GUIDED = { env: { PLANK_AGENT_GUIDANCE: "on" } };
const say = sayer("qwen3", null);
const edit = (old, to, path = "app.py") => say("", ["edit", { path, old, new: to }]);

async function recite(
  script,
  { settings = {}, args = [], files = { "app.py": "limit = 3\n" }, prompt } = {},
) {
  using space = workspace(files);
  space.settings(settings);
  const [name] = Object.keys(files);
  const flags = ["-m", await reciter("qwen3", script), "-t", "1", ...args];
  const run = await runJson(space, flags, [prompt ?? `Put ${name} right`], GUIDED);
  const edits = run.results.filter((result) => result.name === "edit").map(({ ok }) => ok);
  const slips = run.notices.flatMap((text) => /^The model's edit (.*), so it is/.exec(text)?.[1] ?? []);
  return { ...run, edits, slips, file: space.read(name) };
}

test.each([
  ["would fail", edit("top: 3", "top: 8")],
  ["would fail", edit("limit = 3", "limit = 3")],
  ["would leave a syntax error", edit("limit = 3", "limit = (8")],
  ["is not whole", say("", ["edit", { path: "app.py", old: "limit = 3" }])],
])("an edit that %s is written again, and never enters the context: %#", async (slip, bad) => {
  const { edits, slips, file, usage } = await recite(
    [orElse(bad, edit("limit = 3", "limit = 8")), say("Done.")],
    { args: ["--check", "true"] },
  );
  expect([slips, edits, file]).toEqual([[slip], [true], "limit = 8\n"]);
  const [first, retry, answer] = usage;
  expect(retry.prompt_tokens).toBe(first.prompt_tokens);
  expect(retry.reused_tokens).toBeGreaterThanOrEqual(first.prompt_tokens - 1);
  expect(answer.reused_tokens).toBe(retry.prompt_tokens + retry.generated_tokens);
});

const MISS_OR_HIT = [orElse(edit("top: 3", "top: 8"), edit("limit = 3", "limit = 8")), say("Done.")];

test.each([
  ["agent.repair is off", { agent: { repair: false } }],
  ["the model may not see the file", { permissions: { deny: ["read(app.py)"] } }],
])("nothing is rehearsed if %s", async (_, settings) => {
  const { edits, slips, file } = await recite(MISS_OR_HIT, { settings });
  expect([slips, edits, file]).toEqual([[], [false], "limit = 3\n"]);
});

test("a rehearsal changes nothing, and the edit that passes it still meets the gate", async () => {
  const { edits, slips, file } = await recite(MISS_OR_HIT, {
    args: ["--approve", "ask", "--no-session"],
    settings: { permissions: { deny: ["edit(app.py)"] } },
  });
  expect([slips, edits, file]).toEqual([["would fail"], [false], "limit = 3\n"]);
});

test("if no retry does better, the model hears the error of its first edit", async () => {
  const script = [orElse(edit("top: 3", "top: 8"), edit("most: 3", "most: 8")), say("No luck.")];
  const { calls, edits, slips, file, text } = await recite(script, { args: ["--seed", "1"] });
  expect(slips.length).toBeWithin(1, 7);
  expect([calls.at(-1).arguments.old, edits, file, text]).toEqual([
    "top: 3",
    [false],
    "limit = 3\n",
    "No luck.",
  ]);
});

const ATTEMPTS = { files: { "app.txt": "bad\n" }, args: ["--check", CHECK, "--attempts", "2"] };

test("a second attempt takes the place of rounds, reads only its note, and does not repeat the first", async () => {
  const [worse, good] = ["worse", "good"].map((to) => edit("bad", to, "app.txt"));
  const run = await recite(
    [worse, say("So."), cue("Make the change"), orElse(worse, good), say("Now.")],
    ATTEMPTS,
  );
  expect([run.slips, run.file]).toEqual([["adds nothing to an earlier attempt"], "good\n"]);
  expect(checksOf(run)).toEqual(["0.0 failed", "1.0 failed", "2.0 passed"]);
  const [first, , second] = run.usage;
  expect(second.reused_tokens).toBeGreaterThan(first.prompt_tokens - 30);
});

test.each([
  ["misses", edit("absent", "good", "app.txt")],
  ["is not whole", say("", ["edit", { path: "app.txt", old: "bad" }])],
])("an edit that %s is held to the check, and a second attempt follows", async (_, bad) => {
  const script = [
    bad,
    say("It is done."),
    cue("Make the change"),
    edit("bad", "good", "app.txt"),
    say("Now."),
  ];
  const run = await recite(script, { ...ATTEMPTS, settings: { agent: { repair: false } } });
  expect([checksOf(run), run.file]).toEqual([["0.0 failed", "1.0 failed", "2.0 passed"], "good\n"]);
});

test("an attempt ends at its second miss, unless the check passed before it", async () => {
  const misses = ["absent", "gone"].map((old) => edit(old, "good", "app.txt"));
  const script = [...misses, say("Alas."), cue("Make the change"), say("No.")];
  const settings = { agent: { repair: false } };
  expect((await recite(script, { ...ATTEMPTS, settings })).text).toBe("No.");
  const sound = await recite(script, { ...ATTEMPTS, settings, files: { "app.txt": "good\n" } });
  expect([sound.text, sound.ends]).toEqual(["Alas.", ["done"]]);
});

test("a loss of lines can be confirmed within an attempt", async () => {
  const drop = (more) => say("", ["edit", { path: "app.txt", old: "bad\nb\nc\n", new: "good\n", ...more }]);
  const files = { "app.txt": "bad\nb\nc\n" };
  const run = await recite([drop(), drop({ confirm_loss: 2 }), say("Gone.")], { ...ATTEMPTS, files });
  expect([run.file, ofType(run, "attempt_discarded")]).toEqual(["good\n", []]);
});

test("an edit of a file that the user named, and that is yet to be made, is not moved to another", async () => {
  const script = [
    orElse(edit("limit = 3", "limit = 8", "new.py"), edit("limit = 3", "limit = 8")),
    say("No."),
  ];
  const { slips, file } = await recite(script, { prompt: "Make new.py like app.py" });
  expect([slips, file]).toEqual([[], "limit = 3\n"]);
});

test("a model that has tried no edit is never told to make one", async () => {
  const log = say("", ["bash", { command: "echo ran > test.log" }]);
  const script = [
    log,
    say("It is bad."),
    cue("Make the change"),
    edit("bad", "good", "app.txt"),
    say("Now."),
  ];
  expect((await recite(script, ATTEMPTS)).file).toBe("bad\n");
});

test("rounds that the user set are kept, and end when one changes no file", async () => {
  const look = say("", ["read", { path: "app.txt" }]);
  const script = [
    edit("bad", "worse", "app.txt"),
    say("So."),
    look,
    say("Still so."),
    cue("Make the change"),
    say("No."),
  ];
  const run = await recite(script, { ...ATTEMPTS, settings: { check: { rounds: 3 } } });
  expect(run.text).toStartWith("So.Still so.No.");
  expect(checksOf(run).slice(0, 3)).toEqual(["0.0 failed", "1.0 failed", "2.0 failed"]);
});

test.each([
  ["the same change", edit("top: 3", "top: 8"), "limit = 8\n"],
  ["another change", edit("top: 3", "top: 5"), "limit = 3\n"],
  ["a change, where the miss was none", edit("limit = 3", "limit = 3"), "limit = 3\n"],
])("with no check, a retry that is %s", async (_, miss, expected) => {
  const { file } = await recite([orElse(miss, edit("limit = 3", "limit = 8")), say("Done.")]);
  expect(file).toBe(expected);
});
