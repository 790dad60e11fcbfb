import { existsSync, mkdirSync, readdirSync, utimesSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "bun:test";
import { exportTranscript, sessionsFeature } from "../../src/features/sessions/feature.ts";
import { goingBackFeature } from "../../src/features/sessions/going-back.ts";
import { logPath, storedIds } from "../../src/session/format.ts";
import { SessionKeeper } from "../../src/session/keeper.ts";
import { runJson, runPlank, workspace } from "../support/plank.ts";
import { scriptedServer } from "../support/scripted-server.ts";
import { onlyLog, plantLog, storeIn, user } from "./logs.ts";

const agreeable = () => scriptedServer((_body, index) => `reply ${index}`);
const idOf = (run) => run.events.findLast(({ type }) => type === "session").id;
const promptsOf = (request) => JSON.stringify(request.messages.slice(1)).match(/prompt-\w+/g);

test("--continue takes the latest session of this project, and --resume any by its opening", async () => {
  using space = workspace();
  using server = agreeable();
  const elsewhere = join(space.root, "elsewhere");
  mkdirSync(elsewhere);
  const first = idOf(await runJson(space, server.args, ["prompt-a"]));
  utimesSync(logPath(space.home, first), 1, 1);
  const second = idOf(await runJson(space, server.args, ["prompt-b\n\u001b[31mred"]));
  await runJson(space, [...server.args, "--chdir", elsewhere], ["prompt-c"]);

  const listing = (await runPlank(space, ["sessions"])).stdout.trimEnd().split("\n");
  expect(listing).toEqual([
    expect.stringMatching(`^${second} .* prompt-b \\[31mred$`),
    expect.stringMatching(`^${first} .* prompt-a$`),
  ]);
  expect(idOf(await runJson(space, [...server.args, "--continue"], ["prompt-d"]))).toBe(second);
  expect(promptsOf(server.requests.at(-1))).toEqual(["prompt-b", "prompt-d"]);
  await runJson(space, [...server.args, "--resume", first.slice(0, 8)], ["prompt-e"]);
  expect(promptsOf(server.requests.at(-1))).toEqual(["prompt-a", "prompt-e"]);
});

test("a resumed request opens with the earlier one, whatever has changed since", async () => {
  using space = workspace({ "AGENTS.md": "Use tabs." });
  using server = agreeable();
  await runJson(space, [...server.args, "-sys", "Be brief."], ["one"], { env: { TZ: "Pacific/Pago_Pago" } });
  space.write("AGENTS.md", "Use spaces.");
  space.settings({ tools: { toolSearch: false } });
  const args = [...server.args, "--continue", "-sys", "Be wordy."];
  const run = await runJson(space, args, ["two"], { env: { TZ: "Pacific/Kiritimati" } });
  const [before, after] = server.requests;
  expect(after.messages.slice(0, before.messages.length)).toEqual(before.messages);
  expect(after.tools).toEqual(before.tools);
  expect(run.notices.join()).toContain("-sys is ignored");
  const same = await runJson(space, [...server.args, "--continue", "-sys", "Be brief."], ["three"]);
  expect(same.notices.join()).not.toContain("-sys");
});

test("--no-session and a run with no message leave nothing", async () => {
  using space = workspace();
  using server = agreeable();
  await runJson(space, [...server.args, "--no-session"], ["prompt-a", "/fork", "prompt-b"]);
  const empty = await runJson(space, [...server.args, "--continue"], ["/checkpoint", "/new", "/sessions"]);
  expect(empty.notices.join()).toContain("no session to continue");
  expect(existsSync(join(space.home, "sessions"))).toBe(false);

  await runJson(space, server.args, ["prompt-c"]);
  const before = onlyLog(space);
  await runJson(space, [...server.args, "--continue", "--no-session"], ["prompt-d"]);
  expect(promptsOf(server.requests.at(-1))).toEqual(["prompt-c", "prompt-d"]);
  expect(onlyLog(space)).toEqual(before);
});

test("/fork leaves the original as it was, /new starts empty and /resume goes back", async () => {
  using space = workspace();
  using server = agreeable();
  const origin = idOf(await runJson(space, server.args, ["prompt-a"]));
  const inputs = ["/fork", "prompt-b", "/new", "prompt-c", "/resume", `/resume ${origin}`, "prompt-d"];
  const run = await runJson(space, [...server.args, "--continue"], inputs);
  expect(server.requests.slice(1).map(promptsOf)).toEqual([
    ["prompt-a", "prompt-b"],
    ["prompt-c"],
    ["prompt-a", "prompt-d"],
  ]);
  expect(run.text).toContain(`prompt-a (fork of ${origin})`);
  expect(idOf(run)).toBe(origin);
  expect(storedIds(space.home)).toHaveLength(3);
});

test("a checkpoint and a rollback each survive a restart", async () => {
  using space = workspace();
  using server = agreeable();
  const resumed = [...server.args, "--continue"];
  await runJson(space, server.args, ["prompt-a", "/checkpoint early", "prompt-b", "/checkpoint", "prompt-c"]);
  await runJson(space, resumed, ["/rollback", "prompt-d", "/rollback early"]);
  expect(promptsOf(server.requests.at(-1))).toEqual(["prompt-a", "prompt-b", "prompt-d"]);
  const run = await runJson(space, resumed, ["/rollback late", "prompt-e"]);
  expect(promptsOf(server.requests.at(-1))).toEqual(["prompt-a", "prompt-e"]);
  expect(run.notices).toContain('There is no checkpoint named "late". There are: early, 1.');
});

test("/export writes Markdown and never overwrites", async () => {
  using space = workspace({ "notes.md": "mine" });
  using server = scriptedServer([{ thinking: "A ``` fence.", text: "The answer." }]);
  const inputs = ["The question.", "/export notes.md", '/export "my talk.md"', "/export", "/export"];
  const run = await runJson(space, server.args, inputs);
  expect(run.ends).toEqual(["done", "error", "done", "done", "done"]);
  expect(space.read("notes.md")).toBe("mine");
  expect(space.read("my talk.md")).toMatch(
    /## User\n\nThe question\..*````\nA ``` fence\.\n````.*The answer\./s,
  );
  expect(readdirSync(space.cwd).filter((name) => name.startsWith("plank-"))).toHaveLength(2);
});

test("an export holds the images of prompts and of results", () => {
  using space = workspace();
  const images = (base64) => [{ mediaType: "image/png", base64 }];
  const messages = [
    { type: "user", text: "Look.", images: images("AAAA") },
    { type: "result", callId: "1", name: "view_image", ok: true, text: "Seen.", images: images("BBBB") },
  ];
  exportTranscript("id", messages, space.cwd, "talk.md");
  expect(space.read("talk.md")).toMatch(
    /Look\.\n\n!\[Image\]\(data:image\/png;base64,AAAA\).*Seen\..*base64,BBBB\)/s,
  );
});

test.each([
  [["--resume", "f00"], 2, 'no session "f00"'],
  [["--resume", "../sessions/aaaaaaaaaaa1"], 2, "no session"],
  [["--resume", "aaa"], 2, "2 sessions start with"],
  [["--resume", "aaaaaaaaaaa1", "--continue"], 2, "not both"],
  [["--resume", "aaaaaaaaaaa1"], 1, "format version 2"],
  [["--resume", "aaaaaaaaaaa2"], 1, "not a session"],
])("%j is refused", async (args, status, reason) => {
  using space = workspace();
  using server = agreeable();
  plantLog(space, "aaaaaaaaaaa1", '{"type":"session","version":2}\n');
  plantLog(space, "aaaaaaaaaaa2", "something else");
  const run = await runPlank(space, [...server.args, ...args, "-p", "hello"]);
  expect(run.stdout + run.stderr).toContain(reason);
  expect(run.status).toBe(status);
  expect(server.requests).toEqual([]);
});

test("/resume offers the other sessions, and /rollback hands on the state that it left", async () => {
  using space = workspace();
  const keeper = new SessionKeeper(storeIn(space));
  const offered = [];
  const left = [];
  const choose = async (_question, choices) => offered.push(...choices) && choices[0].value;
  const afterRollback = async (abandoned) => void left.push(abandoned.state("edits"));
  const host = {
    commandLine: { value() {}, has() {} },
    person: { present: true, choose },
    agent: { features: [{ stage: "undo", afterRollback }] },
    engines: {},
    emit() {},
  };
  const features = [
    await sessionsFeature(host, keeper),
    goingBackFeature(host, keeper, { async settle() {} }),
  ];
  const commands = features.flatMap((feature) => feature.commands);
  const run = (name) => commands.find((command) => command.name === name).run("");
  keeper.current().append(user("the first"));
  await run("checkpoint");
  keeper.current().setState("edits", ["a.txt"]);
  await run("new");
  keeper.current().append(user("the second"));
  await run("resume");
  await run("rollback");
  expect(offered).toMatchObject([{ label: expect.stringContaining("the first") }]);
  expect(left).toEqual([["a.txt"]]);
  expect(keeper.current().state("edits")).toBeUndefined();
  await keeper.close();
});
