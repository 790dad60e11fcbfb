import { z } from "zod";
import { Failure } from "../../core/failure.ts";
import { declareTool, defineTool } from "../../core/tool.ts";

const MORE = declareTool("more", { kind: "read", plumbing: true });

export const moreTool = defineTool({
  name: MORE,
  description: "Continue the last read or cut result.",
  args: z.object({ count: z.int().min(1).optional().describe("Lines") }),
  example: {},
  // It shows only what the gate already let an earlier call read.
  effects: () => [],
  async run({ count }, context) {
    const continuation = context.turn.pager.take();
    if (continuation === undefined) {
      throw new Failure("there is nothing to continue. Use read with start_line to see part of a file.");
    }
    return { text: await continuation(count, context) };
  },
});
