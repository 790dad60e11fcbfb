import { z } from "zod";
import { Failure } from "../../core/failure.ts";
import { defineTool } from "../../core/tool.ts";

export const moreTool = defineTool({
  name: "more",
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
