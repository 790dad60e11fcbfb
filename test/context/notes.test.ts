import { expect, test } from "bun:test";
import { runJson, workspace } from "../support/plank.ts";
import { startTerminal } from "../support/terminal.ts";
import { SUMMARY, filler, opensWith, promptOf, strictServer } from "./support.ts";

const REMINDER = /\[System prompt reminder follows\.\]\n([^]*?)\n\[End system prompt reminder\.\]/g;
const remindersOf = (body) => [...promptOf(body).matchAll(REMINDER)].map((match) => match[1]);

test("a session opens with one short note of the date, folder and git status; a new date is a later note", async () => {
  using space = workspace(
    Object.fromEntries(Array.from({ length: 200 }, (_, index) => [`file-${index}.txt`, ""])),
  );
  space.settings({ context: { gitStatusMs: 60_000 } });
  Bun.spawnSync(["git", "init", "-q", "-b", "trunk"], { cwd: space.cwd, env: space.env });
  using server = strictServer(() => "ok");
  await runJson(space, server.args, ["one", "two"], { env: { TZ: "Pacific/Pago_Pago" } });
  await runJson(space, [...server.args, "--continue"], ["three"], { env: { TZ: "Pacific/Kiritimati" } });
  const [first, second, third] = server.steps;
  const opening = first.messages[1].content;
  expect(opening).toMatch(/Git branch: trunk\. Changes: \?\? file-0\.txt, .* 19\d more/);
  expect(opening).toContain(space.cwd);
  expect(opening.length - space.cwd.length).toBeLessThan(280);
  expect(first.messages[0].content).not.toContain(space.cwd);
  expect(opensWith(third, second)).toBe(true);
  expect(new Set(promptOf(third).match(/Date: [\d-]{10}/g)).size).toBe(2);
  expect(promptOf(third).match(/Git branch/g)).toHaveLength(1);
});

test("the reminder comes by distance, holds the tools and -sys, and /new resets it", async () => {
  using space = workspace();
  using server = strictServer((step) => (step < 2 ? filler(5000) : "ok"), { window: 16_384 });
  await runJson(space, [...server.args, "-sys", "Speak French."], ["a", "b", "c", "d", "/new", "e"]);
  expect(server.steps.map((body) => remindersOf(body).length)).toEqual([0, 0, 1, 1, 0]);
  const [reminder] = remindersOf(server.steps[2]);
  expect(reminder).toMatch(/read, write[^]*still apply[^]*Speak French\./);
  expect(reminder).not.toContain("parameters");
  expect(opensWith(server.steps[2], server.steps[1])).toBe(true);
});

test("the long reminder repeats the system prompt and the tools", async () => {
  using space = workspace();
  space.settings({ context: { shortReminder: false, reminderTokens: 500 } });
  using server = strictServer(() => filler(1000));
  await runJson(space, server.args, ["a", "b"]);
  const [reminder] = remindersOf(server.steps[1]);
  expect(reminder).toContain(server.steps[0].messages[0].content);
  expect(reminder).toContain(JSON.stringify(server.steps[0].tools[0].function));
});

test("/context shares the model's own count among the categories", async () => {
  using space = workspace({ "AGENTS.md": filler(2000) });
  using server = strictServer(() => "ok");
  const run = await runJson(space, server.args, ["hi", "/context"]);
  const [{ prompt_tokens: prompt, generated_tokens: generated }] = run.usage;
  const rows = [...run.text.matchAll(/^(\w[^\d\n]+?) +([\d,]+) +\d+% {2}[█░]+$/gm)];
  const tokens = Object.fromEntries(rows.map(([, label, count]) => [label, Number(count.replace(",", ""))]));
  expect(run.text).toContain(`${(prompt + generated).toLocaleString("en-US")} of 8,192 tokens`);
  expect(Object.keys(tokens)).toEqual([
    "System prompt",
    "Tool definitions",
    "AGENTS.md",
    "Session context",
    "Conversation",
    "Free",
  ]);
  expect(Math.abs(tokens["AGENTS.md"] - 2000)).toBeLessThan(200);
  expect(Math.abs(Object.values(tokens).reduce((sum, count) => sum + count) - 8192)).toBeLessThan(4);
});

test("the status line and the window title show a compaction", async () => {
  using space = workspace();
  const summary = Promise.withResolvers();
  using server = strictServer(() => "Understood.", { summary: () => summary.promise });
  await using terminal = startTerminal(space, server.args);
  await terminal.send("hi");
  await terminal.see("Understood.");
  await terminal.send("/compact");
  await terminal.see("Compacting");
  expect(terminal.output()).toContain("🗑️ compacting...");
  summary.resolve(SUMMARY);
  expect(await terminal.see("Compacted the conversation")).not.toContain(SUMMARY);
});
