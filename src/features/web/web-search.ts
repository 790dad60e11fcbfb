import { z } from "zod";
import { declareTool, defineTool } from "../../core/tool.ts";
import type { Web } from "./parts.ts";

const WEB_SEARCH = declareTool("web_search", {
  kind: "fetch",
  subject: "host",
  aliases: "search_web google_search google_web_search",
  ruleAliases: "websearch",
});

export function webSearchTool(web: Web) {
  return defineTool({
    name: WEB_SEARCH,
    description: "Search the web. Gives titles, URLs and snippets.",
    args: z.object({ query: z.string().trim().min(1).max(400) }),
    example: { query: "sqlite fts5 prefix query" },
    effects: () => [{ kind: "network", host: new URL(web.searchService().url).hostname }],
    async run({ query }, context) {
      const { search } = await import("./search.ts");
      return { text: await search(web, query, context) };
    },
  });
}
