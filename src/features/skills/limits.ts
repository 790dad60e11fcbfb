import type { Host } from "../../agent/host.ts";
import { catches, covers, ruleOf } from "../../agent/tool-rules.ts";
import { Failure } from "../../core/failure.ts";
import { effectsOf, traitsOf } from "../../core/tool.ts";
import type { ResolvedCall, Turn } from "../../core/turn.ts";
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
    const use = { tool: name, effects: effectsOf(call.tool, call.args), cwd: turn.cwd };
    const objector = skills.find(({ forbidden }) => catches(this.#host, forbidden, use));
    if (objector !== undefined) {
      throw refusal(
        name,
        `the skill ${objector.name} forbids ${objector.forbidden.join(", ")} (its disallowed-tools)`,
      );
    }
    const limiting = skills.filter(({ allowed }) => allowed !== undefined);
    const entries = limiting.flatMap(({ allowed = [] }) => allowed);
    if (limiting.length > 0 && !isAlwaysAllowed(name) && !covers(this.#host, entries, use)) {
      const names = limiting.map((skill) => skill.name).join(" and ");
      throw refusal(
        name,
        `the skill ${names} allows only ${["reading", ...entries].join(", ")} (its allowed-tools)`,
      );
    }
  }
}

function refusal(tool: string, reason: string): Failure {
  return new Failure(
    `this ${tool} call was not run: until the user's next prompt, ${reason}. Keep to that, or tell the user what is left to do.`,
  );
}
