import { z } from "zod";
import { Failure } from "../../core/failure.ts";
import { declareTool, defineTool } from "../../core/tool.ts";
import type { Web } from "./parts.ts";
import { parseWebUrl } from "./url.ts";

const VISIT_PAGE = declareTool("visit_page", {
  kind: "fetch",
  subject: "host",
  aliases: "web_fetch fetch fetch_url read_url",
  ruleAliases: "web_fetch webfetch",
});

/** A local model reads every character before it answers, and the start of a page is often enough. */
const USUAL_LENGTH = 8000;

export function visitPageTool(web: Web) {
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
      return { text: await visit(web, parsed, max_length, context) };
    },
  });
}
