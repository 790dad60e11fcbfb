import type { Feature } from "../../agent/feature.ts";
import type { Host } from "../../agent/host.ts";
import { Failure } from "../../core/failure.ts";
import type { SlashCommand } from "../../core/turn.ts";
import { codeGraphTool } from "./graph/tool.ts";
import { ProjectIndex } from "./index/project-index.ts";
import { retrievalFeature } from "./index/retrieval.ts";
import { searchProjectTool } from "./index/tool.ts";

export function codeSearchFeature(host: Host): Feature[] {
  const index = new ProjectIndex(host, (path) => host.mayRead(path));
  const offersTool = host.settings["index.enabled"] && host.settings["tools.searchProject"];
  return [
    {
      tools: [...(offersTool ? [searchProjectTool(host, index)] : []), codeGraphTool(host.home)],
      commands: [indexCommand(host, index)],
      close: () => index.close(),
    },
    retrievalFeature(host, index),
  ];
}

function indexCommand(host: Host, index: ProjectIndex): SlashCommand {
  return {
    name: "index",
    usage: "[build|status|query TEXT]",
    summary: "Build, inspect or search the project index",
    async run(argument, signal) {
      const { runIndex } = await import("./index/command.ts");
      const { ok, text } = await runIndex(index, host.folder(), argument, signal);
      if (!ok) {
        throw new Failure(text);
      }
      return text;
    },
  };
}
