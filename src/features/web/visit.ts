import type { Host } from "../../agent/host.ts";
import { Failure } from "../../core/failure.ts";
import type { Continuation, Position } from "../../core/page.ts";
import { BYTES_PER_TOKEN, estimateTokens, headWithin, plural } from "../../core/text.ts";
import type { ToolContext } from "../../core/tool.ts";
import { toLineEnd } from "../../core/truncate.ts";
import { converterFor, isPdf } from "../documents/feature.ts";
import { convert } from "./convert/convert.ts";
import { type Download, download, untrustedHeading, withDeadline } from "./download.ts";

/** Enough of an error page to show an API's reason. */
const ERROR_CHARACTERS = 500;
/** Room for the line that says how to go on. */
const FOOTER_TOKENS = 32;
/** So that a page moves on even in a tiny window. */
const FEWEST_TOKENS = 16;

/** The first result's worth of a page. The rest waits in the pager. */
export function visit(host: Host, url: URL, mostCharacters: number, context: ToolContext): Promise<string> {
  const { settings } = host;
  const limits = { allowHosts: settings["web.allowHosts"], mostBytes: settings["web.maxBytes"] };
  return withDeadline(url.host, settings["web.timeoutSec"], context.signal, async (deadline) => {
    const { signal } = deadline;
    const page = await download({ url }, limits, deadline, context);
    const heading = untrustedHeading(page.url.href);
    const toText = () =>
      convert({ bytes: page.bytes, contentType: page.contentType, url: page.url.href }, deadline);
    if (page.status >= 300) {
      const reason = (await toText().catch(() => "")).trim().slice(0, ERROR_CHARACTERS);
      const advice = `${page.url.host} answered HTTP ${page.status}. Check the URL, or try another source.`;
      throw new Failure(reason === "" ? advice : `${advice}\n${heading}${reason}`);
    }
    if (/^application\/pdf\b/i.test(page.contentType) || isPdf(page.bytes)) {
      return pagesOfPdf(host, page, { line: 1 }, mostCharacters)(undefined, { ...context, signal });
    }
    const text = await toText();
    if (text.trim() === "") {
      return `${page.url.host} sent a page with no text. It may need JavaScript, which is not run.`;
    }
    return pagesOfText(heading, text, mostCharacters)(undefined, context);
  });
}

/** Pages are converted as they are asked for, so each `more` has a deadline of its own. */
function pagesOfPdf(host: Host, pdf: Download, from: Position, mostCharacters: number): Continuation<string> {
  return (mostLines, { signal: interrupt, turn, resultTokens }) =>
    withDeadline(pdf.url.host, host.settings["web.timeoutSec"], interrupt, async ({ signal }) => {
      const heading = untrustedHeading(pdf.url.href);
      const tokens = Math.min(
        resultTokens - estimateTokens(heading),
        Math.ceil(mostCharacters / BYTES_PER_TOKEN),
      );
      const source = { bytes: pdf.bytes, name: pdf.url.href, isDownload: true };
      const converter = await converterFor(host);
      const { text, next } = await converter.readPdf(
        source,
        { from, mostLines, tokens },
        { signal, emit: turn.emit },
      );
      turn.pager.hold(next && pagesOfPdf(host, pdf, next, mostCharacters));
      return heading + text;
    });
}

/** Shows `text` from its start, one result at a time, each under `heading`. */
export function pagesOfText(heading: string, text: string, mostCharacters: number): Continuation<string> {
  return async (lines, { resultTokens, turn }) => {
    const room = Math.max(FEWEST_TOKENS, resultTokens - estimateTokens(heading) - FOOTER_TOKENS);
    const page = openingOf(text, room, mostCharacters, lines);
    const rest = text.slice(page.length);
    turn.pager.hold(rest === "" ? undefined : pagesOfText(heading, rest, mostCharacters));
    const footer = `\n[${plural(rest.length, "more character")}. Call more to read them]`;
    return heading + page + (rest === "" ? "" : footer);
  };
}

function openingOf(text: string, tokens: number, mostCharacters: number, lines: number | undefined): string {
  const fitting = Array.from(headWithin(text, tokens)).slice(0, mostCharacters).join("");
  return (fitting.length < text.length ? toLineEnd(fitting) : fitting).split(/(?<=\n)/, lines).join("");
}
