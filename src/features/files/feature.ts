import type { Feature } from "../../agent/feature.ts";
import type { Host } from "../../agent/host.ts";
import type { Undo } from "../undo/feature.ts";
import { applyPatchTool } from "./apply-patch.ts";
import { editTool } from "./edit.ts";
import { readTool } from "./read.ts";
import { globTool, listTool } from "./search/list.ts";
import { searchTool } from "./search/search.ts";
import { withStoredSpelling } from "./spelling.ts";
import { deleteTool, writeTool } from "./write.ts";

export function filesFeature(host: Host, undo: Undo): Feature {
  return {
    stage: "path spelling",
    aroundCall: withStoredSpelling,
    tools: [
      readTool(host),
      writeTool(undo),
      editTool(undo),
      searchTool(host.home),
      listTool(host.home),
      globTool(host.home),
      deleteTool(undo),
      applyPatchTool(undo),
    ],
  };
}
