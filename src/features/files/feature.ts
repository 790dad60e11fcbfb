import type { Feature } from "../../agent/feature.ts";
import type { Host } from "../../agent/host.ts";
import type { ToolContext } from "../../core/tool.ts";
import { documentsFor } from "../documents/feature.ts";
import { Copies } from "../undo/copies.ts";
import { diffCommand, listChangedFiles } from "../undo/feature.ts";
import { ConversationJournal } from "../undo/journal.ts";
import { offerRestoration, undoCommand } from "../undo/restore.ts";
import { applyPatchTool } from "./apply-patch.ts";
import { deleteTool } from "./delete.ts";
import { editTool } from "./edit.ts";
import { readTool } from "./read.ts";
import { globTool } from "./search/glob.ts";
import { listTool } from "./search/list.ts";
import { searchTool } from "./search/search.ts";
import { writeTool } from "./write.ts";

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
    stage: "undo",
    afterRollback: (abandoned) => offerRestoration(workspace, abandoned, { person, emit }),
    survivesCompaction: listChangedFiles,
    close: async () => copies.close(),
  };
  return [feature];
}
