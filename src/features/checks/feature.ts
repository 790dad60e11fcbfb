import type { Feature } from "../../agent/feature.ts";
import type { Host } from "../../agent/host.ts";
import { codeGraphTool } from "../code-search/graph/tool.ts";
import { syntaxCheck } from "./syntax/syntax-check.ts";

export function wireCodeGraph({ home, settings }: Host): Feature[] {
  return [{ tools: [codeGraphTool(home)] }, syntaxCheck(home, () => settings["tools.syntaxCheck"])];
}
