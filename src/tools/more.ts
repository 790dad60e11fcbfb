import { z } from "zod";
import { Failure } from "../core/failure.ts";
import type { Pager } from "../core/pager.ts";
import { type Tool, defineTool } from "../core/tool.ts";

export function moreTool(pager: Pager): Tool {
  return defineTool({
    name: "more",
    description: "Continue the last read or cut result.",
    args: z.object({ count: z.int().min(1).optional().describe("Lines") }),
    example: {},
    // It shows only what the gate already let an earlier call read.
    effects: () => [],
    async run({ count }, context) {
      const continuation = pager.take();
      if (continuation === undefined) {
        throw new Failure("there is nothing to continue. Use read with start_line to see part of a file.");
      }
      return { text: await continuation(count, context) };
    },
  });
}
