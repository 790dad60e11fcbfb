import { describe, expect, test } from "bun:test";
import { realModel } from "../models/real.ts";
import { WITH_SESSION_NOTE, eventually, runJson, workspace } from "../support/plank.ts";
import { call, scriptedServer } from "../support/scripted-server.ts";
import { startTerminal } from "../support/terminal.ts";

const FILES = {
  "settings.py": "LIMIT = 3\nMAX_WAIT = 30\nNAME = 'x'\n",
  "src/wait.py": "from settings import MAX_WAIT\n",
  "docs/guide.md": "```\ncode\n```\n",
  "big.txt": "A line of some length.\n".repeat(500),
  ".env": "API_TOKEN=hunter2\n",
  "shape.json": '{"type": "object"}',
};
const FIX = call("edit", { path: "settings.py", old: "LIMIT = 3", new: "LIMIT = 8" });

async function guided(prompts, script, { args = [], settings = {}, guidance = "on" } = {}) {
  using space = workspace(FILES);
  using server = scriptedServer(script);
  space.settings({ agent: { guidance }, ...settings });
  const run = await runJson(space, [...server.args, ...args], [prompts].flat());
  return {
    ...run,
    file: space.read("settings.py"),
    requests: server.requests,
    choices: server.requests.map((request) => request.tool_choice ?? "auto"),
    told: server.requests
      .at(-1)
      .messages.slice(1)
      .map(({ content }) => content)
      .join("\n"),
  };
}

describe("the files that a prompt is about", () => {
  test("a named file is shown once, and the prompt only grows", async () => {
    const { told, requests } = await guided(["What is in settings.py?", "And settings.py now?"], ["A", "B"]);
    expect(told.split("The contents of settings.py:\n```\nLIMIT = 3\nMAX_WAIT = 30\n")).toHaveLength(2);
    expect(told).not.toContain("Folder:");
    expect(requests[1].messages.slice(0, requests[0].messages.length)).toEqual(requests[0].messages);
  });

  test("a file cannot close its own fence", async () => {
    expect((await guided("Explain the guide", ["A"])).told).toContain("````\n```\ncode\n```\n````");
  });

  test("a name brings its definition, or all its uses when they are asked about", async () => {
    const defined = await guided("What is MAX_WAIT?", ["A"]);
    expect(defined.calls.map((each) => each.arguments.path)).toEqual(["settings.py"]);
    const used = await guided("Where is MAX_WAIT used?", ["A"]);
    expect(used.calls.map((each) => each.arguments.path)).toEqual(["settings.py", "src/wait.py"]);
  });

  test("a large file is only named", async () => {
    const { told } = await guided("What is in big.txt?", ["A"]);
    expect(told).toContain("Files that the request may mean: big.txt");
    expect(told).not.toContain("A line of");
  });

  test.each(["What is in .env?", "Where is API_TOKEN?"])("a secret is not shown for %p", async (prompt) => {
    expect((await guided(prompt, ["A"])).told).not.toContain("hunter2");
  });

  test("a denied file is not shown", async () => {
    const settings = { permissions: { deny: ["read(settings.py)"] } };
    expect((await guided("What is in settings.py?", ["A"], { settings })).told).not.toContain("LIMIT");
  });
});

describe("an order", () => {
  test("forces calls until something has changed", async () => {
    const miss = call("edit", { path: "settings.py", old: "absent", new: "x" });
    const { choices, file } = await guided("Set the limit to 8", [
      call("bash", { command: "ls" }),
      miss,
      FIX,
      "Done",
    ]);
    expect(choices).toEqual(["required", "required", "required", "auto"]);
    expect(file).toStartWith("LIMIT = 8");
  });

  test("forces at most four", async () => {
    const looks = ["a", "b", "c", "d"].map((query) => call("search", { query }));
    expect((await guided("Fix it", [...looks, "I cannot"])).choices.slice(3)).toEqual(["required", "auto"]);
  });

  test.each([
    ["a question that nobody can answer", { args: ["--approve", "ask"] }],
    ["a rule", { settings: { permissions: { deny: ["edit"] } } }],
    ["preview mode", { args: ["--approve", "preview"] }],
  ])("forces nothing after %s has stopped a call", async (_, options) => {
    const { choices, file } = await guided("Set the limit to 8", [FIX, "Stopped"], options);
    expect(choices).toEqual(["required", "auto"]);
    expect(file).toBe(FILES["settings.py"]);
  });

  test("forces nothing in plan mode, and a question never does", async () => {
    expect((await guided("Set the limit to 8", ["A plan"], { args: ["--plan"] })).choices[0]).toBe("auto");
    expect((await guided("What is the limit?", ["3"])).choices).toEqual(["auto"]);
  });

  test("that only describes a schema's field forces nothing", async () => {
    const { choices } = await guided("Set count to the number of lines", ['{"count": 3}'], {
      args: ["--schema", "shape.json"],
    });
    expect(choices).toEqual(["auto"]);
  });

  test("to rename goes on until the old name is gone", async () => {
    const renames = ["settings.py", "src/wait.py"].map((path) =>
      call("edit", { path, old: "MAX_WAIT", new: "PATIENCE" }),
    );
    const { choices, results } = await guided("Rename MAX_WAIT to PATIENCE", [...renames, "Done"]);
    expect(results.at(-2).text).toContain("MAX_WAIT is still in src/wait.py");
    expect(choices).toEqual(["required", "required", "auto"]);
  });

  test.each([
    ["Switch to a new repository", call("bash", { command: "ls && git init" })],
    ["Delete old.log", call("delete", { path: "old.log" })],
    ["Delete old.log", call("bash", { command: "rm old.log" })],
    [
      "Rename MAX_WAIT to PATIENCE in settings.py",
      call("edit", { path: "settings.py", old: "MAX_WAIT", new: "PATIENCE" }),
    ],
    ["Rename the limit", call("edit", { path: "settings.py", old: "MAX_WAIT", new: "PATIENCE" })],
  ])("%p forces nothing once it is done, or cannot be", async (prompt, act) => {
    expect((await guided(prompt, [act, "Done"])).choices).toEqual(["required", "auto"]);
  });

  test("still forces a call after a test has failed", async () => {
    const { choices } = await guided("Fix the test", [call("bash", { command: "false" }), FIX, "Done"]);
    expect(choices).toEqual(["required", "required", "auto"]);
  });

  test("forces nothing once plan mode has begun", async () => {
    const { choices, results } = await guided("Fix it", [call("enter_plan_mode"), "A plan"]);
    expect(results[0].ok).toBe(true);
    expect(choices).toEqual(["required", "auto"]);
  });

  test("to run something forces one call", async () => {
    const { choices } = await guided("Run false", [call("bash", { command: "false" }), "It failed"]);
    expect(choices).toEqual(["required", "auto"]);
  });
});

describe("a slip", () => {
  test("in a path is mended for an edit, and never for a delete", async () => {
    const path = "/invented/Settings.py";
    const script = [call("delete", { path }), call("edit", { path, old: "= 3\n", new: "= 8\n" }), "Done"];
    const { file, results } = await guided("Hello", script);
    expect(results.map(({ ok }) => ok)).toEqual([false, true]);
    expect(results[1].text).toContain("taken to mean settings.py");
    expect(file).toStartWith("LIMIT = 8");
  });

  test.each([
    ["Create prod.py like settings.py, with a limit of 8", "prod.py"],
    ["Set LIMIT to 8 in old/settings.py", "./old/settings.py"],
  ])("is not seen in a path that the user typed: %p", async (prompt, path) => {
    const { file, results } = await guided(prompt, [
      call("edit", { path, old: "= 3\n", new: "= 8\n" }),
      "No",
    ]);
    expect(results.at(-1).ok).toBe(false);
    expect(file).toBe(FILES["settings.py"]);
  });

  test.each([
    call("write", { path: "settings.py", content: "LIMIT = 8\n" }),
    call("edit", { path: "settings.py", old: FILES["settings.py"], new: "LIMIT = 8\n" }),
  ])("that drops lines is refused, unless the user asked for that", async (lossy) => {
    const kept = await guided("Set LIMIT to 8 in settings.py", [lossy, FIX, "Done"]);
    expect(kept.results[1].text).toContain("would delete 2 lines");
    expect(kept.file).toBe("LIMIT = 8\nMAX_WAIT = 30\nNAME = 'x'\n");
    const asked = await guided("Remove all but LIMIT from settings.py", [lossy, "Done"]);
    expect(asked.file).toBe("LIMIT = 8\n");
  });

  test("is not seen in lines that a skill drops", async () => {
    const lossy = call("write", { path: "settings.py", content: "LIMIT = 8\n" });
    expect((await guided("$prune settings.py", [lossy, "Done"])).file).toBe("LIMIT = 8\n");
  });

  test("is judged by the whole request, when more is typed during the turn", async () => {
    using space = workspace(FILES);
    space.settings({ agent: { guidance: "on" } });
    const typed = Promise.withResolvers();
    const lossy = call("write", { path: "settings.py", content: "LIMIT = 3\n" });
    using server = scriptedServer([typed.promise, lossy, "All done."]);
    await using terminal = startTerminal(space, server.args);
    await terminal.send("Remove the unused names from settings.py");
    await eventually(() => server.requests.length > 0);
    terminal.type("keep LIMIT though\r/hooks\r");
    await terminal.see("No hooks.");
    typed.resolve(call("list"));
    await terminal.see("All done.");
    expect(JSON.stringify(server.requests[1])).toContain("keep LIMIT though");
    expect(space.read("settings.py")).toBe("LIMIT = 3\n");
  });

  test("in the line to start at is overlooked in a short file only", async () => {
    const reads = ["settings.py", "big.txt"].map((path) => call("read", { path, start_line: 400 }));
    const { results } = await guided("Hello", [...reads, "Done"]);
    expect(results.map(({ text }) => text.split("\t")[0])).toEqual(["1", "400"]);
  });

  test("that is repeated ends the turn at the third call", async () => {
    const { ends, requests } = await guided("Hello", () => call("read", { path: "settings.py" }));
    expect([ends, requests.length]).toEqual([["loop"], 3]);
  });
});

describe("by default", () => {
  test("a server's model is left to itself", async () => {
    const { choices, told } = await guided("Fix settings.py", ["No"], { guidance: "auto" });
    expect(choices).toEqual(["auto"]);
    expect(told).toContain("Folder:");
    expect(told).not.toContain("LIMIT");
  });

  test("a small local model is guided, with no token read twice", async () => {
    using space = workspace(FILES);
    const args = [
      "-m",
      await realModel(),
      "-t",
      "1",
      "-c",
      "4096",
      "-n",
      "40",
      "--temp",
      "0",
      "--max-steps",
      "2",
    ];
    const { calls, usage } = await runJson(space, args, ["Run the command: echo hi"], WITH_SESSION_NOTE);
    expect(calls[0].name).toBe("bash");
    expect(Object.keys(calls[0].arguments)).toEqual(["command"]);
    expect(usage[1].reused_tokens).toBe(usage[0].prompt_tokens + usage[0].generated_tokens);
  });
});
