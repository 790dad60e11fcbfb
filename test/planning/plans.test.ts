import { expect, test } from "bun:test";
import { existsSync, mkdirSync, readdirSync, symlinkSync, utimesSync } from "node:fs";
import { join } from "node:path";
import { runPlank, workspace } from "../support/plank.ts";
import { call, scriptedServer } from "../support/scripted-server.ts";
import { batch, play, savedPlans, textOf, textsOf } from "./support.ts";

const PLAN = "# Parser\n1. Split it.";
const exit = call("ExitPlanMode", { plan: PLAN });
const write = call("write", { path: "new.txt", content: "x" });
const tryWrite = (request) => (request.messages.at(-1).role === "tool" ? "done" : write);

test.each([
  ["the tool", { calls: [...exit.calls, ...write.calls] }],
  ["a plain answer", PLAN],
])("headless, a plan given by %s is printed and saved, and the run ends", async (_, reply) => {
  using space = workspace();
  using server = scriptedServer([reply]);
  const run = await runPlank(space, [...server.args, "--plan", "--approve", "yolo", "-p", "go"]);
  expect(run).toMatchObject({ status: 0, stdout: `${PLAN}\n` });
  expect(run.stderr).toMatch(/\.plank\/plans\/plan-\d{8}-\d{6}-[\da-f]{4}\.md/);
  expect(savedPlans(space)).toEqual([`${PLAN}\n`]);
  expect(existsSync(join(space.cwd, "new.txt"))).toBe(false);
});

test("with --schema, stdout holds only the JSON", async () => {
  using space = workspace({ "schema.json": '{"type":"object"}' });
  using server = scriptedServer([exit, "{}"]);
  const run = await runPlank(space, [...server.args, "--plan", "--schema", "schema.json", "-p", "go"]);
  expect([run.stdout, savedPlans(space)]).toEqual(["{}\n", [`${PLAN}\n`]]);
});

test("ExitPlanMode needs plan mode and a plan", async () => {
  using space = workspace();
  const { results } = await play(space, [batch("ExitPlanMode", { plan: PLAN }, { plan: " " }), "done"]);
  expect(textsOf(results)).toEqual([expect.stringContaining("is off"), expect.stringContaining("not run")]);
  expect(savedPlans(space)).toEqual([]);
});

test("the mode follows resume, fork, rollback and /new, until the user ends it", async () => {
  using space = workspace();
  const allowed = async (prompts, args) =>
    (await play(space, tryWrite, prompts, args)).results.map(({ text }) => !text.includes("plan mode"));
  expect(await allowed(["a", "/checkpoint free", "/plan", "b"])).toEqual([true, false]);
  const resumed = ["c", "/fork", "d", "/rollback free", "e"];
  expect(await allowed(resumed, ["--continue"])).toEqual([false, false, true]);
  expect(await allowed(["f", "/plan exit", "g"], ["--continue", "--plan"])).toEqual([false, true]);
  expect(await allowed(["/plan on", "/new", "!true", "h", "/plan clear", "i"])).toEqual([false, true]);
});

test("the mode and the task list survive compaction", async () => {
  using space = workspace();
  const filler = "Some words. ".repeat(2000);
  const script = (_, index) =>
    index === 0 ? call("task", { op: "add", subject: "Tame the parser" }) : "Fine.";
  const prompts = ["go", filler, filler, filler, "/compact", "next"];
  const { requests } = await play(space, script, prompts, ["--plan", "-c", "48k"]);
  const last = textOf(requests.at(-1));
  expect(last).not.toContain("Added:");
  expect(last).toContain("1. [pending] Tame the parser");
  expect(last).toContain("Plan mode is on");
});

test("/plan TEXT saves, list gives the newest first, and show prints one", async () => {
  using space = workspace({ ".plank/plans/z old.md": "\uFEFFOld\r\nplan\r\n" });
  utimesSync(join(space.cwd, ".plank/plans/z old.md"), 1, 1);
  const prompts = ["/plan show a dialog $(first)", "/plan list", "/plan show", "/plan show z old.md"];
  const run = await play(space, [], prompts);
  expect(run.text).toMatch(
    /^The plan is in .*\nplan-\S+\.md\nz old\.md\nshow a dialog \$\(first\)\nOld\nplan\n$/,
  );
  expect(run.requests).toEqual([]);
});

test("a mistyped word or a name outside the folder is an error, and saves nothing", async () => {
  using space = workspace({ "secret.md": "secret", ".plank/plans/big.md": "x".repeat(1_000_001) });
  symlinkSync("../../secret.md", join(space.cwd, ".plank/plans/link.md"));
  const prompts = [
    "/plan of",
    "/plan show ../../secret.md",
    "/plan show link",
    "/plan use big",
    "/plan status",
  ];
  const run = await play(space, [], prompts);
  const causes = ["Did you mean", "no plan named", "no plan named", "too long", "not a command"];
  expect(run.notices).toEqual(causes.map((cause) => expect.stringContaining(cause)));
  expect(readdirSync(join(space.cwd, ".plank/plans")).toSorted()).toEqual(["big.md", "link.md"]);
});

test.each([".plank", ".plank/plans"])("no plan is written through a link at %s", async (link) => {
  using space = workspace();
  const outside = join(space.root, "outside");
  mkdirSync(outside);
  mkdirSync(join(space.cwd, link, ".."), { recursive: true });
  symlinkSync(outside, join(space.cwd, link));
  const run = await play(space, [exit], ["/plan my own text", "go"], ["--plan"]);
  expect(run.notices.filter((text) => text.includes("out of the project"))).toHaveLength(2);
  expect([run.text, readdirSync(outside)]).toEqual([`${PLAN}\n`, []]);
});

test("headless, a question is declined; a bad one is an error", async () => {
  using space = workspace();
  space.settings({ ask: { maxOptions: 3 } });
  const lists = [["a", { label: "b" }], ["a"], ["a", "b", "c", "d"], ["a", "a"], ["a", " "]];
  const calls = batch("ask", ...lists.map((options) => ({ question: "Which?", options })));
  const { results, ends } = await play(space, [calls, "done"]);
  const causes = ["declined", "2 to 3 options", "2 to 3 options", "same label", "not run"];
  expect(textsOf(results)).toEqual(causes.map((cause) => expect.stringContaining(cause)));
  expect(ends).toEqual(["done"]);
});
