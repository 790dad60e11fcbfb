import { z } from "zod";
import { type Kind, flag, liveSetting, oneOf, onlyOn, textList } from "../config/setting.ts";
import type { ApprovalMode } from "./decide.ts";
import { parseRule } from "./rules.ts";

const LEAST_STRICT_FIRST = ["yolo", "auto", "ask", "preview"];

const mode: Kind<ApprovalMode> = { ...oneOf("auto", "ask", "yolo", "preview"), strict: "ask" };

const rules: Kind<string[]> = {
  ...textList,
  objection: (texts) =>
    texts.flatMap((text) => {
      const rule = parseRule(text);
      return "problem" in rule ? `cannot hold ${text}: ${rule.problem}` : [];
    })[0],
};
const restrictions = { ...rules, restricts: true };
const addsRules = { tighten: (user: string[], project: string[]) => [...new Set([...user, ...project])] };

const byProject: Kind<Record<string, string[]>> = {
  schema: z.record(z.string().regex(/^~?\//), textList.schema),
  expected: "an object that maps each project's full path to a list of commands",
};

export const safetySettings = {
  "safety.sandbox": liveSetting({ ...flag, strict: true }, true, "Confine what the model may write.", onlyOn),
  "safety.approve": liveSetting(mode, "auto", "When plank asks first.", {
    tighten: (user, project) =>
      LEAST_STRICT_FIRST.indexOf(project) > LEAST_STRICT_FIRST.indexOf(user) ? project : user,
  }),
  "permissions.allow": liveSetting(
    rules,
    [],
    "Calls that need no approval, such as `bash(npm test*)`.",
    "never",
  ),
  "permissions.always": liveSetting(
    byProject,
    {},
    'For each project, the commands that `ask` mode does not ask about. "Always" saves them.',
    "never",
  ),
  "permissions.ask": liveSetting(restrictions, [], "Calls that need approval in every mode.", addsRules),
  "permissions.deny": liveSetting(
    restrictions,
    [],
    "Calls that are refused, such as `read(.env*)`.",
    addsRules,
  ),
};
