import type { Feature } from "../../agent/feature.ts";
import type { Host } from "../../agent/host.ts";
import { saveSetting } from "../../config/store.ts";
import type { Tool } from "../../core/tool.ts";
import { inMainCheckout } from "../../core/worktree.ts";
import { codeGraphTool } from "./graph/tool.ts";
import { indexCommand } from "./index/command.ts";
import { isBuilt } from "./index/location.ts";
import { type WiredIndex, accessIndex } from "./index/open.ts";
import { retrievalFeature } from "./index/retrieval.ts";
import { searchProjectTool } from "./index/tool.ts";

export function wireProjectIndex(host: Host): Feature[] {
  const { settings } = host;
  const access = accessIndex(
    host,
    (path) => host.mayRead(path),
    () => host.folder(),
  );
  const offersTool = settings["index.enabled"] && settings["tools.searchProject"];
  return [
    {
      tools: [...(offersTool ? [wireTool(host, access)] : []), codeGraphTool(host.home)],
      commands: [indexCommand(access)],
      close: access.close,
    },
    retrievalFeature({
      ...access,
      conversation: () => host.conversation(),
      byDefault: () => settings["index.retrieval"],
      saveDefault: (on) => saveSetting(host, "index.retrieval", on),
      tokens: () => settings["index.retrievalTokens"],
    }),
  ];
}

/** It is declared only where it can answer. */
function wireTool(host: Host, access: WiredIndex): Tool {
  const room = () => ({
    tokens: host.settings["tools.searchProjectTokens"],
    bytes: host.settings["tools.searchProjectBytes"],
  });
  return {
    ...searchProjectTool(access, room),
    get core() {
      const root = access.rootOf(host.folder());
      return isBuilt(host.home, root) || isBuilt(host.home, inMainCheckout(root));
    },
  };
}
