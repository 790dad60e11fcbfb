import { findToolSpec } from "../../agent/arguments/tool-names.ts";
import type { Host } from "../../agent/host.ts";
import { resolveEffect } from "../../agent/safety.ts";
import { effectsOf } from "../../core/tool.ts";
import type { ResolvedCall, Turn } from "../../core/turn.ts";
import { inMainCheckout } from "../../core/worktree.ts";
import { realUserHome } from "../../platform/paths.ts";
import type { Action } from "../../safety/action.ts";
import { findRestriction, isAllowed } from "../../safety/match.ts";
import { type Rule, parseRule } from "../../safety/rules.ts";
import type { CallMatcher } from "./limits.ts";

/** Reads entries as permission rules. One that cannot be read allows nothing, and forbids all of its tool. */
export function callMatcher(host: Host): CallMatcher {
  const anchors = () => ({
    projectRoot: inMainCheckout(host.projectRoot),
    cwd: host.launch?.from ?? host.cwd,
    userHome: realUserHome(),
  });
  return {
    understands: (entry) => ruleOf(host, entry) !== undefined,
    covers(entries, call, turn) {
      const rules = entries.flatMap((entry) => ruleOf(host, entry) ?? []);
      const actions = actionsOf(call, turn).filter(({ kind }) => kind !== "read");
      return orUnknown(actions).every((action) => isAllowed(rules, call.tool.spec.name, action, anchors()));
    },
    catches(entries, call, turn) {
      const rules = entries.flatMap((entry) => ruleOf(host, entry) ?? ruleOf(host, nameIn(entry)) ?? []);
      const isCaught = (action: Action) => findRestriction(rules, call.tool.spec.name, action, anchors());
      return rules.length > 0 && orUnknown(actionsOf(call, turn)).some(isCaught);
    },
  };
}

function ruleOf({ tools }: Host, entry: string): Rule | undefined {
  const written = nameIn(entry);
  const specs = tools.map(({ spec }) => spec);
  const rule = parseRule((findToolSpec(written, specs)?.name ?? written) + entry.slice(written.length));
  return "problem" in rule ? undefined : rule;
}

function nameIn(entry: string): string {
  return entry.replace(/[^\w*.-].*/s, "");
}

function actionsOf({ tool, args }: ResolvedCall, { cwd }: Turn): Action[] {
  return effectsOf(tool, args).flatMap((effect) => resolveEffect(effect, cwd));
}

/** A call with no effect is judged by its tool's name alone. */
function orUnknown(actions: Action[]): Action[] {
  return actions.length > 0 ? actions : [{ kind: "unknown" }];
}
