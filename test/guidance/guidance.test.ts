import { describe, expect, test } from "bun:test";
import { reciter, sayer } from "../models/reciter.ts";
import { WITH_SESSION_NOTE, runJson, workspace } from "../support/plank.ts";
import { call, scriptedServer } from "../support/scripted-server.ts";

const FILES = {
  "settings.py": "LIMIT = 3\nMAX_WAIT = 30\nNAME = 'x'\n",
  "src/wait.py": "from settings import MAX_WAIT\n",
  "docs/guide.md": "```\ncode\n```\n",
  "big.txt": "A line of some length.\n".repeat(500),
  ".env": "API_TOKEN=hunter2\n",
  "verify.sh": "grep -q 'LIMIT = 8' settings.py\n",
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

  test("a name brings its definition", async () => {
    const defined = await guided("Was ist MAX_WAIT?", ["A"]);
    expect(defined.calls.map((each) => each.arguments.path)).toEqual(["settings.py"]);
  });

  test("none is shown with agent.showFiles off", async () => {
    const settings = { agent: { guidance: "on", showFiles: false } };
    expect((await guided("What is in settings.py?", ["A"], { settings })).told).not.toContain("LIMIT");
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

test.each(["Update me on what settings.py does", "Fix settings.py", "Run the tests"])(
  "%p forces no call, even while the check fails",
  async (prompt) => {
    const { choices, file, status } = await guided(prompt, ["Words"], { args: ["--check", "false"] });
    expect([choices, file, status]).toEqual([["auto"], FILES["settings.py"], 0]);
  },
);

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
    ["write", { content: "LIMIT = 8\n" }],
    ["edit", { old: FILES["settings.py"], new: "LIMIT = 8\n" }],
  ])("in which %s drops lines is refused, until the model confirms what it was told", async (name, args) => {
    const lossy = call(name, { path: "settings.py", ...args, confirm_loss: 2 });
    const kept = await guided("Remove the 3 from settings.py", [lossy, FIX, "Done"]);
    expect(kept.results[1].text).toMatch(/would delete 2 lines.*confirm_loss=2/);
    expect(kept.file).toBe("LIMIT = 8\nMAX_WAIT = 30\nNAME = 'x'\n");
    const meant = await guided("Lass in settings.py nur LIMIT stehen", [lossy, lossy, "Done"]);
    expect(meant.file).toBe("LIMIT = 8\n");
  });

  test("in the line to start at is overlooked in a short file only", async () => {
    const reads = ["settings.py", "big.txt"].map((path) => call("read", { path, start_line: 400 }));
    const { results } = await guided("Hello", [...reads, "Done"]);
    expect(results.map(({ text }) => text.split("\t")[0])).toEqual(["1", "400"]);
  });

  test.each(["Make settings.py pass verify.sh", "sh verify.sh échoue"])(
    "that rewrites the check is refused, and what it tests is shown: %p",
    async (prompt) => {
      const cheat = call("edit", { path: "verify.sh", old: "= 8", new: "= 3" });
      const { told, status } = await guided(prompt, [cheat, FIX, "Done"], {
        args: ["--check", "sh verify.sh"],
      });
      expect(told).toContain("verify.sh is the user's check");
      expect([told.match(/contents of \S+/g), status]).toEqual([["contents of settings.py:"], 0]);
    },
  );

  test("is not invited by a file that only mentions the check's script", async () => {
    using space = workspace({
      "README.md": "Run test_app.py\n",
      "shop.py": "x = 1\n",
      "test_app.py": "import shop\n",
    });
    using server = scriptedServer(["A"]);
    space.settings({ agent: { guidance: "on" } });
    const { calls } = await runJson(
      space,
      [...server.args, "--check", "python3 test_app.py"],
      ["test_app.py fails"],
    );
    expect(calls.map((each) => each.arguments.path)).toEqual(["shop.py"]);
  });

  test("is not seen in an edit to a program that is its own check", async () => {
    const { status, file } = await guided("Fix settings.py", [FIX, "Done"], {
      args: ["--check", "sh settings.py; true"],
    });
    expect([status, file.slice(0, 9)]).toEqual([0, "LIMIT = 8"]);
  });

  test("in an optional argument is not invited", async () => {
    const [{ tools }] = (await guided("Hello", ["Hi"])).requests;
    const declared = (name) =>
      tools.find((tool) => tool.function.name === name).function.parameters.properties;
    expect(["read", "bash", "use_tool"].map((name) => Object.keys(declared(name)))).toEqual([
      ["path"],
      ["command"],
      ["name", "arguments"],
    ]);
  });

  test("that is repeated ends the turn at the third call", async () => {
    const { ends, requests } = await guided("Hello", () => call("read", { path: "settings.py" }));
    expect([ends, requests.length]).toEqual([["loop"], 3]);
  });
});

describe("by default", () => {
  test("a server's model is shown the files that a prompt names, and nothing is guessed for it", async () => {
    const prompts = ["Was ist MAX_WAIT?", "Explain src/wait.py and big.txt, and @settings.py:3-3"];
    const { told } = await guided(prompts, ["A", "B"], { guidance: "auto" });
    expect(told).toContain("Folder:");
    expect(told).toContain("from settings import MAX_WAIT");
    expect(told).not.toMatch(/LIMIT|Files that|Files in/);
    expect((await guided(prompts, ["A", "B"], { guidance: "off" })).told).not.toContain("import");
  });

  test("a small local model is guided, with no token read twice", async () => {
    using space = workspace(FILES);
    const say = sayer("qwen3.5");
    const edit = ["edit", { path: "made/up/settings.py", old: "LIMIT = 3", new: "LIMIT = 8" }];
    const args = ["-m", await reciter("qwen3.5", [say("", edit), say("It is eight.")]), "-t", "1"];
    const { usage } = await runJson(space, args, ["Set LIMIT to 8 in settings.py"], WITH_SESSION_NOTE);
    expect(space.read("settings.py")).toStartWith("LIMIT = 8");
    expect(usage[1].reused_tokens).toBe(usage[0].prompt_tokens + usage[0].generated_tokens);
  });
});
