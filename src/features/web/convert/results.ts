import { z } from "zod";
import { Failure } from "../../../core/failure.ts";
import { parseJsonObject } from "../../../core/json.ts";
import type { SearchService } from "../search.ts";
import { lineOf, parseDocument } from "./dom.ts";

const MOST_RESULTS = 10;
const LONGEST_SNIPPET = 300;

interface SearchResult {
  title: string;
  url: string;
  snippet: string;
}

const field = z.string().catch("");
const searxngAnswer = z.object({
  results: z.array(z.object({ title: field, url: field, content: field })),
  unresponsive_engines: z.array(z.array(field)).catch([]),
});
const braveAnswer = z.union([
  z.object({
    web: z.object({ results: z.array(z.object({ title: field, url: field, description: field })) }),
  }),
  // Brave leaves `web` out when nothing matches.
  z.object({ type: z.literal("search"), web: z.null().optional() }),
]);

/** An empty list means that the service said that nothing matches. Any other answer without results is an error. */
export function parseResults(service: SearchService["name"], text: string): SearchResult[] {
  const results = { DuckDuckGo: fromDuckDuckGo, SearXNG: fromSearxng, Brave: fromBrave }[service](text);
  if (results === undefined) {
    throw new Failure(
      `${service} sent a block page or something else that is not a list of results. Do not retry now; tell the user, who can choose another service with web.searxngUrl or BRAVE_API_KEY.`,
    );
  }
  return results.filter(({ url }) => /^https?:\/\/\S+$/i.test(url));
}

export function formatResults(results: SearchResult[]): string {
  const short = (text: string) => text.replaceAll(/\s+/g, " ").trim().slice(0, LONGEST_SNIPPET);
  return results
    .filter(({ url }, index) => results.findIndex((other) => other.url === url) === index)
    .slice(0, MOST_RESULTS)
    .map(({ title, url, snippet }, index) =>
      `${index + 1}. ${short(title)}\n${url}\n${short(snippet)}`.trim(),
    )
    .join("\n\n");
}

function fromDuckDuckGo(html: string): SearchResult[] | undefined {
  const page = parseDocument(html);
  const results = page.querySelectorAll(".result:not(.result--ad)").flatMap((result) => {
    const link = result.querySelector("a.result__a");
    const url = destination(link?.getAttribute("href") ?? "");
    return url
      ? [{ title: lineOf(link), url, snippet: lineOf(result.querySelector(".result__snippet")) }]
      : [];
  });
  return results.length > 0 || page.querySelector(".no-results, .result--no-result") ? results : undefined;
}

/** A link may lead through DuckDuckGo's own redirect, which holds the real one. */
function destination(link: string): string {
  const wrapped = /^(?:(?:https?:)?\/\/duckduckgo\.com)?\/l\/\?(.*)/.exec(link)?.[1];
  return URL.parse(new URLSearchParams(wrapped).get("uddg") ?? link)?.href ?? "";
}

function fromSearxng(json: string): SearchResult[] | undefined {
  const { data } = searxngAnswer.safeParse(parseJsonObject(json));
  if (data?.results.length === 0 && data.unresponsive_engines.length > 0) {
    const causes = data.unresponsive_engines.map((engine) => engine.join(": ")).join(", ");
    throw new Failure(`SearXNG has no results, and some of its engines failed (${causes.slice(0, 300)}).`);
  }
  return data?.results.map(({ title, url, content }) => ({ title, url, snippet: content }));
}

function fromBrave(json: string): SearchResult[] | undefined {
  const { data } = braveAnswer.safeParse(parseJsonObject(json));
  const plain = (html: string) => lineOf(parseDocument(html).querySelector("body"));
  const results = data && (data.web?.results ?? []);
  return results?.map(({ title, url, description }) => ({ title, url, snippet: plain(description) }));
}
