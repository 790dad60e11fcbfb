import {
  flag,
  integer,
  liveOptional,
  liveSetting,
  oneOf,
  onlyOff,
  onlyOn,
  optional,
  setting,
  tokenCount,
} from "../config/setting.ts";

export const agentSettings = {
  "agent.maxSteps": liveOptional(integer(1, 1_000_000), "The most generations in one turn."),
  "agent.loopGuard": liveSetting(flag, true, "Stop a model that keeps repeating a call or a text.", onlyOn),
  "agent.repair": liveSetting(
    flag,
    true,
    "With a local model, sample a call on a file again if it would only repeat a failure, and a guided model's edit if it would fail.",
  ),
  "agent.showFiles": liveSetting(
    flag,
    true,
    "Show the model the files that a prompt names, unless `agent.guidance` is `off`.",
  ),
  "agent.guidance": liveSetting(
    oneOf("auto", "on", "off"),
    "auto",
    "`on` shows the files that a prompt may mean, and mends slips in calls. `auto` does so for a local model of up to 2B parameters, and shows others only the files that are named.",
  ),
  "agent.schemaRetries": setting(
    integer(0, 20),
    2,
    "How often to ask again for an answer that fits `--schema`.",
  ),
  "tools.enabled": setting(flag, true, "Offer tools to the model.", onlyOff),
  "tools.toolSearch": setting(flag, true, "Declare only the core tools, and let the model find the rest."),
  "tools.applyPatch": optional(
    flag,
    "Offer the `apply_patch` tool. By default only a model that was trained on it has it.",
  ),
};

export const contextSettings = {
  "context.prompt": setting(
    oneOf("auto", "short", "full"),
    "auto",
    "Which system prompt a session gets. `auto` is `short` for a very small or guided model, or a window of up to 8,192 tokens.",
  ),
  "context.compactAtPercent": liveSetting(
    integer(50, 95),
    85,
    "How full the window gets before it is compacted.",
  ),
  "context.workAhead": liveSetting(
    flag,
    true,
    "Have a local model read what you are typing, and prepare a compaction while idle.",
  ),
  "context.shortReminder": liveSetting(
    flag,
    true,
    "Remind the model in a few lines. If false, repeat the whole system prompt and its tools.",
  ),
  "context.reminderTokens": liveOptional(
    tokenCount(256, 16_777_216),
    "Tokens between reminders. Unset, it is half of the window, up to 50,000.",
  ),
};
