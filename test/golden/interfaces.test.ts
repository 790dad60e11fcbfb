import { expect } from "bun:test";
import { startEditor } from "../acp/editor.ts";
import { reciter, sayer } from "../models/reciter.ts";
import { KEY, startTerminal } from "../support/terminal.ts";
import { tiles } from "../vision/pictures.ts";
import { call, calls, filler, hook, scenario } from "./scenario.ts";

const FILES = { "a.py": "x = 1\n", "tiles.png": tiles(2, 2), "AGENTS.md": "Be kind.\n" };
const EDIT = ["edit", { path: "a.py", old: "x = 1", new: "x = (2" }];

for (const provider of ["openai", "anthropic"]) {
  scenario(`wire-${provider}`, { files: FILES, provider }, async (stage) => {
    const env = { OPENAI_API_KEY: "openai-key", ANTHROPIC_API_KEY: "anthropic-key" };
    const converse = async ({ say, commands }) => {
      const batch = calls(
        ["read", { path: "a.py" }],
        ["read", { path: "gone.py" }],
        ["view_image", { path: "tiles.png" }],
      );
      await say(
        "Look",
        { thinking: "Both, then.", text: "Looking.", ...batch },
        { thinking: "Seen.", text: filler(200) },
      );
      await commands("/think off", "/config engine.toolChoice edit", "!echo typed");
      await say("Change @a.py", calls(EDIT), "Changed.");
      await commands("/config engine.toolChoice none", "/config engine.keepReasoning false", "/think 80");
      await say("Talk", { status: 400, error: "not today" });
      await say("Talk again", "Talking.");
      await say("/compact", "A summary.");
      await say("Go on", "Yes.");
      await commands("/usage");
    };
    await stage.talk(
      ["--think", "--temp", "0.5", "--top-k", "9", "--min-p", "0.1", "--presence-penalty", "1"],
      converse,
      { env },
    );
  });
}

scenario(
  "editor",
  { files: { "a.py": "x = 1\n", ".env": "TOKEN=1\n", Makefile: "all:\n", "AGENTS.md": "Be kind.\n" } },
  async (stage) => {
    const answers = [];
    const answer = ({ options }) => options.at(answers.shift()).optionId;
    const editor = await startEditor(stage.space, [...stage.model.args, "--approve", "ask"], { answer });
    try {
      const thread = await editor.open();
      const prompt = async (content, chosen, ...replies) => {
        stage.recording.heading(`> ${JSON.stringify(content)}`);
        answers.push(...chosen);
        stage.model.will(replies);
        await thread.prompt(content);
        stage.recordEffects();
      };
      const link = { type: "resource_link", name: "a.py", uri: `file://${stage.space.cwd}/a.py` };
      await prompt(
        [{ type: "text", text: "Look" }, link],
        [-1],
        { thinking: "Hm.", ...call("read", { path: ".env" }) },
        "Refused.",
      );
      await prompt("/checkpoint", []);
      await prompt(
        "Change",
        [1, 0],
        calls(EDIT, ["write", { path: "b.txt", content: "b\n" }], ["bash", { command: "echo ran" }]),
        "Changed.",
      );
      await prompt("/rollback", [0]);
      await prompt(
        "Ask",
        [1],
        calls(
          ["ask", { question: "Which?", options: ["This", "That"] }],
          ["task", { op: "add", subject: "Plan" }],
        ),
        "That.",
      );
      await prompt("/plan", []);
      await prompt("Plan", [1], call("ExitPlanMode", { plan: "# First" }), "I will think.");
      await prompt("Plan again", [0], call("ExitPlanMode", { plan: "# Second" }), "Carried out.");
      await thread.close();
      await thread.load();
    } finally {
      await editor[Symbol.asyncDispose]();
    }
    stage.recording.heading("# What the editor received");
    for (const line of (await editor.stdout).trimEnd().split("\n")) {
      const { method, params, result, error } = JSON.parse(line);
      stage.recording.add(method ?? "response", params?.update ?? params ?? result ?? error);
    }
    stage.recordExit({ status: await editor.child.exited });
  },
);

scenario(
  "first-visit",
  {
    files: {
      Makefile: "all:\n",
      ".plank/settings.json": '{ "lsp.enabled": true }',
      ".plank/MEMORY.md": "- the parser is frozen\n",
    },
    hooks: { SessionStart: [hook("echo Started.")], UserPromptSubmit: [hook()] },
  },
  async (stage) => {
    const visit = async (replies, act) => {
      stage.recording.heading("# plank, in a terminal");
      stage.model.will(replies);
      await using terminal = startTerminal(stage.space, stage.model.args, { columns: 240 });
      await act(terminal);
      await terminal.ready();
      terminal.type(KEY.leave);
      const status = await terminal.exited();
      stage.recordExit({ status, stdout: terminal.screen().text });
    };
    await visit(
      [call("write", { path: "AGENTS.md", content: "Run make.\n" }), "Written."],
      async (terminal) => {
        for (let answered = 0; answered < 2; answered++) {
          await terminal.see((text) => text.split("◇").length > answered);
          await terminal.answer("yes");
        }
        await terminal.see("Written.");
      },
    );
    stage.shell("mv AGENTS.md CLAUDE.md");
    await visit(["Hello."], async (terminal) => {
      await terminal.send("Hi");
      await terminal.see("Hello.");
    });
  },
);

const LOCAL = ["-t", "1", "--backend", "cpu", "-c", "32k", "--no-speculate"];

/** Each byte is a token here, so the counts hold the length of every rendered prompt, and how much of it was cached. */
async function recite(stage, family, lines, env, converse) {
  const path = await reciter(family, lines);
  stage.paths["<model>"] = path;
  await stage.talk(["-m", path, ...LOCAL], converse, { env: { PLANK_CONTEXT_SESSION_NOTE: "true", ...env } });
  // A model that has lost its place says nothing more, which would be recorded as faithfully as anything else.
  expect(String(stage.recording)).not.toMatch(/ok=false|reason="error"/);
}

scenario("local-model", { files: FILES }, (stage) => {
  const say = sayer("qwen3.5");
  const lines = [say("Editing.", EDIT), say("Edited."), say("", ["ExitPlanMode", { plan: "# Mend it" }])];
  return recite(stage, "qwen3.5", lines, { PLANK_AGENT_GUIDANCE: "off" }, async (plank) => {
    await plank.commands("Change it", "/undo", "/plan", "Plan a repair", "/context", "/usage");
  });
});

scenario("local-model-guided", { files: FILES }, async (stage) => {
  const say = sayer("devstral");
  const lines = [say("", ["edit", { path: "src/a.py", old: "x = 1", new: "x = 2" }]), say("Changed.")];
  await stage.run(["index", "build"]);
  await recite(stage, "devstral", lines, { PLANK_AGENT_GUIDANCE: "auto" }, ({ commands }) =>
    commands("Change x to 2 in a.py"),
  );
});
