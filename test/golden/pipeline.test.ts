// How wrappers, judges and notes combine. Each scenario has several features act on the same call or step.
import { fake } from "../diagnostics/support.ts";
import { mock } from "../mcp/support.ts";
import { guardedSpace } from "../safety/support.ts";
import { call, calls, filler, hook, scenario } from "./scenario.ts";

const when = (pattern, action) => `case "$input" in ${pattern}) ${action};; esac`;
const refuse = (words) => `echo ${words} >&2; exit 2`;
const asText = (name, args) => `<tool_call>${JSON.stringify({ name, arguments: args })}</tool_call>`;

const CODE = { "a.py": "def first():\n    return 1\n\n\ndef second():\n    return first()\n" };
const BREAK = ["edit", { path: "a.py", old: "return 1", new: "return (1" }];

scenario(
  "syntax-warning-survives-a-hook",
  {
    files: CODE,
    hooks: { PostToolUse: [hook("{ echo '# formatted'; cat a.py; } > b && mv b a.py", "edit")] },
  },
  (stage) => stage.talk(["--no-session"], ({ say }) => say("Break it", calls(BREAK), "Broken.")),
);

scenario("setting-applies-at-once", {}, (stage) =>
  stage.talk(["--no-session"], async ({ say }) => {
    await say("/config tools.bashTimeoutSec 1");
    await say("Wait", call("bash", { command: "sleep 600", refresh_sec: 30 }), "Stopped.");
  }),
);

scenario(
  "hooks",
  {
    files: { ...CODE, ".plank/hooks.json": JSON.stringify({ Stop: [hook()], Nonsense: [] }) },
    hooks: {
      SessionStart: [hook("echo Started."), hook(refuse("Cleared."), "clear")],
      UserPromptSubmit: [hook(when("*forbidden*", refuse("Not that.")))],
      PreToolUse: [
        hook(when("*blocked*", refuse("No.")), "Bash|Grep"),
        hook(
          `echo '{"hookSpecificOutput":{"permissionDecision":"deny","permissionDecisionReason":"Kept."}}'`,
          "delete",
        ),
        hook("echo Broken. >&2; exit 1", "list"),
        { matcher: "glob", hooks: [{ type: "command", command: "exit 1", failClosed: true }] },
      ],
      PostToolUse: [hook(`echo '{"decision":"block","reason":"Look again."}'`, "read|bash")],
      PreCompact: [hook()],
      Stop: [hook(when("*Stubborn*", refuse("Go on.")))],
      SessionEnd: [hook()],
    },
    settings: { "hooks.maxStopBlocks": 2 },
  },
  async (stage) => {
    await stage.talk([], async ({ say, commands, step, send }) => {
      await say(
        "Look at @a.py",
        calls(
          ["shell", { cmd: "echo blocked" }],
          ["bash", { command: "exit 1" }],
          ["use_tool", { name: "delete", arguments: { path: "a.py" } }],
          ["list"],
          ["glob", { pattern: "*" }],
          ["read", { path: "gone.py" }],
        ),
        filler(200),
      );
      await commands("/hooks", "A forbidden prompt", "/subagent A forbidden task", "!echo blocked");
      await say(
        "Delegate",
        call("agent", { task: "Read a.py" }),
        call("read", { path: "a.py" }),
        "Read.",
        "Done.",
      );
      await say("Finish", "Stubborn.", "Stubborn.", "Stubborn.");
      await say("/compact keep the names", "A summary.");
      // The hooks of a new session run in the background, and only a prompt waits for them.
      let ends = 0;
      await step("> /new, and then /code-review a.py", ["Fine."], {
        act: () => Promise.all(["/new", "/code-review a.py"].map((text) => send({ type: "prompt", text }))),
        until: ({ type }) => type === "end" && ++ends === 2,
      });
    });
    await stage.run(["--continue", "--trust-project", "-p", "Again"], { replies: ["Again."] });
  },
);

scenario(
  "order-of-wrappers",
  {
    files: {
      ...CODE,
      "long.py": filler(600).replaceAll(/^/gm, "# "),
      ".plank/skills/narrow/SKILL.md": "---\nallowed-tools: Edit(a.py)\n---\nTouch a.py alone.\n",
    },
    hooks: {
      PreToolUse: [hook(when("*vetoed*", refuse("Vetoed.")))],
      PostToolUse: [hook(refuse("The hook objects."))],
    },
    settings: {
      "permissions.deny": ["edit(denied*)"],
      lsp: {
        enabled: true,
        servers: { fake: fake("pull-plain", { extensions: ["py"], env: { FAKE_LOG: "/dev/null" } }) },
      },
    },
    window: 32_768,
  },
  (stage) =>
    stage.talk([], async ({ say, commands }) => {
      const again = call("edit_file", { file_path: "a.py", old_string: "BAD", new_string: "BAD + 1" });
      await say(
        "Recovery, a hook, the syntax check and diagnostics",
        `I will edit. ${asText("edit_file", { file_path: "a.py", old_string: "return 1", new_string: "return (BAD" })}`,
        call("get_diagnostics", { path: "a.py" }),
        again,
        "Edited.",
      );
      await commands("/lsp", "/undo", "/lsp restart");
      await say("The loop guard and a hook", ...Array(7).fill(call("read", { path: "a.py" })), "Enough.");
      await say(
        "The loop guard and a hook's veto",
        ...Array(3).fill(call("bash", { command: "echo vetoed" })),
        "Enough.",
      );
      await say(
        "A hook and a cut result",
        call("read", { path: "long.py" }),
        call("more", { count: 1 }),
        "Read.",
      );
      const writes = calls(
        ...["vetoed.py", "denied.py", "denied-vetoed.py", "other.py"].map((path) => [
          "write",
          { path, content: "(" },
        ]),
        BREAK,
      );
      await say("A skill, a hook and a rule: $narrow", writes, "Tried.");
      await commands("/undo", "/plan");
      await say("The same in plan mode: $narrow", writes, "Tried.");
      await say("Plan mode alone", writes, "Tried.");
      await commands("/plan off", "/config safety.approve preview");
      await say("A preview, a hook and the syntax check", calls(BREAK), "Shown.");
    }),
);

scenario(
  "order-of-notes",
  {
    files: {
      ...CODE,
      "AGENTS.md": "Root rules.\n",
      "long.txt": filler(120),
      ".plank/MEMORY.md": "- the parser is frozen\n",
      ".plank/skills/tidy/SKILL.md": "---\ndescription: Tidy a file.\n---\nSort $ARGUMENTS.\n",
      ".plank/agents/auditor.md": "---\ndescription: Audits.\n---\nAudit.\n",
      "../home/.plank/MEMORY.md": "- [user] likes tea\n",
      "any.json": '{"type":"object"}',
    },
    hooks: {
      // Its input is not recorded, since it runs beside the first commands.
      SessionStart: [{ hooks: [{ type: "command", command: "echo From SessionStart." }] }],
      UserPromptSubmit: [hook("echo From UserPromptSubmit.")],
    },
    settings: { "index.retrieval": true, "context.reminderTokens": 256, "tools.bashNotify": true },
    git: true,
  },
  async (stage) => {
    stage.serve({ mock: mock() });
    stage.shell("echo more >> AGENTS.md");
    await stage.run(["index", "build"]);
    await stage.talk(["--schema", "any.json"], async ({ say, commands }) => {
      await commands("!echo typed", "/plan");
      await say(
        "Use $tidy on the first function, with @long.txt",
        call("task", { op: "add", subject: "Tidy" }),
        "{}",
      );
      await commands("/plan off");
      const job = { command: "sleep 600", background: true };
      await say(
        "Change it",
        calls(
          BREAK,
          ["bash", job],
          ["read", { path: "long.txt" }],
          // Well over half of the conversation follows, so the length of a process id cannot decide what a summary keeps.
          ["write", { path: "b.txt", content: filler(40) }],
        ),
        "{}",
      );
      await say("/subagent:auditor Check", "Checked.");
      await commands("/undo", "!echo typed again", "/plan");
      await say("Use $code-review on the second function, with @a.py", "{}");
      await commands("/plan off");
      await say("Once more", calls(BREAK), "{}");
      await commands("/plan");
      await say("/compact", "A summary.");
      await say("And after it?", "{}");
    });
    const env = { PLANK_AGENT_GUIDANCE: "on", PLANK_CONTEXT_SHORT_REMINDER: "false" };
    await stage.talk(
      ["--plan", "--no-session"],
      ({ say }) => say("Use $tidy on a.py and long.txt", call("list"), "Tidy."),
      { env },
    );
  },
);

scenario(
  "order-of-judges",
  {
    files: { "any.json": '{"type":"object"}' },
    hooks: { Stop: [hook(when(`*'"stop_hook_active":false'*`, refuse("The hook says go on.")))] },
    settings: { "tasks.keepGoing": true, "tasks.maxContinuations": 1 },
    logs: false,
  },
  async (stage) => {
    const open = call("task", { op: "add", subject: "Count" });
    await stage.talk(["--schema", "any.json"], async ({ say }) => {
      await say("Tasks, a schema and a hook all object", open, "Prose.", "{}", "{}", "{}");
    });
    await stage.talk([], async ({ say, commands }) => {
      await say("An empty reply comes first", open, "", "Done.", "Done.", "Done.");
      await commands("/plan");
      await say("Plan mode saves the answer", "# A plan", "# A better plan");
    });
  },
);

scenario("recovery", { files: { "a.txt": "one\n" }, logs: false }, (stage) =>
  stage.talk([], async ({ say, commands }) => {
    const dialects = [
      asText("read", { path: "a.txt" }),
      "Next. <function=list><parameter=path>\n.\n</parameter></function>",
      '<invoke name="glob"><parameter name="pattern">*.txt</parameter></invoke>',
      "<tool_call>search<arg_key>query</arg_key><arg_value>one</arg_value></tool_call>",
      '[TOOL_CALLS]search[ARGS]{"query":"two"}',
      '<|channel|>commentary to=functions.search<|message|>{"query":"three"}<|call|>',
      '<|tool_call>call:search{query:<|"|>four<|"|>}<tool_call|>',
      '{"name": "search", "parameters": {"query": "five"}}',
    ];
    await say("Every dialect", ...dialects, `Quoted: \`${dialects[0]}\``);
    await say(
      "Cut off",
      { text: '<tool_call>{"name":"write","arguments":{"path":"b', finish: "length" },
      "Sorry.",
    );
    await say("In thinking", { thinking: dialects[0] }, "<think>Inline.</think>Read.");
    await say("Empty", "", "");
    await say(
      "Invalid",
      ...Array(8)
        .fill(0)
        .map((_, index) => call("read", { wrong: index })),
    );
    await say("Repeating", ...Array(8).fill(call("list")));
    await commands("/new");
    await say("Looping text", "filler ".repeat(1000), "filler ".repeat(1000));
  }),
);

scenario(
  "guidance",
  {
    files: {
      "src/limits.py": "MAX_SIZE = 3\nMIN_SIZE = 1\nSTEP = 2\nNAME = 'a'\n",
      "src/use.py": "from limits import MAX_SIZE\n",
      "README.md": "Hello\n",
    },
    hooks: {
      PostToolUse: [hook(refuse("The hook objects."), "edit")],
      PreToolUse: [hook("true", "read|edit|write")],
    },
    settings: { "agent.guidance": "on" },
  },
  async (stage) => {
    // Finding files has half a second, in which a loaded machine could not unpack ripgrep as well.
    await stage.run(["index", "build"]);
    await stage.talk([], async ({ say, commands }) => {
      await say(
        "What does the readme say?",
        call("read", { path: "docs/README.md", start_line: 9 }),
        "Hello.",
      );
      await say(
        "Rename MAX_SIZE to LIMIT and its uses",
        call("edit", { path: "lib/limits.py", old: "MAX_SIZE =", new: "LIMIT = (" }),
        call("edit", { path: "src/use.py", old: "MAX_SIZE", new: "LIMIT" }),
        "Renamed.",
      );
      const loses = call("write", { path: "src/limits.py", content: "STEP = 5\n" });
      await say("Change STEP to 5 in src/limits.py", loses, loses, loses);
      await commands("/plan");
      await say("Fix README.md", "I would.");
    });
  },
);

const GUARDED = {
  "a.txt": "one\n",
  ".env": "TOKEN=1\n",
  "keys.vault": "closed\n",
  ".plank/settings.json": "{}",
};

scenario("approval-modes", { files: GUARDED, git: true, logs: false }, async (stage) => {
  using guarded = guardedSpace();
  stage.paths["<outside>"] = guarded.outside;
  await stage.talk([], async ({ say, commands }) => {
    for (const mode of ["ask", "preview", "auto", "yolo"]) {
      await say(`/config safety.approve ${mode}`);
      await say(
        "Try",
        calls(
          ["read", { path: ".env" }],
          ["write", { path: `${mode}.txt`, content: "new\n" }],
          ["bash", { command: "echo ran" }],
          ["remember", { text: `tried ${mode}` }],
          ["edit", { path: ".plank/settings.json", old: "{", new: "{ " }],
          ["write", { path: "../home/.plank/note.txt", content: "new\n" }],
          ["write", { path: ".git/hooks/pre-commit", content: "new\n" }],
          ["write", { path: `${guarded.outside}/a.txt`, content: "new\n" }],
        ),
        "Tried.",
      );
    }
    await commands(`/sandbox allow ${guarded.outside}`);
    await say("Try again", call("write", { path: `${guarded.outside}/a.txt`, content: "new\n" }), "Written.");
  });
});

const RULES = {
  allow: ["bash(echo *)", "edit(src/**)"],
  ask: ["bash(echo asked*)", "list"],
  deny: ["read(*.vault)", "bash(rm *)", "Grep(src)", "run_python", "Task", "visit_page(localhost)"],
};

scenario(
  "permission-rules",
  { files: GUARDED, settings: { permissions: RULES }, logs: false },
  async (stage) => {
    stage.shell("mkdir src");
    const lines = [
      "echo fine",
      "echo asked",
      "echo a > b",
      "echo $(rm a.txt)",
      "env X=1 rm a.txt",
      "$verb a.txt",
    ];
    await stage.talk(["--approve", "ask"], async ({ say, commands }) => {
      await commands("/sandbox");
      await say(
        "Try",
        calls(
          ...lines.map((command) => ["bash", { command }]),
          ["write", { path: "src/a.txt", content: "closed\n" }],
          ["read", { path: "keys.vault" }],
          ["search", { query: "closed" }],
          ["search", { query: "closed", path: "src" }],
          ["list"],
          ["run_python", { script: "pass" }],
          ["agent", { task: "Look" }],
        ),
        "Tried.",
      );
    });
    stage.write("../home/.plank/settings.json", '{ "permissions": { "deny": ["bash(", "no_such_tool"] } }');
    await stage.run(["--no-sandbox", "-p", "Read"], {
      replies: [call("read", { path: "a.txt" }), "Refused."],
    });
  },
);

const INSTRUCTED = {
  "../home/.plank/AGENTS.md": "My own rules.\n",
  "AGENTS.md": "Root rules.\n",
  "lib/AGENTS.md": "Library rules.\n",
  "lib/a.py": CODE["a.py"],
  "docs/AGENTS.md": "Writing rules.\n",
  "docs/a.md": "One\n",
};

scenario(
  "nested-instructions",
  { files: INSTRUCTED, hooks: { PostToolUse: [hook(refuse("The hook objects."))] }, git: true },
  (stage) =>
    stage.talk([], async ({ say }) => {
      const edits = [
        { old: "return 1", new: "return (1" },
        { old: "second", new: "last" },
      ];
      await say(
        "Change it",
        call("edit", { path: "lib/a.py", edits }),
        call("read", { path: "lib/a.py" }),
        filler(200),
      );
      await say("Look at @docs/a.md", "Seen.");
      await say("/compact", "A summary.");
      await say("Again", call("read", { path: "lib/a.py", max_lines: 1 }), "Read.");
    }),
);
