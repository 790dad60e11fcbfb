import { z } from "zod";
import type { Feature } from "../../agent/feature.ts";
import type { Host } from "../../agent/host.ts";
import type { Configured } from "../../config/configured.ts";
import { Failure } from "../../core/failure.ts";
import { type Tool, declareTool, defineTool } from "../../core/tool.ts";
import type { SearchService } from "./search.ts";
import { parseWebUrl } from "./url.ts";

const WEB_SEARCH = declareTool("web_search", {
  kind: "fetch",
  subject: "host",
  aliases: "search_web google_search google_web_search",
  ruleAliases: "websearch",
});

const VISIT_PAGE = declareTool("visit_page", {
  kind: "fetch",
  subject: "host",
  aliases: "web_fetch fetch fetch_url read_url",
  ruleAliases: "web_fetch webfetch",
});

/** A local model reads every character before it answers, and the start of a page is often enough. */
const USUAL_LENGTH = 8000;

export function webFeature(host: Host): Feature {
  return { tools: [webSearchTool(host), visitPageTool(host)] };
}

function webSearchTool(host: Host): Tool {
  return defineTool({
    name: WEB_SEARCH,
    description: "Search the web. Gives titles, URLs and snippets.",
    args: z.object({ query: z.string().trim().min(1).max(400) }),
    example: { query: "sqlite fts5 prefix query" },
    effects: () => [{ kind: "network", host: new URL(searchService(host).url).hostname }],
    async run({ query }, context) {
      const { search } = await import("./search.ts");
      return { text: await search(host, searchService(host), query, context) };
    },
  });
}

function visitPageTool(host: Host): Tool {
  return defineTool({
    name: VISIT_PAGE,
    description: "Fetch a web page, JSON or PDF by URL, as Markdown.",
    args: z.object({
      url: z.string(),
      max_length: z.int().min(1).optional().describe("Most characters to show at a time"),
    }),
    example: { url: "https://example.com/docs" },
    effects({ url }) {
      const parsed = parseWebUrl(url);
      return parsed instanceof Failure ? [] : [{ kind: "network", host: parsed.hostname }];
    },
    async run({ url, max_length = USUAL_LENGTH }, context) {
      const parsed = parseWebUrl(url);
      if (parsed instanceof Failure) {
        throw parsed;
      }
      const { visit } = await import("./visit.ts");
      return { text: await visit(host, parsed, max_length, context) };
    },
  });
}

function searchService({ settings }: Configured): SearchService {
  const searxng = settings["web.searxngUrl"];
  if (searxng !== undefined) {
    return { name: "SearXNG", url: searxng };
  }
  const key = process.env["BRAVE_API_KEY"]?.trim();
  return key
    ? { name: "Brave", url: settings["web.braveUrl"], key }
    : { name: "DuckDuckGo", url: settings["web.duckduckgoUrl"] };
}
