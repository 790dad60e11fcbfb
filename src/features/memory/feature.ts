import { z } from "zod";
import type { Feature } from "../../agent/feature.ts";
import type { Host } from "../../agent/host.ts";
import { projectFolder } from "../../config/layers.ts";
import { Failure } from "../../core/failure.ts";
import { estimateTokens, plural } from "../../core/text.ts";
import { type StagedCall, type Tool, declareTool, defineTool } from "../../core/tool.ts";
import { inMainCheckout } from "../../core/worktree.ts";
import { diffOf } from "../../platform/files/diff.ts";
import { memoryCommands } from "./commands.ts";
import {
  type Entry,
  TYPES,
  countEntries,
  idOf,
  inPrompt,
  linesInContext,
  newFact,
  usualScope,
  windowOf,
} from "./entries.ts";
import { type MemoryFile, memoryFiles } from "./files.ts";
import { ExtractionPass } from "./pass/pass.ts";
import { SpanQueue } from "./pass/span.ts";
import { type Edit, MemoryStore } from "./store.ts";

const HEADING = "Memory from earlier sessions (id, date, type, fact):";
const REMEMBER = declareTool("remember", { subject: "path", aliases: "memory save_memory" });
const FORGET = declareTool("forget", { subject: "path" });
const DELAY = "It takes effect in the next session; the memory shown in this one stays as it is.";

export function memoryFeature(host: Host): Feature[] {
  const { home, settings } = host;
  // Facts saved in a worktree would go when it is removed.
  const projectRoot = inMainCheckout(host.projectRoot);
  const store = new MemoryStore(home, memoryFiles(home, projectRoot, projectFolder(home, projectRoot)));
  return [
    {
      tools: settings["tools.remember"] ? [rememberTool(store), forgetTool(store)] : [],
      commands: memoryCommands(host, store),
      projectText: () => promptText(host, store),
    },
    new ExtractionPass(host, store, new SpanQueue(home, projectRoot)),
  ];
}

function promptText(host: Host, store: MemoryStore): string {
  const loaded = store.load();
  for (const problem of loaded.problems) {
    host.warn(`Memory was not loaded: ${problem}`);
  }
  const shown = inPrompt(host, loaded);
  const lines = linesInContext(shown);
  const omitted = loaded.entries.length - shown.length;
  if (omitted > 0) {
    host.warn(
      `Memory is over its budget, so the model is not shown ${omitted} of ${countEntries(loaded.entries.length)}. /memory list marks them.`,
    );
    lines.push(`[Left out for lack of room: ${countEntries(omitted)}]`);
  }
  const text = lines.length > 0 ? [HEADING, ...lines].join("\n") : "";
  const tokens = estimateTokens(text);
  if (tokens > (windowOf(host) ?? Infinity) / 4) {
    host.warn(
      `Pinned entries make memory about ${plural(tokens, "token")}, over a quarter of the window. Trim them with /memory.`,
    );
  }
  return text;
}

function rememberTool(store: MemoryStore): Tool {
  const args = z.object({
    text: z.string(),
    type: z.enum(TYPES).default("project"),
    scope: z
      .preprocess((scope) => (scope === "global" ? "user" : scope), z.enum(["user", "project"]))
      .optional()
      .describe("user: for every project"),
  });
  const fileFor = ({ type, scope }: z.output<typeof args>) => store.file(scope ?? usualScope(type));
  return defineTool({
    name: REMEMBER,
    description: "Save a lasting fact to memory for later sessions. Only what the repository does not tell.",
    args,
    example: { text: "Prefers small commits.", type: "feedback" },
    effects: (call) => [{ kind: "memory", path: fileFor(call).path }],
    async stage(call, { cwd }) {
      const file = fileFor(call);
      const fact = { ...newFact(call.text, call.type), pinned: false };
      const id = idOf(file.scope, fact.text);
      const replies = {
        done: `Saved to ${file.scope} memory as ${id}. ${DELAY}`,
        same: `Memory holds this already, as ${id}.`,
      };
      return stageEdit(store, file, { fact }, cwd, replies);
    },
  });
}

function forgetTool(store: MemoryStore): Tool {
  const find = (id: string): Entry | undefined =>
    store.load().entries.find((entry) => entry.id === id.toLowerCase().replaceAll(/\W/g, ""));
  return defineTool({
    name: FORGET,
    description: "Delete a memory entry by the id shown beside it.",
    args: z.object({ id: z.string() }),
    example: { id: "1a2b3c4d" },
    effects({ id }) {
      const entry = find(id);
      return (entry ? [store.file(entry.scope)] : store.files).map(({ path }) => ({ kind: "memory", path }));
    },
    async stage({ id }, { cwd }) {
      const entry = find(id);
      if (entry === undefined) {
        throw new Failure(
          `memory has no entry ${JSON.stringify(id)}. Use the 8 characters in front of an entry.`,
        );
      }
      if (entry.pinned) {
        throw new Failure(`${entry.id} is pinned, so only the user can remove it, with /forget.`);
      }
      const replies = { done: `Forgot ${entry.id}. ${DELAY}`, same: `${entry.id} is gone already.` };
      return stageEdit(store, store.file(entry.scope), { id: entry.id }, cwd, replies);
    },
  });
}

async function stageEdit(
  store: MemoryStore,
  file: MemoryFile,
  edit: Edit,
  cwd: string,
  replies: { done: string; same: string },
): Promise<StagedCall> {
  const { write } = await store.plan(file, [edit]);
  const preview = { kind: "diff" as const, files: [await diffOf(write, cwd)] };
  return {
    preview,
    async run() {
      const changes = await store.edit(file, "tool", [edit]);
      return changes.length > 0 ? { text: replies.done, display: preview } : { text: replies.same };
    },
  };
}
