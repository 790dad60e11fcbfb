import { UsageError } from "../../core/failure.ts";
import type { SlashCommand } from "../../core/turn.ts";
import { type HookFile, describeHook } from "./hook.ts";

export function hooksCommand(files: HookFile[]): SlashCommand {
  return {
    name: "hooks",
    summary: "List the hooks",
    immediate: true,
    async run(argument) {
      if (argument !== "") {
        throw new UsageError("/hooks takes no arguments. Edit hooks.json, then start plank again.");
      }
      return files.map(describeFile).join("\n");
    },
  };
}

function describeFile({ path, hooks, problems, trusted }: HookFile): string {
  const lines = [...hooks.map((hook) => `${describeHook(hook)} [${hook.timeoutSeconds} s]`), ...problems];
  const heading = trusted ? path : `${path} (not trusted, so these do not run)`;
  return [heading, ...(lines.length > 0 ? lines : ["No hooks."])].join("\n  ");
}
