import { z } from "zod";
import { Failure } from "../../core/failure.ts";
import { declareTool, defineTool } from "../../core/tool.ts";

const USE_TOOL = declareTool("use_tool", { aliases: "call_tool", plumbing: true });

/** Only a declaration: dispatch puts the named call in its place, so that the gate judges that one. */
export const useTool = defineTool({
  name: USE_TOOL,
  description: "Call a tool that is not declared here.",
  core: true,
  args: z.object({ name: z.string(), arguments: z.looseObject({}).optional() }),
  example: { name: "list", arguments: { path: "src" } },
  effects: () => [{ kind: "unknown" }],
  async run({ name }) {
    throw new Failure(`call ${name} directly.`);
  },
});
