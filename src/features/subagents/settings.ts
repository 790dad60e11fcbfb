import {
  decimal,
  integer,
  liveOptional,
  liveSetting,
  onlyLower,
  setting,
  textList,
} from "../../config/setting.ts";

export const subagentSettings = {
  "agents.maxDepth": setting(
    integer(0, 3),
    1,
    "How many levels of subagents there may be. 0 turns them off.",
    onlyLower,
  ),
  "agents.maxLive": liveOptional(
    integer(1, 64),
    "How many subagents work at once. By default as many as the model serves together, up to 4.",
    "trusted",
  ),
  "agents.maxSteps": liveSetting(integer(1, 10_000), 50, "The steps after which a subagent must report."),
  "agents.maxResultSchemaRetries": liveSetting(
    integer(0, 20),
    2,
    "How often to ask a subagent again for an answer that fits its `result_schema`.",
  ),
  "agents.waitTimeoutSec": liveSetting(
    decimal(0.001, 86_400),
    900,
    "The default `timeout_ms` of `wait_agent` and `fanout`, in seconds.",
  ),
  "agents.adversarialVerifyModels": liveSetting(
    textList,
    [],
    "A different model for each skeptic of `adversarial_verify`, written as for `/model`.",
    "never",
  ),
};
