import { rmSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "bun:test";
import { dispatch } from "../../src/agent/dispatch.ts";
import { defaultSettings } from "../../src/config/schema.ts";
import { Pager } from "../../src/core/page.ts";
import { EngineSlot } from "../../src/engine/slot.ts";
import { hooksFeature } from "../../src/features/hooks/feature.ts";
import { shellFeature } from "../../src/features/shell/feature.ts";
import { memoryConversation } from "../../src/session/memory.ts";
import { workspace } from "../support/plank.ts";

test("hooks see both runs of a GPU yield, and the first run's warning stays", async () => {
  const hooks = {
    PreToolUse: "echo pre >> log",
    PostToolUse: "grep -c post log >&2; echo post >> log; exit 2",
  };
  using space = workspace({ loaded: "", "../home/.plank/hooks.json": JSON.stringify(hooks) });
  const conversation = memoryConversation({ system: "", tools: [], project: "" });
  const engines = new EngineSlot({
    release: async () => rmSync(join(space.cwd, "loaded")),
    open: async () => ({ model: "m", contextWindow: 8192 }),
  });
  const agent = { cwd: space.cwd, emit() {} };
  const host = {
    ...agent,
    engines,
    warn() {},
    home: space.home,
    projectRoot: space.cwd,
    settings: { ...defaultSettings(), "hooks.claude": false },
    tools: [],
    sandbox: { confine: (argv) => argv, explainDenial: () => undefined },
    folder: () => space.cwd,
    conversation: () => conversation,
  };
  const features = [
    shellFeature(host),
    await hooksFeature(host, () => false, { mayHaveChanged: () => false }),
  ];
  const tools = features.flatMap((feature) => feature.tools ?? []);
  const gate = { pass: async (_call, bound, context) => (await bound.stage(context)).run() };
  const command =
    "echo run >> log; if [ -e loaded ]; then echo 'GPU not available: held'; exit 75; fi; echo drawn";
  const calls = [{ id: "1", name: "bash", arguments: JSON.stringify({ command }) }];
  const { signal } = new AbortController();
  const turn = { ...agent, conversation, signal, lane: "main", pager: new Pager(), contextWindow: 16_000 };
  await dispatch({ tools, features, gate }, calls, turn);
  await Promise.all(features.flatMap((feature) => feature.close?.() ?? []));
  expect(space.read("log")).toBe("pre\nrun\npost\npre\nrun\npost\n");
  expect(conversation.messages().at(-1).text).toMatch(/drawn.*hook says: 1\n.*hook says: 0$/s);
});
