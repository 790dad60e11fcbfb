import { z } from "zod";
import { Failure } from "../../core/failure.ts";
import { estimateTokens } from "../../core/text.ts";
import { type Tool, declareTool, defineTool } from "../../core/tool.ts";
import type { Turn } from "../../core/turn.ts";
import type { Library } from "./library.ts";
import type { ToolLimits } from "./limits.ts";
import { load } from "./loading.ts";

const SKILL = declareTool("skill", { kind: "lookup", keepsResult: true });

/** A result that is too long loses its middle, so a long skill goes to `follow`, which appends it whole. */
export function skillTool(
  library: Library,
  limits: ToolLimits,
  follow: (text: string, turn: Turn) => void,
): Tool {
  return defineTool({
    name: SKILL,
    description: "Load a skill: instructions for one kind of task. With no name, list the skills.",
    args: z.object({ name: z.string().optional(), args: z.string().optional() }),
    example: { name: "code-review" },
    effects: () => [],
    async run({ name = "", args = "" }, { turn, resultTokens }) {
      if (name.trim() === "") {
        const offered = library.usable().filter((skill) => skill.forModel);
        return { text: offered.map((skill) => `${skill.name}: ${skill.description}`).join("\n") || "None." };
      }
      const skill = library.require(name);
      if (!skill.forModel) {
        throw new Failure(`only the user can load ${skill.name}. Go on without it, or ask them to.`);
      }
      const text = load(skill, args.trim(), turn);
      limits.impose(skill, turn);
      if (text === undefined) {
        return { text: `The skill ${skill.name} is already loaded, above. Follow it.` };
      }
      if (estimateTokens(text) <= resultTokens) {
        return { text };
      }
      follow(text, turn);
      return { text: `The skill ${skill.name} follows.` };
    },
  });
}
