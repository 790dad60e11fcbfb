import { findToolName } from "../../agent/arguments/tool-names.ts";
import type { Host } from "../../agent/host.ts";
import { Failure } from "../../core/failure.ts";
import { effectsOf, traitsOf } from "../../core/tool.ts";
import type { ResolvedCall, Turn } from "../../core/turn.ts";
import { type Action, resolveEffect } from "../../safety/action.ts";
import { anchorsOf, findRestriction, isAllowed } from "../../safety/match.ts";
import { type Rule, parseRule } from "../../safety/rules.ts";
import type { Skill } from "./skill-file.ts";

/** Lists that were written for other agents leave these out. */
function isAlwaysAllowed(tool: string): boolean {
  const { kind, routine = false } = traitsOf(tool);
  return routine || kind === "read" || kind === "search" || kind === "switch_mode";
}

/** Holds the rest of a turn to the tools that its skills name. It approves nothing: the gate still decides. */
export class ToolLimits {
  readonly #host: Host;
  readonly #inForce = new WeakMap<Turn, Map<string, Skill>>();

  constructor(host: Host) {
    this.#host = host;
  }

  impose(skill: Skill, turn: Turn): void {
    this.#inForce.getOrInsert(turn, new Map()).set(skill.name, skill);
    const entries = [...(skill.allowed ?? []), ...skill.forbidden];
    const unknown = entries.filter((entry) => ruleOf(this.#host, entry) === undefined);
    if (unknown.length > 0) {
      const text = `The skill ${skill.name} lists ${unknown.join(", ")}, which plank cannot read as TOOL or TOOL(PATTERN) for a tool that it has.`;
      turn.emit({ type: "notice", level: "warning", text });
    }
  }

  /** Throws if a skill rules the call out. What any one of several skills allows is allowed. */
  check(call: ResolvedCall, turn: Turn): void {
    const skills = [...(this.#inForce.get(turn)?.values() ?? [])];
    const { name } = call.tool.spec;
    const objector = skills.find(({ forbidden }) => catches(this.#host, forbidden, call, turn));
    if (objector !== undefined) {
      throw refusal(name, `the skill ${objector.name} forbids ${objector.forbidden.join(", ")}`);
    }
    const limiting = skills.filter(({ allowed }) => allowed !== undefined);
    const entries = limiting.flatMap(({ allowed = [] }) => allowed);
    if (limiting.length > 0 && !isAlwaysAllowed(name) && !covers(this.#host, entries, call, turn)) {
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

/** Whether the entries cover all that the call does. One that cannot be read allows nothing. */
function covers(host: Host, entries: string[], call: ResolvedCall, turn: Turn): boolean {
  const rules = entries.flatMap((entry) => ruleOf(host, entry) ?? []);
  const actions = actionsOf(call, turn).filter(({ kind }) => kind !== "read");
  return orUnknown(actions).every((action) => isAllowed(rules, call.tool.spec.name, action, anchorsOf(host)));
}

/** Whether an entry may catch any of the call. One that cannot be read forbids all of its tool. */
function catches(host: Host, entries: string[], call: ResolvedCall, turn: Turn): boolean {
  const rules = entries.flatMap((entry) => ruleOf(host, entry) ?? ruleOf(host, nameIn(entry)) ?? []);
  const isCaught = (action: Action) => findRestriction(rules, call.tool.spec.name, action, anchorsOf(host));
  return rules.length > 0 && orUnknown(actionsOf(call, turn)).some(isCaught);
}

/** Entries are written as permission rules are, such as `Bash(git diff:*)`. */
function ruleOf({ tools }: Host, entry: string): Rule | undefined {
  const written = nameIn(entry);
  const rule = parseRule((findToolName(written, tools) ?? written) + entry.slice(written.length));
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
