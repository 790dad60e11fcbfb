import { existsSync, mkdirSync } from "node:fs";
import type { Boundary } from "../../core/boundary.ts";
import { UsageError } from "../../core/failure.ts";
import type { SlashCommand } from "../../core/turn.ts";
import { realPath } from "../../platform/paths.ts";

export function sandboxCommand(
  folder: () => string,
  boundary: () => Boundary,
  describeRules: () => string,
): SlashCommand {
  const run = async (argument: string) => {
    if (argument === "") {
      return describeRules();
    }
    const given = /^allow\s+(["']?)(.+)\1$/s.exec(argument)?.[2];
    if (given === undefined) {
      throw new UsageError("Use /sandbox, or /sandbox allow PATH.");
    }
    const path = realPath(folder(), given);
    if (given.endsWith("/")) {
      mkdirSync(path, { recursive: true });
    }
    boundary().grants.push(path);
    const missing = existsSync(path) ? "" : " It does not exist; end the name with / to make it a folder.";
    return `The model may write to ${path} for the rest of this run.${missing}`;
  };
  return {
    name: "sandbox",
    usage: "[allow PATH]",
    summary: "Show the rules in force, or open a folder for this run",
    run,
  };
}
