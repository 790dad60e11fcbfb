import { existsSync, mkdirSync } from "node:fs";
import type { Boundary } from "../core/boundary.ts";
import { UsageError } from "../core/failure.ts";
import type { SlashCommand } from "../core/turn.ts";
import { isWithin } from "../core/within.ts";
import { realPath } from "../platform/paths.ts";
import type { ApprovalMode, Policy } from "./decide.ts";

export interface SandboxFacts {
  /** The backend's name, or why there is none at work. */
  state: string;
  network: boolean;
  excludedCommands: string[];
  /** Leaves out the caches of tools that are not installed. */
  exists(path: string): boolean;
}

const MODES: Record<ApprovalMode, string> = {
  auto: "edits in the writable roots and sandboxed commands run without a question",
  ask: "each change and command is shown first",
  yolo: "only a permission rule or a missing sandbox asks",
  preview: "changes and commands are shown, not made",
};

/** The rules in force, for a person to read. */
export function describePolicy(
  { mode, confined, boundary, rules, doubts }: Policy,
  facts: SandboxFacts,
): string {
  const { workspace, userHome, git, roots, grants, plankHome } = boundary;
  const writable = [
    workspace ?? [],
    git?.common ?? [],
    roots.filter((root) => facts.exists(root)),
    grants,
  ].flat();
  const shown = writable.map((root) =>
    root === userHome && root === workspace ? `${root}, without its hidden entries` : root,
  );
  const exposed = writable.some(
    (root) => root !== userHome && root !== plankHome && isWithin(root, plankHome),
  );
  const rows: [label: string, values: string[]][] = [
    ["Approval", [`${mode}: ${MODES[mode]}`]],
    ["Sandbox", [facts.state]],
    ["Network", [facts.network || !confined ? "open" : "closed to commands"]],
    ["Writable", confined ? shown : ["everything"]],
    [
      "Caution",
      confined && exposed ? [`${plankHome} lies in a writable root; on Linux, commands can change it`] : [],
    ],
    ["Excluded", facts.excludedCommands],
    ["Deny", rules.deny.map(({ text }) => text)],
    ["Ask", rules.ask.map(({ text }) => text)],
    ["Allow", rules.allow.map(({ text }) => text)],
    ["Unreadable", doubts.map((doubt) => `${doubt} (so every call asks first)`)],
  ];
  return rows
    .flatMap(([label, values]) => values.map((value, index) => (index === 0 ? label : "").padEnd(12) + value))
    .join("\n");
}

export function sandboxCommand(
  folder: () => string,
  boundary: () => Boundary,
  describeRules: () => string,
): SlashCommand {
  const run = async (argument: string) => {
    if (argument === "") {
      return describeRules();
    }
    const given = /^allow\s+(["']?)(.+)\1$/s.exec(argument)?.[2];
    if (given === undefined) {
      throw new UsageError("Use /sandbox, or /sandbox allow PATH.");
    }
    const path = realPath(folder(), given);
    if (given.endsWith("/")) {
      mkdirSync(path, { recursive: true });
    }
    boundary().grants.push(path);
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
