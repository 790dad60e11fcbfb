import { existsSync, realpathSync } from "node:fs";
import { relative } from "node:path";
import { z } from "zod";
import type { Host } from "../../../agent/host.ts";
import { Failure } from "../../../core/failure.ts";
import { type Tool, declareTool, defineTool } from "../../../core/tool.ts";
import { isWithin } from "../../../core/within.ts";
import { inMainCheckout } from "../../../core/worktree.ts";
import { realPath } from "../../../platform/paths.ts";
import { type ProjectIndex, isBuilt, treeAt } from "./project-index.ts";

const SEARCH_PROJECT = declareTool("search_project", {
  kind: "search",
  subject: "path",
  aliases: "semantic_search codebase_search",
});

const INSTEAD = "Use search for now, and tell the user.";

export function searchProjectTool(host: Host, index: ProjectIndex): Tool {
  const { home, settings } = host;
  const tool = defineTool({
    name: SEARCH_PROJECT,
    description: "Find the code that answers a question, by meaning and keywords.",
    args: z.object({ query: z.string().trim().min(1), path: z.string().optional() }),
    example: { query: "where is the retry policy?" },
    // It is declared wherever there is an index.
    works: () => false,
    // `path` only narrows what the index holds, and each result is checked on its own.
    effects: () => [{ kind: "read", path: "." }],
    async run({ query, path }, { cwd, turn, signal, mayRead, resultTokens }) {
      const root = treeAt(cwd);
      const question = { text: query, scope: findScope(root, cwd, path), mayRead };
      const answer = await index.search(root, question, { signal, emit: turn.emit });
      const notes = [
        ...answer.notes,
        ...(answer.ranking === undefined ? [INSTEAD] : []),
        ...(cwd !== root && answer.hits.length > 0 ? [`Paths are relative to ${root}.`] : []),
      ];
      const { describeAnswer } = await import("./report.ts");
      const text = describeAnswer({ ...answer, notes }, query, {
        tokens: Math.min(settings["tools.searchProjectTokens"], resultTokens),
        bytes: settings["tools.searchProjectBytes"],
      });
      if (answer.status === "error") {
        throw new Failure(text);
      }
      return { text };
    },
  });
  return {
    ...tool,
    get core() {
      const root = treeAt(host.folder());
      return isBuilt(home, root) || isBuilt(home, inMainCheckout(root));
    },
  };
}

/** A path is tried from the project first, since that is how results give them. */
function findScope(root: string, cwd: string, given: string | undefined): string | undefined {
  if (!given) {
    return undefined;
  }
  const inside = [realPath(root, given), realPath(cwd, given)].filter((path) => isWithin(root, path));
  const path = inside.find((candidate) => existsSync(candidate));
  if (path === undefined) {
    const fault = inside.length > 0 ? "does not exist" : "is outside the project";
    throw new Failure(
      `status: error\n${given.slice(0, 200)} ${fault}. Leave path out to search the whole project.`,
    );
  }
  // The name as the disk spells it: a Mac finds `SRC` too.
  return relative(root, realpathSync.native(path)) || undefined;
}
