import type { Documents } from "../documents/converter.ts";

export interface WebLimits {
  allowHosts: string[];
  timeoutSeconds: number;
  mostBytes: number;
}

export interface SearchService {
  name: "DuckDuckGo" | "SearXNG" | "Brave";
  url: string;
  key?: string;
}

/** What the web tools need. Each is asked for at every call, so that `/config` applies at once. */
export interface Web {
  limits(): WebLimits;
  searchService(): SearchService;
  documents(): Documents;
}
