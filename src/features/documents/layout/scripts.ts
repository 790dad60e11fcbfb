const BACKWARD = String.raw`\u05D0-\u05F4\u0621-\u064A\u066E-\u06D3\u06FA-\u07B1\u08A0-\u08C9`;

export const RIGHT_TO_LEFT = new RegExp(`[${BACKWARD}]`, "u");
/** Scripts that put no spaces between words, with their punctuation. */
export const UNSPACED = /[\u2E80-\u30FF\u3400-\u9FFF\uF900-\uFAFF\uFF01-\uFF60]/u;

const FORWARD_LETTER = String.raw`[[\p{L}\p{N}]--[${BACKWARD}]]`;
/** Words and numbers that keep their direction inside right-to-left text. */
const FORWARD_RUN = new RegExp(
  String.raw`[0-9\u0660-\u0669]+(?:[.,:\/][0-9\u0660-\u0669]+)*(?![^${BACKWARD}]*[A-Za-z])|${FORWARD_LETTER}(?:[^${BACKWARD}]*${FORWARD_LETTER})?`,
  "gv",
);
const BACKWARD_RUN = new RegExp(String.raw`[${BACKWARD}](?:[\P{L}${BACKWARD}]*[${BACKWARD}])?\p{M}*`, "gu");

export function isRightToLeft(text: string): boolean {
  if (!RIGHT_TO_LEFT.test(text)) {
    return false;
  }
  const letters = text.match(/\p{L}/gu) ?? [];
  return letters.filter((letter) => RIGHT_TO_LEFT.test(letter)).length * 2 >= letters.length;
}

/** From the order of a line on the page, left to right, to the order in which it is read. */
export function toReadingOrder(text: string): string {
  if (!RIGHT_TO_LEFT.test(text)) {
    return text;
  }
  const flip = (run: string) => reverse(run).replaceAll(FORWARD_RUN, reverse);
  return isRightToLeft(text) ? flip(text) : text.replaceAll(BACKWARD_RUN, flip);
}

/** The reordering undoes itself. */
export function toVisualOrder(text: string): string {
  return toReadingOrder(text);
}

function reverse(text: string): string {
  return (text.match(/\P{M}\p{M}*|\p{M}+/gu) ?? []).reverse().join("");
}
