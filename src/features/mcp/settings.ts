import { z } from "zod";
import { type Kind, decimal, setting, textList } from "../../config/setting.ts";

const exposure = z.strictObject({
  model: z.string().min(1).default("*"),
  hidden: textList.schema.default([]),
  revealed: textList.schema.default([]),
});

const exposureList: Kind<z.output<typeof exposure>[]> = {
  schema: z.array(exposure),
  expected: 'a list of objects with "model", "hidden" and "revealed"',
};

export const mcpSettings = {
  "mcp.startTimeoutSec": setting(decimal(0.1, 3600), 30, "How long an MCP server may take to start."),
  "mcp.searchWaitSec": setting(
    decimal(0, 3600),
    5,
    "How long into its start an MCP server holds up a search that does not name it.",
  ),
  "mcp.callTimeoutSec": setting(
    decimal(0.1, 86_400),
    120,
    "How long an MCP call may go without an answer or a report of progress.",
  ),
  "tools.exposure": setting(
    exposureList,
    [],
    "Tools to hide from a model, or to declare to it from the start.",
    {
      tighten: (user, project) => [...user, ...project.map((entry) => ({ ...entry, revealed: [] }))],
    },
  ),
};
