import type { Feature } from "../../core/feature.ts";
import { matchesWildcard } from "../../core/wildcard.ts";
import { parseRule } from "../../policy/rules.ts";
import { toolSearchTool } from "../../tools/discovery/tool-search.ts";
import type { Toolbox } from "../../tools/discovery/toolbox.ts";
import { useTool } from "../../tools/discovery/use-tool.ts";
import { moreTool } from "../../tools/more.ts";
import type { Host } from "../host.ts";

/** Puts the features' tools in the box, with the two that reach the undeclared ones. */
export function fillToolbox({ settings }: Host, toolbox: Toolbox, features: Feature[]): void {
  if (!settings["tools.enabled"]) {
    return;
  }
  toolbox.builtIn.push(...features.flatMap((feature) => feature.tools ?? []), moreTool);
  toolbox.sources.push(...features.flatMap((feature) => feature.lateTools ?? []));
  if (!settings["tools.applyPatch"]) {
    toolbox.withheld.set(
      "apply_patch",
      settings["tools.applyPatch"] === false ? "by the user" : "by default",
    );
  }
  // Even when everything is declared, a server may bring a tool after the prefix is frozen.
  if (settings["tools.toolSearch"] || toolbox.sources.length > 0) {
    const isDenied = (name: string) => settings["permissions.deny"].some((rule) => deniesWholly(rule, name));
    toolbox.builtIn.push(toolSearchTool(toolbox, isDenied), useTool);
  }
}

function deniesWholly(text: string, name: string): boolean {
  const rule = parseRule(text);
  return "tool" in rule && rule.pattern === undefined && matchesWildcard(rule.tool, name.toLowerCase());
}
