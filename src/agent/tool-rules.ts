// Permission rules as skills and hooks write them, such as `Bash(git diff:*)`. They approve nothing.
import type { Effect } from "../core/tool.ts";
import { type Action, resolveEffect } from "../safety/action.ts";
import { anchorsOf, findRestriction, isAllowed } from "../safety/match.ts";
import { type Rule, parseRule } from "../safety/rules.ts";
import { findToolName } from "./arguments/tool-names.ts";
import type { Host } from "./host.ts";

/** What a call does, and where. */
interface Use {
  tool: string;
  effects: Effect[];
  cwd: string;
}

/** Any of a tool's names will do. */
export function ruleOf({ tools }: Host, entry: string): Rule | undefined {
  const written = toolNameIn(entry);
  const rule = parseRule((findToolName(written, tools) ?? written) + entry.slice(written.length));
  return "problem" in rule ? undefined : rule;
}

export function toolNameIn(entry: string): string {
  return entry.replace(/[^\w*.-].*/s, "");
}

/** Whether the entries cover all that the call does, apart from reading. One that cannot be read allows nothing. */
export function covers(host: Host, entries: string[], use: Use): boolean {
  const rules = entries.flatMap((entry) => ruleOf(host, entry) ?? []);
  const actions = actionsOf(use).filter(({ kind }) => kind !== "read");
  return orUnknown(actions).every((action) => isAllowed(rules, use.tool, action, anchorsOf(host)));
}

/** Whether an entry may catch any of the call. One that cannot be read catches all of its tool. */
export function catches(host: Host, entries: string[], use: Use): boolean {
  const rules = entries.flatMap((entry) => ruleOf(host, entry) ?? ruleOf(host, toolNameIn(entry)) ?? []);
  const isCaught = (action: Action) => findRestriction(rules, use.tool, action, anchorsOf(host));
  return rules.length > 0 && orUnknown(actionsOf(use)).some(isCaught);
}

function actionsOf({ effects, cwd }: Use): Action[] {
  return effects.flatMap((effect) => resolveEffect(effect, cwd));
}

/** A call with no effect is judged by its tool's name alone. */
function orUnknown(actions: Action[]): Action[] {
  return actions.length > 0 ? actions : [{ kind: "unknown" }];
}
