/** What a prompt plainly orders. It reads English only, and a prompt that it cannot place is left to the model. */
export type Intent = "change" | "run" | undefined;

const SENTENCE_START = /(?:^|[.!?]\s|[,;:]\s(?=please)|\n)\s*/;
/** What may stand before a sentence's verb. */
const PREAMBLE =
  /(?:(?:please|now|then|also|and|next|ok|okay|just|(?:can|could|would) you|in \S+),?\s+){0,4}/;
/** These are seldom said of an answer. */
const CHANGES =
  /fix|correct|repair|rename|delete|remove|bump|set|replace|change|update|edit|modify|move|increase|decrease|raise|lower|enable|disable|turn|switch|refactor|implement/;
/** These may ask for an answer, as in "create a list", so they count only beside a file. */
const MAKES = /add|append|insert|put|create|save/;
const FILE = /\b(?:file|script|readme)\b|[\w-]\.[a-z]\w{0,5}\b|\s\.[a-z]\w+/;
const HOLDS_BACK =
  /\b(?:do not|don['’]?t|without|never) (?:actually )?\w+ (?:anything|(?:any )?(?:files|changes|edits)|any file|it)\b|\bno (?:changes|edits)\b|\bdry.run\b/;
/** Pasted material, whose sentences are not the user's orders: fenced, quoted, or below a colon or a question. */
const QUOTATION = /(```|~~~)[^]*?(?:\1|$)|(?<=^|\n)>.*|(?<=[:?])[^\S\n]*\n[^]*/g;
const INLINE_QUOTATION = /"[^"\n]*"|`[^`\n]*`|“[^”\n]*”/g;
const LONGEST_ORDER = 1000;

export function intentOf(prompt: string): Intent {
  const text = prompt.slice(0, LONGEST_ORDER).toLowerCase().replaceAll(QUOTATION, "");
  const spoken = text.replaceAll(INLINE_QUOTATION, '""');
  const orders = (verbs: RegExp) =>
    new RegExp(`${SENTENCE_START.source}${PREAMBLE.source}(?:${verbs.source})\\s`).test(spoken);
  if (HOLDS_BACK.test(prompt.toLowerCase())) {
    return undefined;
  }
  if (orders(CHANGES) || (orders(MAKES) && FILE.test(text))) {
    return "change";
  }
  return orders(/run|execute/) ? "run" : undefined;
}
