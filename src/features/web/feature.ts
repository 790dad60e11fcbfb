import type { Feature } from "../../agent/feature.ts";
import type { Host } from "../../agent/host.ts";
import type { Configured } from "../../config/configured.ts";
import { documentsFor } from "../documents/feature.ts";
import type { SearchService, Web } from "./parts.ts";
import { visitPageTool } from "./visit-page.ts";
import { webSearchTool } from "./web-search.ts";

export function wireWeb(host: Host): Feature[] {
  const { settings } = host;
  const web: Web = {
    limits: () => ({
      allowHosts: settings["web.allowHosts"],
      timeoutSeconds: settings["web.timeoutSec"],
      mostBytes: settings["web.maxBytes"],
    }),
    searchService: () => searchService(host),
    documents: () => documentsFor(host),
  };
  return [{ tools: [webSearchTool(web), visitPageTool(web)] }];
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
