import { expect, test } from "bun:test";
import { existsSync } from "node:fs";
import { join } from "node:path";
import { batch, play, textOf, textsOf } from "../planning/support.ts";
import { lastOf, team } from "../subagents/support.ts";
import { call } from "../support/scripted-server.ts";
import { enter, repository } from "../worktrees/support.ts";
import { builtProject, find, numberedFiles, project } from "./support.ts";

const declared = ({ tools }) => tools.map((tool) => tool.function.name);
const placesOf = ({ text }) => text.match(/^\S+:\d+-\d+/gm) ?? [];

test("without an index the tool is not offered, and a call builds nothing", async () => {
  using space = project({ "a.txt": "needle\n" });
  const { results, requests } = await play(space, [call("semantic_search", { query: "needle" }), "Done."]);
  expect(declared(requests[0])).not.toContain("search_project");
  expect(textOf(requests[0])).not.toContain("search_project");
  expect(results[0].text).toStartWith("status: not_built\n");
  expect(existsSync(join(space.home, "project-index"))).toBe(false);
});

test("in plan mode it gives whole definitions and related code, and keeps to its path", async () => {
  const padding = `  // ${"filler ".repeat(90)}\n`;
  using space = await builtProject({
    "src/net.ts": `export function other() {\n${padding}}\n\n/** Tries again. */\nfunction retryRequest() {\n  sleepFor(1);\n}\n`,
    "src/time.ts": "\nexport function sleepFor(seconds) {}\n",
    "src-old/net.txt": "retry request\n",
    ".env": "retry\n",
  });
  const paths = ["src", "./src-old/net.txt", "src/time.ts", ".env", "missing", ".."];
  const searches = batch("search_project", ...paths.map((path) => ({ query: "retry request", path })));
  const { results, requests } = await play(space, [searches, "Done."], ["go"], ["--plan"]);
  expect(declared(requests[0])).toContain("search_project");
  const [folder, file, unmatched, secret, missing, outside] = textsOf(results);
  expect(folder).toEndWith(
    "\n\nsrc/net.ts:5-8 retryRequest\n/** Tries again. */\nfunction retryRequest() {\n  sleepFor(1);\n}\n\n" +
      "Related code, matched by name:\nsrc/time.ts:2-2 sleepFor",
  );
  expect(placesOf({ text: file })).toEqual(["src-old/net.txt:1-1"]);
  expect(unmatched).toStartWith("status: empty");
  expect(secret).toMatch(/^status: empty.*holds no file at that path\.$/s);
  expect(missing).toStartWith("Tool error: status: error\nmissing does not exist");
  expect(outside).toStartWith("Tool error: status: error\n.. is outside the project");
});

test("any query stays text", async () => {
  using space = await builtProject({ "a.txt": "needle\n" });
  const queries = [
    '"needle',
    "needle NOT needle",
    "path:needle*",
    "NEAR(needle",
    "'); DROP TABLE files; needle",
  ];
  queries.push("needle\0\ud800", `needle ${"word ".repeat(9999)}`, "*^");
  const { results } = await play(space, [
    batch("search_project", ...queries.map((query) => ({ query }))),
    "Done.",
  ]);
  expect(results.map(({ text }) => /^status: (\w+)/.exec(text)?.[1])).toEqual([
    ...Array(7).fill("ok"),
    "empty",
  ]);
});

test("it follows edits, patches, deletions, commands and undo", async () => {
  using space = await builtProject(
    { "a.txt": "needle\n", "b.txt": "hay\n" },
    { tools: { applyPatch: true } },
  );
  const changes = [
    call("edit", { path: "a.txt", old: "needle", new: "\n\nneedle" }),
    call("apply_patch", { patch: "*** Begin Patch\n*** Add File: c.txt\n+needle\n*** End Patch" }),
    call("delete", { path: "a.txt" }),
  ];
  const command = call("bash", { command: "echo needle >> b.txt" });
  const script = [
    ...changes.flatMap((change) => [change, find("needle")]),
    "Done.",
    command,
    find("needle"),
    "Done.",
  ];
  const { results } = await play(space, script, ["go", "/undo", "again"]);
  expect(
    results.filter(({ name }) => name === "search_project").map((result) => placesOf(result).sort()),
  ).toEqual([["a.txt:3-3"], ["a.txt:3-3", "c.txt:1-1"], ["c.txt:1-1"], ["a.txt:1-1", "b.txt:1-2"]]);
});

test("an explorer and a reviewer find what another subagent wrote", async () => {
  const delegate = (task, role) => call("agent", { task, role });
  using crew = team({
    main: [delegate("alpha", "edit"), delegate("beta", "explore"), delegate("gamma", "reviewer")],
    alpha: [call("write", { path: "new.txt", content: "needle\n" })],
    beta: [find("needle")],
    gamma: [find("needle")],
  });
  await crew.run(["/index build", "Go."]);
  expect(lastOf(crew.seen.beta[1])).toContain("new.txt:1-1\nneedle");
  expect(lastOf(crew.seen.gamma[1])).toContain("new.txt:1-1\nneedle");
});

test("a worktree starts from a copy of the main checkout's index, and is then a tree of its own", async () => {
  using space = repository({ "a.txt": "needle\n" });
  space.write("uncommitted.txt", "needle\n");
  space.write("a.txt", "\nneedle\n");
  const write = call("write", { path: "b.txt", content: "needle\n" });
  const script = [find("needle"), enter(), write, find("needle"), "Done."];
  const { results } = await play(space, script, ["/index build", "go"]);
  expect(placesOf(results[3]).sort()).toEqual(["a.txt:1-1", "b.txt:1-1"]);
  const [inMain] = (await play(space, [find("needle"), "Done."])).results;
  expect(placesOf(inMain).sort()).toEqual(["a.txt:2-2", "uncommitted.txt:1-1"]);
});

test("an isolated subagent searches its worktree without a build", async () => {
  using crew = team(
    { main: [call("agent", { name: "apart", task: "alpha" })], alpha: [find("needle")] },
    {
      files: { "a.txt": "needle\n" },
      definitions: { apart: "---\ndescription: d\nisolation: worktree\n---\nWork." },
    },
  );
  const commit = "git init -q . && git add . && git -c user.name=t -c user.email=t@t commit -qm start";
  await Bun.$`sh -c ${commit}`.cwd(crew.space.cwd).env(crew.space.env);
  crew.space.write("a.txt", "\nneedle\n");
  await crew.run(["/index build", "Go."]);
  expect(lastOf(crew.seen.alpha[1])).toContain("a.txt:1-1\nneedle");
});

test("the settings limit the result, hide files from the tool, and remove it", async () => {
  const files = numberedFiles(8, () => "needle in the hay\n".repeat(30));
  const permissions = { deny: ["search_project(many/0.txt)"] };
  using space = await builtProject(files, { tools: { searchProjectBytes: 900 }, permissions });
  const [{ text }] = (await play(space, [find("needle"), "Done."])).results;
  expect(text.length).toBeLessThanOrEqual(900);
  expect(text).toMatch(/many\/1\.txt:1-30\n\[shortened.*many\/2\.txt.*\[5 more results left out to fit\]$/s);
  for (const key of ["index.enabled", "tools.searchProject"]) {
    space.settings({ [key]: false });
    const { requests } = await play(space, ["Done."]);
    expect(JSON.stringify(requests[0])).not.toContain("search_project");
  }
});

test("retrieval appends a note once, and only while it is on and not skipped", async () => {
  using space = await builtProject({
    "a.txt": "apple tart\n",
    "b.txt": "banana split\n",
    "c.txt": "cherry pie\n",
  });
  const prompts = [
    "apple",
    "/retrieval on",
    "banana @!retrieve",
    "apple",
    "apple again",
    "/retrieval off",
    "cherry",
  ];
  const { requests, notices } = await play(space, () => "Done.", [...prompts, "/retrieval persist on"]);
  expect(
    requests.map(
      (request) =>
        textOf(request)
          .match(/\b(?:tart|split|pie)\b/g)
          ?.join() ?? "",
    ),
  ).toEqual(["", "", "tart", "tart", "tart"]);
  expect(requests[2].messages.slice(0, requests[1].messages.length)).toEqual(requests[1].messages);
  expect(notices).toContain("Retrieved a.txt:1-1");
  expect(requests[1].messages.at(-1).content).toBe("banana");
  const later = await play(space, ["Done."], ["cherry"]);
  expect(textOf(later.requests[0])).toContain("c.txt:1-1\ncherry pie");
});

test("retrieval without an index says so once, and the turn goes on", async () => {
  using space = project({}, { index: { retrieval: true } });
  const { notices, ends } = await play(space, () => "Done.", ["one", "two", "/retrieval maybe"]);
  expect(notices.filter((text) => text.includes("has no index"))).toHaveLength(1);
  expect(ends).toEqual(["done", "done", "error"]);
});
