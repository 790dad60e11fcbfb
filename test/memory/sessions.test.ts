import { expect, test } from "bun:test";
import { existsSync, readFileSync, readdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { idOf } from "../../src/features/memory/entries.ts";
import { runJson, runPlank, workspace } from "../support/plank.ts";
import { call, scriptedServer } from "../support/scripted-server.ts";
import { startTerminal } from "../support/terminal.ts";
import { PROJECT_FILE, factsOf, logOf, textOf } from "./support.ts";

test("a saved fact reaches the next session, while this one's prefix survives a resume on another day", async () => {
  using space = workspace();
  const saving = call("remember", { text: "Works on a ferry", type: "user" });
  using server = scriptedServer([saving, "ok", "ok", "ok", "ok"]);
  const first = await runJson(space, server.args, ["hello", "/remember ship on Fridays", "more"], {
    env: { TZ: "Etc/GMT+12" },
  });
  expect(first.results).toMatchObject([{ ok: true, text: expect.stringContaining("next session") }]);
  await runJson(space, [...server.args, "--continue"], ["again"], { env: { TZ: "Etc/GMT-14" } });
  await runJson(space, server.args, ["fresh"]);

  for (const index of [1, 2, 3]) {
    const [before, after] = server.requests.slice(index - 1);
    expect(after.messages.slice(0, before.messages.length)).toEqual(before.messages);
    expect(after.tools).toEqual(before.tools);
  }
  expect(textOf(server.requests[3])).not.toMatch(/Memory from|Fridays/);
  expect(textOf(server.requests[4])).toMatch(
    /- \w{8} \([\d-]{10}\) \[user\] Works on a ferry\n.*\[project\] ship on Fridays/,
  );
  expect(readFileSync(join(space.home, "MEMORY.md"), "utf8")).toMatch(
    /^- \([\d-]{10}\) \[user\] Works on a ferry\n$/,
  );
  expect(logOf(space).map(({ by }) => by)).toEqual(["tool", "user"]);
});

test("forget takes an id, and refuses a wrong or pinned one", async () => {
  using space = workspace({ [PROJECT_FILE]: "- stale\n- [pinned] firm\n" });
  const ids = [idOf("project", "stale"), idOf("project", "firm"), "nothing"];
  using server = scriptedServer([...ids.map((id) => call("forget", { id })), "ok"]);
  const { results } = await runJson(space, server.args, ["tidy"]);
  expect(textOf(server.requests[0])).toContain(`${ids[0]} [project] stale`);
  expect(results.map(({ text }) => text)).toEqual(
    ["Forgot", "is pinned", "no entry"].map((part) => expect.stringContaining(part)),
  );
  expect(space.read(PROJECT_FILE)).toBe("- [pinned] firm\n");
});

test.each([
  [{ safety: { approve: "ask" } }, "needs the user's approval"],
  [{ safety: { approve: "preview" } }, "+- ("],
  [{ permissions: { deny: ["remember"] } }, "denies this call"],
  [{ permissions: { deny: ["write(MEMORY.md)"] } }, "denies this call"],
  [{ tools: { remember: false } }, "Tool error"],
])("under %j the model saves nothing", async (settings, reply) => {
  using space = workspace();
  space.settings(settings);
  using server = scriptedServer([call("remember", { text: "a fact", scope: "user" }), "ok"]);
  const { results } = await runJson(space, server.args, ["go"]);
  expect(results[0].text).toContain(reply);
  expect(factsOf(space)).toEqual([]);
});

test("sessions that write at once lose nothing, and leave no lock in the project", async () => {
  using space = workspace({ [PROJECT_FILE]: "# Mine\r\n" });
  using server = scriptedServer([]);
  const batches = ["a", "b", "c"].map((name) => Array.from({ length: 12 }, (_, index) => `${name}${index}`));
  await Promise.all(
    batches.map((facts) =>
      runJson(
        space,
        server.args,
        facts.map((fact) => `/remember ${fact}`),
      ),
    ),
  );
  expect(factsOf(space).sort()).toEqual(batches.flat().sort());
  expect(space.read(PROJECT_FILE)).toMatch(/^# Mine\r\n\r\n# Other notes\r\n\r\n(- [^\r\n]+\r\n){36}$/);
  expect(readdirSync(join(space.cwd, ".plank"))).toEqual(["MEMORY.md"]);
});

test("the commands work headless, with no model", async () => {
  using space = workspace({ [PROJECT_FILE]: "* Uses Tabs (a.b)\n* keep\n" });
  const run = (command) => runPlank(space, ["-p", command]);
  await run("/remember user [feedback] no tabs (A.B) here");
  expect((await run("/memory")).stdout).toMatch(/\[feedback\] no tabs[^]*\[project\] keep/);
  expect(await run("/forget a*b")).toMatchObject({
    status: 1,
    stderr: expect.stringContaining("No memory entry"),
  });
  expect((await run("/forget TABS (a.b")).stdout).toMatch(/no tabs[^]*Uses Tabs[^]*Removed 2 entries/);
  expect(factsOf(space)).toEqual(["keep"]);
  expect((await run("/memory log")).stdout).toContain("removed * Uses Tabs (a.b)");
  for (const command of ["/remember", "/remember user", "/forget", "/memory what"]) {
    expect((await run(command)).status).toBe(2);
  }
});

test("/forget shows what will go, and asks", async () => {
  using space = workspace({ [PROJECT_FILE]: "- old one\n- keep\n" });
  using server = scriptedServer([]);
  await using terminal = startTerminal(space, server.args);
  await terminal.send("/forget old");
  await terminal.see("[project] old one");
  await terminal.answer("n");
  await terminal.see("Nothing was removed");
  expect(factsOf(space)).toEqual(["old one", "keep"]);
  await terminal.send("/forget old");
  await terminal.answer("y");
  await terminal.see("Removed 1 entry");
  expect(factsOf(space)).toEqual(["keep"]);
});

const CHANGE = `sed 's/old/new/' "$1" > "$1.x" && mv "$1.x" "$1"`;

async function editWith(space, script, outcome, answer) {
  using server = scriptedServer([]);
  writeFileSync(join(space.root, "my editor"), script);
  const env = { VISUAL: `sh '${space.root}/my editor'` };
  await using terminal = startTerminal(space, server.args, { env, columns: 300 });
  await terminal.send("/memory");
  await (answer && terminal.answer(answer));
  await terminal.see(outcome);
  const drafts = readdirSync(space.home).filter((name) => name.startsWith("memory-edit"));
  return drafts.map((name) => readFileSync(join(space.home, name), "utf8"));
}

test("/memory writes only the file that changed, and keeps what was appended meanwhile", async () => {
  using space = workspace({ [PROJECT_FILE]: "\ufeff# Notes\r\n* old\r\n" });
  const drafts = await editWith(space, `${CHANGE}; printf '* late\\r\\n' >> ${PROJECT_FILE}`, "next session");
  expect(space.read(PROJECT_FILE)).toBe("\ufeff# Notes\r\n* new\r\n* late\r\n");
  expect(existsSync(join(space.home, "MEMORY.md"))).toBe(false);
  expect(logOf(space)).toMatchObject([{ before: "* old" }, { after: "* new" }]);
  expect(drafts).toEqual([]);
});

test.each([
  ["a lost marker", `grep -v 'end of project' "$1" > "$1.x"; mv "$1.x" "$1"`, "is missing", "n", "- old\n"],
  ["text outside the markers", `echo '- stray' >> "$1"`, "outside the markers", "n", "- old\n"],
  ["a file changed meanwhile", `echo '- other' > ${PROJECT_FILE}`, "changed while", "", "- other\n"],
  ["a failing editor", "exit 3", "status 3", "", "- old\n"],
])("/memory keeps the edit after %s", async (_name, script, cause, answer, left) => {
  using space = workspace({ [PROJECT_FILE]: "- old\n" });
  const drafts = await editWith(
    space,
    `${CHANGE}; ${script}`,
    new RegExp(`${cause}.*Your edit is kept`),
    answer,
  );
  expect(drafts).toEqual([expect.stringContaining("- new\n")]);
  expect(space.read(PROJECT_FILE)).toBe(left);
});

test("a memory file that cannot be read is named once, and the session goes on", async () => {
  using space = workspace({ [`${PROJECT_FILE}/inner`]: "" });
  using server = scriptedServer(["the answer"]);
  await using terminal = startTerminal(space, server.args, { columns: 300 });
  await terminal.send("hello");
  const screen = await terminal.see("the answer");
  expect(screen.match(/Memory was not loaded: .*MEMORY.md is a folder/g)).toHaveLength(1);
});
