import { z } from "zod";
import {
  type Kind,
  decimal,
  flag,
  integer,
  liveOptional,
  liveSetting,
  onlyLower,
  onlyOff,
  textList,
} from "../../config/setting.ts";

const webAddress: Kind<string> = {
  schema: z
    .string()
    .trim()
    .refine((value) => /^https?:\/\//i.test(value) && URL.canParse(value)),
  expected: "an address that starts with http:// or https://",
};

export const webSettings = {
  "web.consent": liveSetting(flag, false, "Let the model use the web without asking.", onlyOff),
  "web.allowHosts": liveSetting(
    textList,
    [],
    "Private hosts that the model may visit, such as `localhost:3000`.",
    "never",
  ),
  "web.timeoutSec": liveSetting(
    decimal(0.1, 3600),
    15,
    "How long a page or a search may take, from connecting to converting.",
    onlyLower,
  ),
  "web.maxBytes": liveSetting(
    integer(1000, 500_000_000),
    20_000_000,
    "The largest page, once decompressed.",
    onlyLower,
  ),
  "web.searxngUrl": liveOptional(webAddress, "Search with this SearXNG server.", "never"),
  "web.braveUrl": liveSetting(
    webAddress,
    "https://api.search.brave.com/res/v1/web/search",
    "Where searches go when `BRAVE_API_KEY` is set.",
    "never",
  ),
  "web.duckduckgoUrl": liveSetting(
    webAddress,
    "https://html.duckduckgo.com/html/",
    "Where searches go by default.",
    "never",
  ),
};
