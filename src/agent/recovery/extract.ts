import { Cursor, type Markup, type WrittenCall, readMarkup } from "./dialects.ts";
import { findOpener } from "./openers.ts";

/** The real name of the registered tool that `written` means. */
export type NameOf = (written: string) => string | undefined;

interface Extracted {
  calls: WrittenCall[];
  /** The text without the markup that was understood. */
  text: string;
  thinking: string;
}

interface Span extends Markup {
  start: number;
  end: number;
}

const END_OF_THINKING = "</think>";

/** Takes the calls out of a reply's text. */
export function extractCalls(text: string, nameOf: NameOf): Extracted {
  const all = findSpans(text, nameOf);
  const trailing = new Set(trailingSpans(text, all));
  // Raw output can still hold its thinking, and a call that the model reasoned past is only a quotation.
  const thinkingEnd = all.findLastIndex((span, index) => isStillThinking(text, span, all[index + 1]));
  const spans = all.filter((span, index) => trailing.has(span) || (!span.bare && index > thinkingEnd));
  const prose = [...spans, undefined].map((span, index) => text.slice(spans[index - 1]?.end, span?.start));
  const isHarmony = spans.length > 0 && text.includes("<|message|>");
  return {
    calls: spans.flatMap((span) => span.calls),
    text: isHarmony ? prose.join("").replaceAll(/<\|(?:end|return)\|>/g, "") : prose.join(""),
    thinking: spans.map((span) => span.thinking ?? "").join(""),
  };
}

/** Whether `text` has no call that could run, whatever follows it. Bare JSON that prose follows is none. */
export function isProse(text: string, nameOf: NameOf): boolean {
  const spans = findSpans(text, nameOf);
  return spans.every((span) => span.bare) && trailingSpans(text, spans).length === 0;
}

/** The calls that `thinking` ends with. */
export function trailingCalls(thinking: string, nameOf: NameOf): WrittenCall[] {
  return trailingSpans(thinking, findSpans(thinking, nameOf)).flatMap((span) => span.calls);
}

function findSpans(text: string, nameOf: NameOf): Span[] {
  const spans: Span[] = [];
  for (let start = findOpener(text, 0); start !== undefined;) {
    const cursor = new Cursor(text, start);
    const markup = readMarkup(cursor);
    const calls = markup?.calls.map((call) => ({ ...call, name: nameOf(call.name) ?? "" }));
    if (markup !== undefined && calls?.every((call) => call.name !== "")) {
      spans.push({ ...markup, calls, start, end: cursor.position });
    }
    start = findOpener(text, Math.max(cursor.position, start + 1));
  }
  return spans;
}

function trailingSpans(text: string, spans: Span[]): Span[] {
  const lastBeforeProse = spans.findLastIndex((span, index) => {
    const after = text.slice(span.end, spans[index + 1]?.start);
    return after.replace(END_OF_THINKING, "").trim() !== "";
  });
  return spans.slice(lastBeforeProse + 1);
}

function isStillThinking(text: string, span: Span, next: Span | undefined): boolean {
  return text.slice(span.end, next?.start).includes(END_OF_THINKING);
}
