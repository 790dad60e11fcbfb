import { join } from "node:path";
import type { Feature } from "../../agent/feature.ts";
import type { Host } from "../../agent/host.ts";
import type { Configured } from "../../config/configured.ts";
import { projectFolder } from "../../config/layers.ts";
import { readSettingsFile } from "../../config/settings-file.ts";
import { Failure } from "../../core/failure.ts";
import type { LanguageServerEntries } from "../../core/language-server.ts";
import type { Check } from "../doctor/checks.ts";
import { defineServers } from "./definitions.ts";
import { type DiagnosticsFeature, diagnosticsFeature } from "./diagnostics.ts";
import type { DiagnosticsParts } from "./parts.ts";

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
  if (file === undefined || origins["lsp.servers"] === file) {
    return {};
  }
  return (readSettingsFile(file, projectRoot).values.get("lsp.servers") ?? {}) as LanguageServerEntries;
}
