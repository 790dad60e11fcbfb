import { isWithin } from "../core/within.ts";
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
