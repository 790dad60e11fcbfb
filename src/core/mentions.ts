// How a prompt names a file, for whatever writes a mention and whatever reads one.

/** Chinese, Japanese and Korean letters and punctuation, which need no space beside a word. */
export const UNSPACED = String.raw`\p{scx=Han}\p{scx=Hiragana}\p{scx=Katakana}\p{scx=Hangul}\u3000-\u303f\uff00-\uffef“”…`;

/** An `@` that starts a word, so never that of an address. */
export const MENTION_MARK = String.raw`(?<=^|[\s(${UNSPACED}])@`;

/** Only an ASCII space is sure to end a path: macOS puts a narrow one in each screenshot's name. */
export const PATH_CHARACTER = String.raw`(?:\\ |[^ \t\r\n])`;

export function spellMention(path: string): string {
  return `@${path.replaceAll(" ", "\\ ")}`;
}

export function unescapeSpaces(word: string): string {
  return word.replaceAll("\\ ", " ");
}
