import { flag, oneOf, setting, textList } from "../config/setting.ts";

const LEAST_STRICT_FIRST = ["yolo", "auto", "ask", "preview"];

const addsRules = { tighten: (user: string[], project: string[]) => [...new Set([...user, ...project])] };

export const safetySettings = {
  "safety.sandbox": setting(flag, true, "Confine what the model may write.", {
    tighten: (user, project) => user || project,
  }),
  "safety.approve": setting(oneOf("auto", "ask", "yolo", "preview"), "auto", "When plank asks first.", {
    tighten: (user, project) =>
      LEAST_STRICT_FIRST.indexOf(project) > LEAST_STRICT_FIRST.indexOf(user) ? project : user,
  }),
  "permissions.allow": setting(
    textList,
    [],
    "Calls that need no approval, such as `bash(npm test*)`.",
    "never",
  ),
  "permissions.ask": setting(textList, [], "Calls that need approval in every mode.", addsRules),
  "permissions.deny": setting(textList, [], "Calls that are refused, such as `read(.env*)`.", addsRules),
};
