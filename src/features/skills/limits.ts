import { findToolSpec } from "../../agent/arguments/tool-names.ts";
import type { Host } from "../../agent/host.ts";
import { resolveEffect } from "../../agent/safety.ts";
import { Failure } from "../../core/failure.ts";
import { effectsOf } from "../../core/tool.ts";
import type { ResolvedCall, Turn } from "../../core/turn.ts";
import { inMainCheckout } from "../../core/worktree.ts";
import { realUserHome } from "../../platform/paths.ts";
import type { Action } from "../../safety/action.ts";
import { findRestriction, isAllowed } from "../../safety/match.ts";
import { type Rule, parseRule } from "../../safety/rules.ts";
import type { Skill } from "./skill-file.ts";

/** Judges a call by entries that are written as permission rules are, such as `Bash(git diff:*)`. */
export interface CallMatcher {
  understands(entry: string): boolean;
  /** Whether the entries cover all that the call does. */
  covers(entries: string[], call: ResolvedCall, turn: Turn): boolean;
  /** Whether one of the entries may catch any of it. */
  catches(entries: string[], call: ResolvedCall, turn: Turn): boolean;
}

/** These look things up or keep the conversation going, so lists that were written for other agents leave them out. */
const ALWAYS_ALLOWED = new Set(
  `read list glob search view_image search_project code_graph_query lsp_diagnostics more tool_search skill ask
  task bash_status bash_stop EnterPlanMode ExitPlanMode`.split(/\s+/),
);

/** Holds the rest of a turn to the tools that its skills name. It approves nothing: the gate still decides. */
export class ToolLimits {
  readonly #matcher: CallMatcher;
  readonly #inForce = new WeakMap<Turn, Map<string, Skill>>();

  constructor(matcher: CallMatcher) {
    this.#matcher = matcher;
  }

  impose(skill: Skill, turn: Turn): void {
    const skills = this.#inForce.get(turn) ?? new Map<string, Skill>();
    this.#inForce.set(turn, skills.set(skill.name, skill));
    const entries = [...(skill.allowed ?? []), ...skill.forbidden];
    const unknown = entries.filter((entry) => !this.#matcher.understands(entry));
    if (unknown.length > 0) {
      const text = `The skill ${skill.name} lists ${unknown.join(", ")}, which plank cannot read as TOOL or TOOL(PATTERN) for a tool that it has.`;
      turn.emit({ type: "notice", level: "warning", text });
    }
  }

  /** Throws if a skill rules the call out. What any one of several skills allows is allowed. */
  check(call: ResolvedCall, turn: Turn): void {
    const skills = [...(this.#inForce.get(turn)?.values() ?? [])];
    const { name } = call.tool.spec;
    const objector = skills.find(({ forbidden }) => this.#matcher.catches(forbidden, call, turn));
    if (objector !== undefined) {
      throw refusal(name, `the skill ${objector.name} forbids ${objector.forbidden.join(", ")}`);
    }
    const limiting = skills.filter(({ allowed }) => allowed !== undefined);
    const entries = limiting.flatMap(({ allowed = [] }) => allowed);
    if (limiting.length > 0 && !ALWAYS_ALLOWED.has(name) && !this.#matcher.covers(entries, call, turn)) {
      const names = limiting.map((skill) => skill.name).join(" and ");
      throw refusal(name, `the skill ${names} allows only ${["reading", ...entries].join(", ")}`);
    }
  }
}

function refusal(tool: string, reason: string): Failure {
  return new Failure(
    `this ${tool} call was not run: until the user's next prompt, ${reason}. Keep to that, or tell the user what is left to do.`,
  );
}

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
