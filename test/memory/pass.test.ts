import { expect, test } from "bun:test";
import { idOf } from "../../src/features/memory/entries.ts";
import { eventually, runPlank, startJson, workspace } from "../support/plank.ts";
import { call, scriptedServer } from "../support/scripted-server.ts";
import { startTerminal } from "../support/terminal.ts";
import {
  EAGER,
  PROJECT_FILE,
  completes,
  factsOf,
  isPass,
  logOf,
  queued,
  storeOf,
  textOf,
  verdicts,
} from "./support.ts";

const id = (text) => idOf("project", text);
const passing = (reply) => scriptedServer((request) => (isPass(request) ? reply : "ok"));
const hang = (request) =>
  new Promise((resolve) => request.signal.addEventListener("abort", () => resolve("")));

test("the pass extends the conversation, applies its verdicts and stays out of the next prompt", async () => {
  using space = workspace({ [PROJECT_FILE]: "- wrong\n- dated\n- handy\n" });
  space.settings({ memory: EAGER });
  const list = verdicts(
    { action: "add", type: "user", text: "[pinned] Lives in Oslo" },
    { action: "delete", id: id("wrong") },
    { action: "update", id: id("dated"), text: "current" },
    { action: "used", id: id("handy") },
    { action: "delete", id: "unknown" },
    { action: "update", id: id("handy"), text: "The corrected sentence was:" },
    { action: "explode" },
  );
  using server = passing({
    text: `\`\`\`json\n${list}\n\`\`\``,
    ...call("write", { path: "x", content: "" }),
  });
  await using session = startJson(space, server.args);
  await session.ask("I live in Oslo");
  const pass = await session.until(completes);
  expect(pass).toMatchObject({ text: "", calls: [], usage: [{ lane: "memory" }] });
  expect(pass.notices.at(-1)).toContain("removed - wrong");
  expect(factsOf(space)).toEqual(["Lives in Oslo", "current", "handy"]);
  expect(storeOf(space).load().entries[0].pinned).toBe(false);
  expect(storeOf(space).load().counters.get(id("handy")).uses).toBe(1);
  expect(logOf(space).map(({ action, by }) => `${by} ${action}`)).toEqual([
    "pass add",
    "pass delete",
    "pass update",
  ]);

  await session.ask("second prompt");
  await session.until(completes);
  const [first, side, second, secondSide] = server.requests;
  expect(side.messages.slice(0, first.messages.length)).toEqual(first.messages);
  expect(side.tools).toEqual(first.tools);
  expect(textOf(second)).not.toContain("verdicts");
  expect(secondSide.messages.at(-1).content).toMatch(/starts "second prompt"[^]*Lives in Oslo/);
  expect(secondSide.messages.at(-1).content).not.toContain("handy");
});

test("a model that deletes everything takes two entries a pass and five a day, and no pinned one", async () => {
  const facts = Array.from({ length: 9 }, (_, index) => `fact ${index}`);
  using space = workspace({ [PROJECT_FILE]: `- [pinned] ${facts.join("\n- ")}\n` });
  space.settings({ memory: EAGER });
  using server = passing(verdicts(...facts.map((fact) => ({ action: "delete", id: id(fact) }))));
  await using session = startJson(space, server.args);
  for (const left of [7, 5, 4, 4]) {
    await session.ask(`turn ${left}`);
    await session.until(completes);
    expect(factsOf(space)).toHaveLength(left);
  }
  expect(factsOf(space)[0]).toBe("fact 0");
});

test("the pass does not bring back what the user had forgotten", async () => {
  using space = workspace({ [PROJECT_FILE]: "- gone\n" });
  space.settings({ memory: EAGER });
  using server = passing(verdicts(...["gone", "kept"].map((text) => ({ action: "add", text }))));
  await using session = startJson(space, server.args);
  await session.ask("/forget gone");
  await session.ask("hello");
  await session.until(completes);
  expect(factsOf(space)).toEqual(["kept"]);
});

test("a headless run leaves its span, without tool results, to the next idle session", async () => {
  using space = workspace({ "notes.txt": "file words" });
  space.settings({ memory: EAGER });
  using server = scriptedServer([
    call("read", { path: "notes.txt" }),
    "noted",
    verdicts({ action: "add", text: "Oslo" }),
  ]);
  expect(await runPlank(space, [...server.args, "-p", "I live in Oslo"])).toMatchObject({ status: 0 });
  expect(server.requests).toHaveLength(2);
  await using terminal = startTerminal(space, server.args);
  await terminal.see(/memory completed in \d+s/);
  expect(textOf(server.requests[2])).toContain("User: I live in Oslo\n\nAssistant: noted");
  expect(textOf(server.requests[2])).not.toContain("file words");
  expect([factsOf(space), queued(space)]).toEqual([["Oslo"], []]);
});

test("input stops the pass, which the status line shows, and the retry asks the same", async () => {
  using space = workspace();
  space.settings({ memory: EAGER });
  using server = scriptedServer((body, index, request) =>
    index === 1 ? hang(request) : isPass(body) ? verdicts() : `reply ${index}`,
  );
  await using terminal = startTerminal(space, server.args);
  await terminal.send("one");
  await terminal.see("✍️");
  await eventually(() => server.requests.length === 2);
  await terminal.send("two");
  await terminal.see(/reply 2[^]*memory completed[^]*memory completed/);
  expect(server.requests.map(isPass)).toEqual([false, true, false, true, true]);
  expect(server.requests[3]).toEqual(server.requests[1]);
  await terminal.see((text) => !text.includes("✍️"));
});

test("short and interrupted turns queue nothing, and a later span takes them in", async () => {
  using space = workspace();
  space.settings({ memory: EAGER });
  using server = scriptedServer((_body, index, request) => (index === 0 ? hang(request) : `reply ${index}`));
  await using session = startJson(space, server.args);
  await session.send({ type: "prompt", text: "stopped" });
  await eventually(() => server.requests.length === 1);
  await session.send({ type: "interrupt" });
  await session.untilEnd();
  await session.finish();
  const resume = (prompt, env) => runPlank(space, [...server.args, "--continue", "-p", prompt], { env });
  await resume("short", { PLANK_MEMORY_MIN_TURN_SECONDS: "3600" });
  await resume("thinned", { PLANK_MEMORY_EXTRACT_EVERY_N_TURNS: "3" });
  expect(queued(space)).toEqual([]);
  await resume("third", { PLANK_MEMORY_EXTRACT_EVERY_N_TURNS: "3" });
  await resume("fourth");
  expect(queued(space).map(({ text }) => text.match(/(?<=User: )\w+/g))).toEqual([
    ["stopped", "short", "thinned", "third"],
    ["fourth"],
  ]);
});

test.each([
  [{ memory: { minTurnSeconds: 0 } }, [], 1],
  [{ memory: { ...EAGER, autoExtract: false } }, [], 0],
  [{ memory: EAGER }, ["--no-session"], 0],
  [{ memory: EAGER }, ["--approve", "preview"], 0],
  [{ memory: EAGER, permissions: { deny: ["remember"] } }, [], 0],
])("%j with %j queues %i", async (settings, flags, count) => {
  using space = workspace();
  space.settings(settings);
  using server = scriptedServer(["ok"]);
  expect((await runPlank(space, [...server.args, ...flags, "-p", "hello"])).stdout).toBe("ok\n");
  expect(queued(space)).toHaveLength(count);
});

test("a failing pass is tried three times and changes nothing", async () => {
  using space = workspace();
  space.settings({ memory: EAGER });
  using server = passing(undefined);
  await using session = startJson(space, server.args);
  for (const [prompt, outcome] of [
    ["hello", "run again"],
    ["/memory list", "run again"],
    ["/memory list", "dropped"],
  ]) {
    await session.ask(prompt);
    const { notices } = await session.until(({ text }) => text?.startsWith("The memory pass failed"));
    expect(notices.at(-1)).toContain(outcome);
  }
  expect([factsOf(space), queued(space)]).toEqual([[], []]);
});
