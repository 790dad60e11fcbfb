import { join } from "node:path";
import { z } from "zod";
import { type Tool, declareTool, defineTool } from "../../../core/tool.ts";
import { grammarOf } from "../../../platform/syntax/grammar.ts";

const CODE_GRAPH_QUERY = declareTool("code_graph_query", { routine: true, kind: "lookup", subject: "path" });

const args = z.object({
  symbol: z
    .string()
    .trim()
    .min(1)
    .max(1000)
    .describe("A name, such as parse or Parser.parse. For outline, a file or class."),
  relation: z.enum(["definition", "references", "callers", "callees", "outline"]).optional(),
  path: z.string().optional().describe("Look only in this file or folder."),
});

export type Query = z.output<typeof args>;

export function codeGraphTool(home: string): Tool {
  return defineTool({
    name: CODE_GRAPH_QUERY,
    description: "Find a symbol's definition, references, callers or callees, or outline a source file.",
    args,
    example: { symbol: "Parser.parse", relation: "callers" },
    effects: (query) => [{ kind: "read", path: outlinedFile(query) ?? (query.path || ".") }],
    async run(query, context) {
      const { answer } = await import("./answer.ts");
      return { text: await answer(home, query, outlinedFile(query), context) };
    },
  });
}

/** Models give the file to outline as either argument. */
function outlinedFile({ symbol, relation, path }: Query): string | undefined {
  const [hasFolder, hasExtension] = [symbol.includes("/"), grammarOf(symbol) !== undefined];
  // `Router.go` may be a method, so it takes both signs to stand for a relation that was left out.
  const isMeant =
    relation === "outline" ? hasFolder || hasExtension : relation === undefined && hasFolder && hasExtension;
  if (!isMeant) {
    return undefined;
  }
  if (path && grammarOf(path)) {
    return path;
  }
  return path && !hasFolder ? join(path, symbol) : symbol;
}
