import { runJson } from "../support/plank.ts";
import { call, calls, scenario } from "./scenario.ts";

scenario("command-line", { logs: false }, async (stage) => {
  const lines = [
    "--help",
    "--version",
    "completions bash",
    "completions zsh",
    "completions fish",
    "completions csh",
  ];
  const misuses = [
    "--aprove ask",
    "--approve never",
    "--ctx 1",
    "sesions",
    "--resume none -p Hi",
    "acp -p Hi",
    "models rm",
  ];
  for (const line of [...lines, ...misuses, "sessions"]) {
    await stage.run(line.split(" "));
  }
});

scenario("slash-commands", { files: { "notes.txt": "one\n" } }, (stage) =>
  stage.talk([], async ({ say, commands }) => {
    await commands(
      "/help",
      "/hlep",
      "/context",
      "/usage",
      "/toks",
      "/model",
      "/think",
      "/think max",
      "/think very",
    );
    await commands(
      "/hooks",
      "/skills",
      "/lsp",
      "/mcp",
      "/jobs",
      "/tasks",
      "/subagent",
      "/memory",
      "/compact",
    );
    await commands(
      "/sandbox",
      "/sandbox allow opened/",
      "/sandbox close",
      "/sessions",
      "/resume",
      "/rollback",
    );
    await say("/etc/hosts is a path", { thinking: "So it is.", text: "Yes." });
    await commands("/context", "/usage", "/think off", "/model other");
    await say("/init keep it short", call("write", { path: "AGENTS.md", content: "Be kind.\n" }), "Written.");
    await commands("/usage", "/exit");
  }),
);

scenario("doctor", { settings: { "permissions.deny": ["read(*.vault)"] } }, async (stage) => {
  // What a check finds, and which GPU is checked, is a fact of the machine.
  const { text } = await runJson(stage.space, [], ["/doctor"]);
  const [report, checks] = text.split("\nChecks\n");
  stage.recording.add("report", report.replace(/ on .*/, " on <machine>"));
  const names = [...checks.matchAll(/^ {2}\S+ +(\S+(?: \S+)*?)(?: {2}|$)/gm)].map(([, name]) => name);
  stage.recording.add(
    "checks",
    names.filter((name) => !/Vulkan|Metal/.test(name)),
  );
});

const LAYERS = {
  "../home/.plank/settings.json":
    '{\n  // Mine.\n  "engine": { "ctx": "32k", "threads": 3 },\n  "agent.max_subagent_depth": 2,\n  "ui.showThinkin": false,\n  "sampling.topP": 7,\n}\n',
  ".plank/settings.json":
    '{ "sampling.seed": 5, "safety.approve": "yolo", "lsp.enabled": true, "permissions": { "allow": ["bash"], "deny": ["delete"] } }',
  ".plank/sandbox.json": '{ "network": false, "writablePaths": ["/"] }',
};

scenario("settings", { files: LAYERS, logs: false }, async (stage) => {
  await stage.talk(
    ["--temp", "0.5"],
    async ({ say, commands }) => {
      await commands(
        "/config",
        "/config ui",
        "/config engine.ctx",
        "/config ENGINE.GPU_LAYERS",
        "/config engine.ctz",
      );
      await commands("/config sampling.topK 3", "/config sampling.seed 6", "/config sampling.minP 2");
      await commands(
        '/config permissions.deny ["bash("]',
        '/config permissions.deny ["list"]',
        "/config agent.maxSteps 2",
      );
      await say("Go", call("list"), call("glob", { pattern: "*.txt" }));
      await commands("/config agent.maxSteps default", "/config engine.toolChoice required", "/sandbox");
      await say("Go on", call("list"), "Done.");
    },
    { env: { PLANK_SAMPLING_TOP_K: "9" } },
  );
  await stage.run(["--trust-project", "-p", "/config lsp"], { replies: [] });
});

// The one key that says otherwise than it does has a scenario of its own.
scenario("settings-that-wait", {}, async (stage) => {
  const listing = await runJson(stage.space, stage.model.args, ["/config"]);
  const keys = listing.text.match(/^[a-z]+\.[\w.]+/gm);
  const { events } = await runJson(
    stage.space,
    stage.model.args,
    keys.map((key) => `/config ${key} default`),
  );
  const answers = events.filter(({ type }) => type === "text").map(({ text }) => text);
  for (const [index, key] of keys.entries()) {
    stage.recording.add(
      key,
      answers[index]
        .split("\n")
        .slice(1)
        .join(" ")
        .replace(/Saved in \S+/, "")
        .trim(),
    );
  }
});

scenario(
  "sessions",
  { files: { "notes.txt": "one\n", "AGENTS.md": "Be kind.\n" }, git: true },
  async (stage) => {
    let first;
    await stage.talk([], async ({ say, commands }) => {
      first = (await say("First", call("task", { op: "add", subject: "Count" }), "One.")).events[0].id;
      await commands("/checkpoint", "/checkpoint start");
      await say(
        "Second",
        calls(["edit", { path: "notes.txt", old: "one", new: "two" }], ["task", { op: "clear" }]),
        "Two.",
      );
      await commands("/checkpoint later", "/rollback start", "/tasks", "/rollback nowhere");
      await say("Third", "Three.");
      await commands("/undo", "/export talk.md", "/export talk.md", "/fork");
      await say("Fourth", "Four.");
      await commands("/rollback later", "/new");
      stage.write("AGENTS.md", "Be brief.\n");
      await say("Afresh", "New.");
      await commands(`/resume ${first}`);
      await say("Back", "Yes.");
      await commands("/sessions", "/quit");
    });
    await stage.run(["--continue", "-sys", "Ignored.", "-p", "Again"], { replies: ["Again."] });
    await stage.run(["--resume", first, "--no-session", "-p", "Unsaved"], { replies: ["Unsaved."] });
  },
);

scenario("headless", { files: { "sub/notes.txt": "one\n" }, logs: false }, async (stage) => {
  const reads = { thinking: "Let me see.", text: "Reading.", ...call("read", { path: "notes.txt" }) };
  await stage.run(["--chdir", "sub", "-p", "Sum up"], {
    replies: [reads, "It says one."],
    input: "piped @notes.txt\n",
  });
  await stage.run(["--stdin"], { replies: ["Piped."], input: "!not a command, but @sub/notes.txt\n" });
  await stage.run(["--ui", "console"], { replies: ["Answered."], input: "Hello\n" });
  await stage.run(["--max-steps", "1", "-p", "Go"], { replies: [call("list")] });
  await stage.run(["-p", "Go"], { replies: [{ status: 401, error: "bad key" }] });
  await stage.talk(["-n", "64", "--top-p", "0.9", "--seed", "1"], async ({ say, step, send }) => {
    await say("Say much", { text: "It is cut", finish: "length" });
    await step("(a line that is no prompt)", [], {
      act: () => send({ type: "other" }),
      until: ({ type }) => type === "notice",
    });
  });
});

const COUNT = { type: "object", properties: { count: { type: "integer" } }, required: ["count"] };

scenario("schema", { files: { "count.json": JSON.stringify(COUNT), "blank.json": " " } }, async (stage) => {
  const ask = (replies, ...args) =>
    stage.run(["--schema", "count.json", ...args, "-p", "Count"], { replies });
  await stage.talk(["--schema", "count.json"], ({ say }) =>
    say("Count", { text: "Looking.", ...call("list") }, "Two.", '```json\n{"count": 2}\n```'),
  );
  await ask(['{"count": "2"}', "{}", "No."], "--no-tools");
  await ask([call("ExitPlanMode", { plan: "# Count" }), '{"count": 0}'], "--plan", "--no-session");
  await stage.run(["--schema", "blank.json", "-p", "Count"], { replies: [] });
});
