import { MAIN_LANE } from "../../core/engine.ts";
import type { Feature } from "../../core/feature.ts";
import { Copies } from "../../features/changes/copies.ts";
import { ConversationJournal } from "../../features/changes/journal.ts";
import { deleteTool } from "../../tools/files/delete.ts";
import { editTool } from "../../tools/files/edit.ts";
import { readTool } from "../../tools/files/read.ts";
import { writeTool } from "../../tools/files/write.ts";
import { globTool } from "../../tools/search/glob.ts";
import { listTool } from "../../tools/search/list.ts";
import { searchTool } from "../../tools/search/search.ts";
import type { Host } from "../host.ts";

export function wireFiles(host: Host): Feature[] {
  const { home, cwd, pager } = host;
  const copies = new Copies(home, host.commandLine.has("no-session"));
  const journal = new ConversationJournal({ cwd, copies, conversation: () => host.conversation() });
  const tools = [
    readTool({ journal, pager, home }),
    writeTool(journal),
    editTool(journal),
    searchTool(home),
    listTool(home),
    globTool(home),
    deleteTool(journal),
  ];
  return [{ tools, beforeTurn: async ({ lane }) => (lane === MAIN_LANE ? journal.beginTurn() : undefined) }];
}
