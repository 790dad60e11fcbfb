import { eventually } from "../support/plank.ts";
import { call, calls, filler, scenario } from "./scenario.ts";

scenario("planning", { files: { "a.txt": "one\n" }, settings: { "tools.applyPatch": true } }, (stage) =>
  stage.talk([], async ({ say, commands }) => {
    await say(
      "Plan first",
      calls(["ExitPlanMode", { plan: "# Early" }], ["EnterPlanMode"], ["EnterPlanMode"]),
      calls(
        ["read", { path: "a.txt" }],
        ["edit", { path: "a.txt", old: "one", new: "two" }],
        ["delete", { path: "a.txt" }],
        ["apply_patch", { patch: "*** Begin Patch\n*** Delete File: a.txt\n*** End Patch" }],
        ["bash", { command: "git log" }],
        ["bash_status"],
        ["bash_stop"],
        ["run_python", { script: "pass" }],
        ["EnterWorktree", { name: "side" }],
        ["remember", { text: "plans come first" }],
        ["ask", { question: "Which?", options: ["This", "That"] }],
      ),
      calls(["ExitPlanMode", { plan: "# Change it\n\n1. Edit a.txt." }], ["list"]),
    );
    await commands("/plan list", "/plan show", "/plan use", "/plan show other", "/plan on", "/plan clear");
    await say(
      "Keep a list",
      calls(
        ["task", { op: "add", tasks: ["Edit", "Test", "Ship"] }],
        ["task", { op: "update", id: 1, status: "done" }],
        ["task", { op: "update", id: 2, status: "blocked", blocked_reason: "No runner" }],
        ["task", { op: "update", id: 9, status: "done" }],
        ["task", { op: "set", tasks: ["Test", { subject: "Tell", status: "in_progress" }] }],
        ["task", { op: "list" }],
      ),
      "Listed.",
    );
    await commands("/tasks", "/plan Do it my way");
  }),
);

scenario(
  "memory",
  { files: { ".plank/MEMORY.md": "# Notes\n\n- (2020-01-02) [pinned] the parser is frozen\n" } },
  async (stage) => {
    await stage.talk([], async ({ say, commands }) => {
      await commands(
        "/remember [reference] the runbook is in the wiki",
        "/remember user likes tea",
        "/remember",
      );
      await say(
        "Remember",
        calls(
          ["remember", { text: "never force a push", type: "feedback" }],
          ["remember", { text: "never force a push", type: "feedback" }],
          ...["6145eb81", "590b552b", "00000000"].map((id) => ["forget", { id }]),
        ),
        "Kept.",
      );
      await commands(
        "/memory list",
        "/forget tea",
        "/forget coffee",
        "/memory log",
        "/memory calibrate",
        "/new",
      );
      await say("What do you know?", "Some things.");
    });
    const env = { PLANK_MEMORY_MIN_TURN_SECONDS: "0" };
    await stage.run(["-p", "I drink oolong"], { replies: ["Good."], env });
    const verdicts = JSON.stringify({ verdicts: [{ action: "add", type: "user", text: "drinks oolong" }] });
    await stage.talk([], ({ step, send }) =>
      step("> /jobs, and then the memory pass", [verdicts], {
        act: () => send({ type: "prompt", text: "/jobs" }),
        until: ({ type, text }) => type === "notice" && /memory/.test(text),
      }),
    );
  },
);

const skill = (front, body) => `---\n${front}\n---\n${body}\n`;

scenario(
  "skills",
  {
    files: {
      ".plank/skills/notes/SKILL.md": skill("description: Write notes.", "Sum up $ARGUMENTS."),
      ".plank/skills/mine/SKILL.md": skill("disable-model-invocation: true", "For the user."),
      ".plank/skills/help/SKILL.md": skill("user-invocable: false", "For the model."),
      ".agents/skills/narrow/SKILL.md": skill(
        "allowed-tools: Bash(echo:*)\ndisallowed-tools: Glob",
        "Only echo.",
      ),
      "../home/.plank/skills/broken/SKILL.md": skill("name: not a name!", "Nothing."),
    },
  },
  (stage) =>
    stage.talk([], async ({ say }) => {
      await say("/skills");
      await say("/notes v1.2", "Summed.");
      await say("$notes v1.2", "Again.");
      await say("Not `$mine` or $HOME, but $performance-investigation", "Loaded.");
      await say(
        "Load one",
        calls(
          ["skill"],
          ["skill", { name: "mine" }],
          ["skill", { name: "note" }],
          ["skill", { name: "narrow" }],
        ),
        calls(
          ["bash", { command: "echo a" }],
          ["bash", { command: "true" }],
          ["glob", { pattern: "*" }],
          ["list"],
        ),
        "Limited.",
      );
      await say("The limit has ended", call("bash", { command: "true" }), "Yes.");
    }),
);

const PAGES = Object.fromEntries(
  [1, 2, 3, 4, 5, 6, 7, 8].map((page) => [`${page}.txt`, `Page ${page}\n${filler(140)}`]),
);

scenario("compaction", { files: { ...PAGES, "a.txt": "one\n" }, window: 8192 }, (stage) =>
  stage.talk([], async ({ say, commands }) => {
    const reads = Object.keys(PAGES).map((path) => call("read", { path }));
    // The results of the turn under way are summarised, and those of an earlier turn are cleared.
    await say("Read them all", ...reads, "Findings: eight pages.", "Read.");
    await commands("/context", "/new");
    await say("Read some", ...reads.slice(0, 5), "Read.");
    await say("Read the rest", ...reads.slice(5), "Read.");
    await commands("/context", "/new");
    await say(
      "Edit",
      calls(["read", { path: "a.txt" }], ["edit", { path: "a.txt", old: "one", new: "two" }]),
      filler(700),
    );
    await commands("/checkpoint full");
    await say("Say more", filler(800));
    await say(
      "Go on until a summary is due",
      call("list"),
      "Goal: talk.",
      call("write", { path: "a.txt", content: "three\n" }),
      "Written.",
    );
    await commands("/context", "/rollback full");
    await say("/compact", "", "");
    const overflow = {
      status: 400,
      error: "This model's maximum context length is 4096 tokens. However, you requested 5000 tokens.",
    };
    await say("The server overflows", overflow, "Goal: fit.", "It fits.");
    await say(`Too long: ${"filler ".repeat(4000)}`);
    await say("Go on", "Yes.");
  }),
);

const FINDING = JSON.stringify({ assessment: "refuted", reason: "It says one.", evidence: ["a.txt:1"] });
const AGENTS = {
  "a.txt": "one\n",
  "AGENTS.md": "Be kind.\n",
  ".plank/agents/auditor.md": skill(
    "description: Audits.\ntools: Read, Grep\nmaxSteps: 2\nmodel: other",
    "Audit.",
  ),
  ".plank/agents/broken.md": skill("tools: Bash(git diff:*)", "Nothing."),
};

scenario("subagents", { files: AGENTS, settings: { "agents.maxLive": 1 } }, (stage) =>
  stage.talk([], async ({ say, commands }) => {
    const attempt = calls(
      ["edit", { path: "a.txt", old: "one", new: "two" }],
      ["agent", { task: "Deeper" }],
      ["EnterPlanMode"],
      ["ask", { question: "Which?", options: ["This", "That"] }],
    );
    await say(
      "Explore",
      call("agent", { name: "explore", task: "Look", files: ["a.txt"] }),
      attempt,
      "Looked.",
      "Done.",
    );
    await say(
      "Hand over a task",
      calls(
        ["task", { op: "add", subject: "Edit it" }],
        ["agent", { task: "Edit", role: "editor", work_item_id: "1" }],
      ),
      attempt,
      "Edited.",
      "Done.",
    );
    await commands("/tasks", "/undo");
    await say(
      "/subagent:auditor Audit @a.txt",
      call("list"),
      call("read", { path: "a.txt" }),
      "Out of steps.",
    );
    const schema = { type: "object", properties: { lines: { type: "integer" } }, required: ["lines"] };
    await say(
      "Fan out",
      call("fanout", { tasks: ["Count", { task: "Recount", name: "reviewer" }], result_schema: schema }),
      "One.",
      '{"lines":1}',
      '{"lines":1}',
      "Done.",
    );
    await say("Verify", call("adversarial_verify", { claim: "a.txt is empty" }), FINDING, FINDING, "Done.");
    await say(
      "Slip",
      calls(
        ["agent", { name: "explor", task: "Look" }],
        ["agent", { name: "broken", task: "Look" }],
        ["close_agent", { target: "agent-1" }],
        ["list_agents"],
      ),
      "Done.",
    );
    await commands("/subagent", "/subagent stop");
  }),
);

scenario("background-subagents", {}, (stage) =>
  stage.talk([], async ({ say, step }) => {
    const to = "Take your time";
    const released = Promise.withResolvers();
    const asked = () => eventually(() => stage.model.hasHeard(to));
    await say(
      "Start one",
      call("agent", { task: to, background: true }),
      { to, text: "First report.", after: () => released.promise },
      {
        ...calls(
          ["list_agents"],
          ["wait_agent", { timeout_ms: 1 }],
          ["send_input", { target: "agent-1", input: "Hurry" }],
        ),
        after: asked,
      },
      "Started.",
    );
    await step("(the subagent answers)", [{ to, text: "Second report." }, "It has reported."], {
      act: released.resolve,
    });
    await say(
      "Collect",
      calls(["wait_agent", { targets: ["agent-1"] }], ["close_agent", { target: "agent-1" }]),
      "Closed.",
    );
  }),
);

const REPOSITORY = {
  "a.txt": "one\n",
  ".gitignore": "local.cfg\n",
  "local.cfg": "copied\n",
  ".worktreeinclude": "local.cfg\n",
  "../home/.plank/agents/apart.md": skill("isolation: worktree", "Work apart."),
};

scenario("worktrees", { files: REPOSITORY, git: true }, async (stage) => {
  const edit = (path) => ["edit", { path, old: "one", new: "two" }];
  await stage.talk([], async ({ say, commands }) => {
    await say(
      "Move",
      calls(
        ["ExitWorktree", { action: "keep" }],
        ["EnterWorktree", { name: "bad name" }],
        ["EnterWorktree", { name: "side" }],
      ),
      calls(edit("a.txt"), edit("../../../a.txt"), ["bash", { command: "git branch --show-current" }]),
      "Moved.",
    );
    await commands("!cat a.txt", "/diff", "/remember moved once");
    await say(
      "Leave",
      calls(
        ["ExitWorktree", { action: "remove" }],
        ["ExitWorktree", { action: "remove", discard_changes: true }],
      ),
      "Left.",
    );
    await say(
      "Delegate",
      call("agent", { name: "apart", task: "Edit" }),
      calls(edit("a.txt")),
      "Edited.",
      "Done.",
    );
  });
  await stage.run(["--worktree", "begun", "-p", "Where?"], { replies: ["Here."] });
});
