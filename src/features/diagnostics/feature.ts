import { join } from "node:path";
import { z } from "zod";
import type { Feature } from "../../agent/feature.ts";
import type { Host } from "../../agent/host.ts";
import type { Configured } from "../../config/configured.ts";
import { projectFolder } from "../../config/layers.ts";
import { readSettingsFile } from "../../config/settings-file.ts";
import { Failure, UsageError } from "../../core/failure.ts";
import type { LanguageServerEntries } from "../../core/language-server.ts";
import { declareTool, defineTool } from "../../core/tool.ts";
import type { Check } from "../doctor/checks.ts";
import { defineServers } from "./definitions.ts";
import type { Pool } from "./pool.ts";

const LSP_DIAGNOSTICS = declareTool("lsp_diagnostics", {
  kind: "lookup",
  subject: "path",
  aliases: "cargo_check_diagnostics get_diagnostics diagnostics",
});

/** Lets `/doctor` find the servers of its own session. */
const wired = new WeakMap<Configured, DiagnosticsFeature>();

export function wireDiagnostics(host: Host): Feature[] {
  if (!host.settings["lsp.enabled"]) {
    return [];
  }
  for (const text of defineServers(host.settings["lsp.servers"]).problems) {
    host.emit({ type: "notice", level: "warning", text });
  }
  const feature = createFeature(host, {
    folder: () => host.folder(),
    confine: (argv, checkout, scratch) => host.sandbox.confineReader(argv, checkout, scratch),
  });
  wired.set(host, feature);
  return [feature];
}

export function languageServerChecks(configured: Configured): Check[] {
  const confine = () => {
    throw new Failure("plank doctor starts no language server.");
  };
  const feature = () =>
    wired.get(configured) ?? createFeature(configured, { folder: () => configured.cwd, confine });
  const check = { name: "Language servers", remedy: "Correct lsp.servers.", run: () => feature().describe() };
  return configured.settings["lsp.enabled"] ? [check] : [];
}

function createFeature(configured: Configured, rest: Pick<DiagnosticsParts, "folder" | "confine">) {
  const { settings, home, projectRoot, trust } = configured;
  return diagnosticsFeature({
    ...rest,
    home,
    projectRoot,
    trust,
    entries: settings["lsp.servers"],
    ignoredEntries: () => ignoredEntries(configured),
    settleTimeoutMs: () => settings["lsp.settleTimeoutMs"],
  });
}

/** They are read only to tell the model why a file has no server. Nothing in them runs. */
function ignoredEntries({ home, projectRoot, origins }: Configured): LanguageServerEntries {
  const folder = projectFolder(home, projectRoot);
  const file = folder && join(folder, "settings.json");
  if (file === undefined || origins["lsp.servers"]?.kind === "project") {
    return {};
  }
  return (readSettingsFile(file, projectRoot).values.get("lsp.servers") ?? {}) as LanguageServerEntries;
}

export interface DiagnosticsFeature extends Feature {
  /** A line for each server. */
  describe(): Promise<string>;
}

export function diagnosticsFeature(parts: DiagnosticsParts): DiagnosticsFeature {
  let opened: Promise<Pool> | undefined;
  const pool = () => (opened ??= import("./pool.ts").then(({ Pool }) => new Pool(parts)));
  const describe = async () => (await pool()).describe().join("\n") || "Every server is turned off.";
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

export interface DiagnosticsParts {
  home: string;
  projectRoot: string;
  entries: LanguageServerEntries;
  /** Those in the project's settings that were ignored for want of trust. */
  ignoredEntries(): LanguageServerEntries;
  settleTimeoutMs(): number;
  /** The main agent's working folder. */
  folder(): string;
  trust(request: { path: string; content: string; effects: string[] }): Promise<boolean>;
  /** Throws a `Failure` if the server may not run for want of a sandbox. */
  confine(argv: string[], checkout: string, scratch: string): string[];
}
