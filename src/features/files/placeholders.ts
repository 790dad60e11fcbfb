import type { FileDiff } from "../../core/tool.ts";

const COMMENT = /^(?:\{?\/\*+|\/\/+|#+|--|;+|%+|<!--|\(\*|[[(<](?=\s*(?:\.\.\.\s|…))|(?=\.\.\.\s|…))\s*(.*)$/;
const ELLIPSIS = /^[[(]?(?:\.\.\.|…)|(?:\.\.\.|…)[\s\])*/}>-]*$/;
const ALLUSION =
  /\b(?:rest|remain\w*|existing|unchanged|same|others?|previous|original|before|omitted|truncated|snip\w*|etc|so on|more (?:code|lines))\b/i;

const THINGS =
  "(?:code|file|content|lines|functions?|methods?|class|implementation|imports|tests|logic|config\\w*)";
const KEPT = "(?:unchanged|the same|as before|as is|as above|omitted|(?:goes? )?here)";
/** Wording that stands for missing content with no ellipsis. It must be the whole comment. */
const STATEMENT = new RegExp(
  `^[[(]?(?:(?:the )?(?:rest|remainder) of (?:the |your )?(?:\\w+ )?${THINGS}(?: (?:is|are|remains?|stays?))?(?: ${KEPT})?` +
    `|(?:keep |all |the |your )*(?:existing|remaining|other|previous|original) ${THINGS}(?: (?:is|are|remains?|stays?))? ${KEPT}` +
    `|(?:the )?(?:rest|others|everything else)(?: (?:is|are|remains?|stays?))? ${KEPT}` +
    `|(?:\\w+ ){0,3}omitted for brevity|same as before|existing code)\\W*$`,
  "i",
);

/** How `read` ends a line that it cut. The diff cuts lines too, but only far longer ones. */
const CUT_LINE = /^.{1000,3000}(\[… [\d,]+ more characters?\])$/s;

const LONGEST_PLACEHOLDER = 120;
/** A longer comment with an ellipsis is prose. */
const MOST_WORDS = 9;

/** A new comment such as `// ... rest unchanged`, in a change that also takes lines away. */
export function findPlaceholder({ hunks, removed }: FileDiff): string | undefined {
  if (removed === 0) {
    return undefined;
  }
  const lines = hunks.split("\n");
  const signed = (sign: string) =>
    lines.filter((line) => line[0] === sign).map((line) => line.slice(1).trim());
  const existing = new Set(signed("-"));
  const added = signed("+").filter((line) => !existing.has(line));
  return added.find(isPlaceholder) ?? added.map((line) => CUT_LINE.exec(line)?.[1]).find(Boolean);
}

function isPlaceholder(line: string): boolean {
  const comment = line.length > LONGEST_PLACEHOLDER ? undefined : COMMENT.exec(line)?.[1];
  if (comment === undefined) {
    return false;
  }
  const terse = (comment.match(/\w+/g) ?? []).length <= MOST_WORDS;
  return STATEMENT.test(comment) || (terse && ELLIPSIS.test(comment) && ALLUSION.test(comment));
}
