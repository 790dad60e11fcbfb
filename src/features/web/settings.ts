import { z } from "zod";
import { type Kind, decimal, flag, integer, optional, setting, textList } from "../../config/setting.ts";

const webAddress: Kind<string> = {
  schema: z
    .string()
    .trim()
    .refine((value) => /^https?:\/\//i.test(value) && URL.canParse(value)),
  expected: "an address that starts with http:// or https://",
};

export const webSettings = {
  "web.consent": setting(flag, false, "Let the model use the web without asking.", {
    tighten: (user, project) => user && project,
  }),
  "web.allowHosts": setting(
    textList,
    [],
    "Private hosts that the model may visit, such as `localhost:3000`.",
    "never",
  ),
  "web.timeoutSec": setting(
    decimal(0.1, 3600),
    15,
    "How long a page or a search may take, from connecting to converting.",
    { tighten: Math.min },
  ),
  "web.maxBytes": setting(integer(1000, 500_000_000), 20_000_000, "The largest page, once decompressed.", {
    tighten: Math.min,
  }),
  "web.searxngUrl": optional(webAddress, "Search with this SearXNG server.", "never"),
  "web.braveUrl": setting(
    webAddress,
    "https://api.search.brave.com/res/v1/web/search",
    "Where searches go when `BRAVE_API_KEY` is set.",
    "never",
  ),
  "web.duckduckgoUrl": setting(
    webAddress,
    "https://html.duckduckgo.com/html/",
    "Where searches go by default.",
    "never",
  ),
};
