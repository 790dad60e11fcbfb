import { expect, test } from "bun:test";
import { runJson, workspace } from "../support/plank.ts";
import { RECITED_FAMILIES, cue, orElse, reciter, sayer } from "./reciter.ts";

const recite = async (space, family, lines, prompts) =>
  runJson(space, ["-m", await reciter(family, lines), "-t", "1"], prompts);

test.each(RECITED_FAMILIES)("%s says its replies in order, through the executable", async (family) => {
  using space = workspace({ "a.txt": "one\n" });
  // Gemma 4's finished turns are otherwise written afresh, which loses the place.
  space.settings({ engine: { keepReasoning: true } });
  const say = sayer(family);
  const lines = [say("", ["read", { path: "a.txt" }]), say("It says one, 一."), say("You are welcome.")];
  const run = await recite(space, family, lines, ["Look", "Thanks"]);
  expect(run.results).toMatchObject([{ name: "read", ok: true }]);
  expect(run.text).toBe("It says one, 一.You are welcome.");
});

test("a cue in the prompt takes it to the replies that follow the cue", async () => {
  using space = workspace();
  const say = sayer("qwen3.5");
  const lines = [say("First."), say("Never said."), cue("other subject"), say("Cued."), say("And on.")];
  const run = await recite(space, "qwen3.5", lines, ["Hello", "An other subject now", "Go on"]);
  expect(run.text).toBe("First.Cued.And on.");
});

test("it takes its second choice only where the grammar refuses the first", async () => {
  using space = workspace({ "a.txt": "one\n", "b.txt": "two\n" });
  const say = sayer("devstral");
  const read = (path) => say("", ["read", { path }]);
  const lines = [
    orElse(read("a.txt"), read("b.txt")),
    orElse('[TOOL_CALLS]read[ARGS]{"path"= "a.txt"}', '[TOOL_CALLS]read[ARGS]{"path": "b.txt"}'),
    say("Done."),
  ];
  const run = await recite(space, "devstral", lines, ["Look"]);
  expect(run.calls.map((call) => call.arguments.path)).toEqual(["a.txt", "b.txt"]);
  expect(run.text).toBe("Done.");
});
