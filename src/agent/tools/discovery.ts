import { type Tool, traitsOf } from "../../core/tool.ts";
import { matchesWildcard } from "../../core/wildcard.ts";
import { type Rule, parseRule } from "../../safety/rules.ts";
import type { Feature, LateTools } from "../feature.ts";
import type { Host } from "../host.ts";
import { moreTool } from "./more.ts";
import { toolSearchTool } from "./tool-search.ts";
import type { Toolbox } from "./toolbox.ts";
import { useTool } from "./use-tool.ts";

/** Puts the features' tools in the box, with the two that reach the undeclared ones. */
export function fillToolbox(
  { settings }: Host,
  toolbox: Toolbox,
  features: Feature[],
  late: LateTools | undefined,
): void {
  if (!settings["tools.enabled"]) {
    return;
  }
  toolbox.builtIn.push(...features.flatMap((feature) => feature.tools ?? []), moreTool);
  toolbox.sources.push(...(late ? [late] : []));
  if (!settings["tools.applyPatch"]) {
    toolbox.withheld.set(
      "apply_patch",
      settings["tools.applyPatch"] === false ? "by the user" : "by default",
    );
  }
  // Even when everything is declared, a server may bring a tool after the prefix is frozen.
  if (settings["tools.toolSearch"] || toolbox.sources.length > 0) {
    toolbox.builtIn.push(
      toolSearchTool(toolbox, (name) => isDenied(settings, name)),
      useTool,
    );
  }
}

/** Whether an undeclared tool can work in this project and run. Undefined for one that depends on neither. */
export function toolWorks({ settings, person }: Host, { spec, works }: Tool): boolean | undefined {
  if (isDenied(settings, spec.name)) {
    return false;
  }
  return traitsOf(spec.name).subject === "host"
    ? person.present || needsNoConsent(settings, spec.name)
    : works?.();
}

function isDenied(settings: Host["settings"], name: string): boolean {
  return rulesFor(settings["permissions.deny"], name).some(({ pattern }) => pattern === undefined);
}

function needsNoConsent(settings: Host["settings"], name: string): boolean {
  const isWaived =
    settings["safety.approve"] === "yolo" || rulesFor(settings["permissions.allow"], name).length > 0;
  return isWaived || settings["web.consent"];
}

function rulesFor(texts: string[], name: string): Rule[] {
  return texts
    .map((text) => parseRule(text))
    .flatMap((rule) => ("tool" in rule && matchesWildcard(rule.tool, name.toLowerCase()) ? [rule] : []));
}
