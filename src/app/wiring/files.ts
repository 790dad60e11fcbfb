import type { Feature } from "../../core/feature.ts";
import type { ToolContext } from "../../core/tool.ts";
import { Copies } from "../../features/changes/copies.ts";
import { diffCommand } from "../../features/changes/diff.ts";
import { ConversationJournal } from "../../features/changes/journal.ts";
import { listChangedFiles } from "../../features/changes/listing.ts";
import { offerRestoration } from "../../features/changes/rollback.ts";
import { undoCommand } from "../../features/changes/undo.ts";
import { applyPatchTool } from "../../tools/files/apply-patch.ts";
import { deleteTool } from "../../tools/files/delete.ts";
import { editTool } from "../../tools/files/edit.ts";
import { readTool } from "../../tools/files/read.ts";
import { writeTool } from "../../tools/files/write.ts";
import { globTool } from "../../tools/search/glob.ts";
import { listTool } from "../../tools/search/list.ts";
import { searchTool } from "../../tools/search/search.ts";
import type { Host } from "../host.ts";
import { documentsFor } from "./documents.ts";

export function wireFiles(host: Host): Feature[] {
  const { home, person, emit } = host;
  const copies = new Copies(home, host.commandLine.has("no-session"), host.settings["undo.maxGb"] * 1e9);
  const workspace = {
    get cwd() {
      return host.folder();
    },
    copies,
    conversation: () => host.conversation(),
  };
  const journal = new ConversationJournal(workspace);
  const journalOf = ({ turn }: ToolContext) => journal.of(turn.conversation);
  host.rollbackListeners.push((abandoned) => offerRestoration(workspace, abandoned, { person, emit }));
  const feature: Feature = {
    tools: [
      readTool({ journalOf, documents: documentsFor(host), home }),
      writeTool(journalOf),
      editTool(journalOf),
      searchTool(home),
      listTool(home),
      globTool(home),
      deleteTool(journalOf),
      applyPatchTool(journalOf),
    ],
    commands: [undoCommand(workspace), diffCommand(workspace)],
    // Each prompt or command is undone as a whole, with whatever its subagents changed.
    observe: ({ type }) => (type === "end" ? journal.beginTurn() : undefined),
    survivesCompaction: listChangedFiles,
    close: async () => copies.close(),
  };
  return [feature];
}
