import { existsSync } from "node:fs";
import { UsageError } from "../core/failure.ts";
import type { SlashCommand } from "../core/turn.ts";
import { isWithin } from "../core/within.ts";
import type { ApprovalMode } from "./decide.ts";
import type { Safety } from "./safety.ts";

const MODES: Record<ApprovalMode, string> = {
  auto: "edits in the writable roots and sandboxed commands run without a question",
  ask: "each change, and each command that does more than look, is shown first",
  yolo: "only a permission rule or a missing sandbox asks",
  preview: "changes and commands are shown, not made",
};

/** The rules in force, for a person to read. */
export function describeRules(safety: Safety): string {
  const { mode, confined, boundary, rules, prefixes, unreadable } = safety.policy();
  const { sandbox } = safety;
  const { workspace, userHome, git, roots, grants, plankHome } = boundary;
  // The caches of tools that are not installed are left out.
  const writable = [
    workspace ?? [],
    git?.common ?? [],
    roots.filter((root) => existsSync(root)),
    grants,
  ].flat();
  const shown = writable.map((root) =>
    root === userHome && root === workspace ? `${root}, without its hidden entries` : root,
  );
  const exposed = writable.some(
    (root) => (root !== userHome || grants.includes(root)) && root !== plankHome && isWithin(root, plankHome),
  );
  const rows: [label: string, values: string[]][] = [
    ["Approval", [`${mode}: ${MODES[mode]}`]],
    ["Sandbox", [sandbox.describe()]],
    ["Network", [sandbox.file.network || !confined ? "open" : "closed to commands"]],
    ["Writable", confined ? shown : ["everything"]],
    [
      "Caution",
      confined && exposed ? [`${plankHome} lies in a writable root; on Linux, commands can change it`] : [],
    ],
    ["Excluded", sandbox.file.excludedCommands],
    ["Deny", rules.deny.map(({ text }) => text)],
    ["Ask", rules.ask.map(({ text }) => text)],
    ["Allow", rules.allow.map(({ text }) => text)],
    ["Always", prefixes],
    ["Unreadable", unreadable.map((what) => `${what} (so every call asks first)`)],
  ];
  return rows
    .flatMap(([label, values]) => values.map((value, index) => (index === 0 ? label : "").padEnd(12) + value))
    .join("\n");
}

export function sandboxCommand(safety: Safety): SlashCommand {
  const run = async (argument: string) => {
    if (argument === "") {
      return describeRules(safety);
    }
    const given = /^allow\s+(["']?)(.+)\1$/s.exec(argument)?.[2];
    if (given === undefined) {
      throw new UsageError("Use /sandbox, or /sandbox allow PATH.");
    }
    const path = safety.sandbox.allow(given);
    const missing = existsSync(path) ? "" : " It does not exist; end the name with / to make it a folder.";
    return `The model may write to ${path} for the rest of this run.${missing}`;
  };
  return {
    name: "sandbox",
    usage: "[allow PATH]",
    summary: "Show the rules in force, or open a folder for this run",
    run,
  };
}
