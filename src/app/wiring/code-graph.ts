import type { Feature } from "../../core/feature.ts";
import { syntaxCheck } from "../../features/syntax-check/syntax-check.ts";
import { codeGraphTool } from "../../tools/code-graph/tool.ts";
import type { Host } from "../host.ts";

export function wireCodeGraph({ home, settings }: Host): Feature[] {
  return [{ tools: [codeGraphTool(home)] }, syntaxCheck(home, () => settings["tools.syntaxCheck"])];
}
