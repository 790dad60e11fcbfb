import { z } from "zod";
import type { Feature } from "../../agent/feature.ts";
import type { Host } from "../../agent/host.ts";
import type { Configured } from "../../config/configured.ts";
import { UsageError } from "../../core/failure.ts";
import { declareTool, defineTool } from "../../core/tool.ts";
import { defineServers } from "./definitions.ts";
import type { Pool } from "./pool.ts";

const LSP_DIAGNOSTICS = declareTool("lsp_diagnostics", {
  routine: true,
  kind: "lookup",
  subject: "path",
  aliases: "cargo_check_diagnostics get_diagnostics diagnostics",
});

/** Lets `/doctor` find the servers of its own session. */
const pools = new WeakMap<Configured, () => Promise<Pool>>();

export function diagnosticsFeature(host: Host): Feature {
  if (!host.settings["lsp.enabled"]) {
    return {};
  }
  const { servers, problems } = defineServers(host.settings["lsp.servers"]);
  problems.forEach(host.warn);
  let opened: Promise<Pool> | undefined;
  const pool = () => (opened ??= import("./pool.ts").then(({ Pool }) => new Pool(host, servers)));
  pools.set(host, pool);
  const tool = defineTool({
    name: LSP_DIAGNOSTICS,
    description:
      "List the compile errors and warnings in a source file, from its language server. Use it after edits.",
    args: z.object({ path: z.string().min(1) }),
    example: { path: "src/main.ts" },
    polls: true,
    // The server can write nothing in the project, so the call counts as a read.
    effects: ({ path }) => [{ kind: "read", path }],
    async run({ path }, context) {
      const { checkFile } = await import("./check.ts");
      return checkFile(host, await pool(), path, context);
    },
  });
  const run = async (argument: string) => {
    if (argument === "restart") {
      await (await opened)?.reset();
      return "The language servers are stopped. Each starts again when it is next needed.";
    }
    if (argument !== "") {
      throw new UsageError("Use /lsp, or /lsp restart.");
    }
    return (await pool()).describe();
  };
  return {
    tools: [tool],
    commands: [
      { name: "lsp", usage: "[restart]", summary: "Show the language servers, or restart them", run },
    ],
    beforeStep: async () => (await opened)?.prune(),
    close: async () => (await opened)?.reset(),
  };
}

/** A line for each server. It starts none. `plank doctor` has settings and no session. */
export async function describeLanguageServers(configured: Configured): Promise<string> {
  const pool = await pools.get(configured)?.();
  const { describeServers } = await import("./pool.ts");
  const { servers } = defineServers(configured.settings["lsp.servers"]);
  return pool?.describe() ?? describeServers(configured, configured.cwd, servers, []);
}
