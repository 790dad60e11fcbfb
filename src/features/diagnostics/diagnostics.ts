import { z } from "zod";
import type { Feature } from "../../agent/feature.ts";
import { UsageError } from "../../core/failure.ts";
import { defineTool } from "../../core/tool.ts";
import type { DiagnosticsParts } from "./parts.ts";
import type { Pool } from "./pool.ts";

export interface DiagnosticsFeature extends Feature {
  /** A line for each server. */
  describe(): Promise<string>;
}

export function diagnosticsFeature(parts: DiagnosticsParts): DiagnosticsFeature {
  let opened: Promise<Pool> | undefined;
  const pool = () => (opened ??= import("./pool.ts").then(({ Pool }) => new Pool(parts)));
  const describe = async () => (await pool()).describe().join("\n") || "Every server is turned off.";
  const tool = defineTool({
    name: "lsp_diagnostics",
    description:
      "List the compile errors and warnings in a source file, from its language server. Use it after edits.",
    args: z.object({ path: z.string().min(1) }),
    example: { path: "src/main.ts" },
    polls: true,
    // The server can write nothing in the project, so the call counts as a read.
    effects: ({ path }) => [{ kind: "read", path }],
    async run({ path }, context) {
      const { checkFile } = await import("./check.ts");
      return checkFile(await pool(), path, parts.settleTimeoutMs(), context);
    },
  });
  const run = async (argument: string) => {
    if (argument === "restart") {
      await (await pool()).reset();
      return "The language servers are stopped. Each starts again when it is next needed.";
    }
    if (argument !== "") {
      throw new UsageError("Use /lsp, or /lsp restart.");
    }
    return describe();
  };
  return {
    tools: [tool],
    commands: [
      { name: "lsp", usage: "[restart]", summary: "Show the language servers, or restart them", run },
    ],
    describe,
    beforeStep: async () => (await opened)?.prune(),
    close: async () => (await opened)?.reset(),
  };
}
