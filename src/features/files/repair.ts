// Takes off what a model wraps around a file's content by habit.
import type { Conversation } from "../../core/conversation.ts";
import { parseJson } from "../../core/json.ts";

interface Repaired {
  text: string;
  remark?: string;
}

interface Target {
  path: string;
  /** The text that the content replaces, if any. A file that has such a shape already keeps it. */
  before: string;
  reader: Conversation;
}

const NUMBER = /^ *(\d+)(?:\t|$)/;
const READ_HEADING = /^==> .* <==\n(?= *\d+\t)/;
/** A model that adds a line to numbered ones often gives it no number. */
const LEAST_NUMBERED_SHARE = 0.7;
const COMPARED_LINES = 5;
/** Here a first column of numbers may be the data. */
const TABLE_FILE = /\.(?:tsv|tab|csv|dat|txt|log|out|in|bed|conllu?)$|(?:^|\/)[^./]+$/i;

const FENCED = /^\s*(`{3,})([\w+#.-]*)[^\n`]*\n([^]*\n)\1\s*$/;
const MARKDOWN_FILE = /\.(?:md|mdx|mdc|markdown|qmd|rmd|txt|prompt|snap)$/i;

/** A quoted string, or an escape outside one. An apostrophe inside a word opens no string. */
const STRING_OR_ESCAPE = /"(?:\\.|[^"\\])*"|(?<!\p{L}{2})'(?:\\.|[^'\\])*'|`(?:\\.|[^`\\])*`|\\./gu;
/** Here a backslash is syntax. */
const BACKSLASH_FILE = /\.(?:tex|sty|cls|sed|rtf|bat|cmd|reg|regexp?|min\.js)$/i;
const LONGEST_ESCAPED_TEXT = 200_000;

/** The content of a whole file as it was meant. */
export function repairContent(content: string, target: Target): Repaired {
  const remarks: string[] = [];
  let text = content;
  for (const repair of [withLineBreaks, withoutFence, withoutLineNumbers]) {
    const repaired = repair(text, target);
    text = repaired.text;
    remarks.push(repaired.remark ?? "");
  }
  return { text, remark: remarks.filter(Boolean).join(" ") };
}

export function withoutLineNumbers(text: string, { path, before, reader }: Target): Repaired {
  const body = text.replace(READ_HEADING, "");
  const isData = () => isNumbered(before) || TABLE_FILE.test(path);
  if (!isNumbered(body) || (isData() && !isCopiedFromRead(body, reader))) {
    return { text };
  }
  return { text: body.replaceAll(/^ *\d+(?:\t|$)/gm, ""), remark: "The line numbers were left out." };
}

function isNumbered(text: string): boolean {
  if (!/^ *\d+\t/.test(text)) {
    return false;
  }
  const lines = text.trimEnd().split("\n");
  const numbers = lines.flatMap((line) => NUMBER.exec(line)?.slice(1).map(Number) ?? []);
  const counting = numbers.filter((number, index) => index === 0 || number - 1 === numbers[index - 1]);
  return (
    counting.length >= Math.floor(lines.length * LEAST_NUMBERED_SHARE) &&
    counting.length >= Math.min(2, lines.length)
  );
}

/** `read` shows a numbered table with a second number before each row, so its own rows are never found there. */
function isCopiedFromRead(text: string, reader: Conversation): boolean {
  const lines = text.split("\n", COMPARED_LINES).filter(Boolean);
  const isShownIn = (shown: string) => lines.some((line) => `\n${shown}\n`.includes(`\n${line}\n`));
  return reader
    .messages()
    .some((message) => message.type === "result" && message.name === "read" && isShownIn(message.text));
}

function withoutFence(text: string, { path, before }: Target): Repaired {
  const [, fence = "", language = "", inside] = FENCED.exec(text) ?? [];
  const mayBeMeant = MARKDOWN_FILE.test(path) && !/^(?:md|markdown)$/i.test(language);
  // One block that closes and another that opens are not a wrapping.
  const firstInner = inside?.split("\n").find((line) => line.startsWith(fence));
  return inside === undefined || mayBeMeant || FENCED.test(before) || firstInner?.trim() === fence
    ? { text }
    : { text: inside, remark: "The code fence around the content was left out." };
}

/** One line with `\n` outside its strings was escaped once too often. */
function withLineBreaks(text: string, { path }: Target): Repaired {
  const line = text.trimEnd();
  if (line.includes("\n") || line.length > LONGEST_ESCAPED_TEXT || BACKSLASH_FILE.test(path)) {
    return { text };
  }
  const escapes = (line.match(STRING_OR_ESCAPE) ?? []).filter((found) => found.startsWith("\\"));
  const breaks = escapes.filter((escape) => escape === "\\n").length;
  const isPatternOrPath =
    escapes.some((escape) => !/[nrt"'\\]/.test(escape)) || /\/\\n\/|\[\^?\\n|^[A-Z]:\\/.test(line);
  if (isPatternOrPath || breaks < (line.startsWith("#!") || line.endsWith("\\n") ? 1 : 2)) {
    return { text };
  }
  const decoded = escapes.includes('\\"') ? parseJson(`"${line}"`) : undefined;
  const characters: Record<string, string> = { "\\n": "\n", "\\r": "\r", "\\t": "\t" };
  const lines =
    typeof decoded === "string"
      ? decoded
      : line.replace(STRING_OR_ESCAPE, (found) => characters[found] ?? found);
  return {
    text: lines.endsWith("\n") ? lines : lines + text.slice(line.length),
    remark: "The content was one line, so each \\n outside a string was taken as a line break.",
  };
}
