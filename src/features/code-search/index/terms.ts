const IDENTIFIER = /[\p{L}\p{M}\p{N}_]+/gu;
const ASCII_IDENTIFIER = /\w+/g;
/** `parseHTTPRequests2` is parse, HTTP, Requests and 2, and `userIDs` is user and IDs. */
const PART = /\p{Lu}{2,}s(?!\p{Ll})|\p{Lu}+(?!\p{Ll})|\p{Lu}?[\p{Ll}\p{M}]+|\p{N}+|[\p{L}\p{M}]+/gu;
/** These scripts put no space between words. */
const UNSPACED = /[\p{Script=Han}\p{Script=Hiragana}\p{Script=Katakana}\p{Script=Hangul}\p{Script=Thai}]/u;
/** Anything longer is data, such as a hash. */
const LONGEST_IDENTIFIER = 80;
const MOST_QUERY_TERMS = 32;

const QUESTION_WORDS = new Set(
  `a about an and any are as at be been by can code defined did do does done for from get gets happen happens has
  have how i if implement implementation implemented implements in into is it its me my of on or our please should so
  than that the their them then there these they this those to us was we were what when where whether which who
  why will with would you`.split(/\s+/),
);

function identifiersOf(text: string): string[] {
  const found = /[^\0-\x7f]/.test(text) ? text.normalize().match(IDENTIFIER) : text.match(ASCII_IDENTIFIER);
  return (found ?? []).filter((word) => word.length <= LONGEST_IDENTIFIER || UNSPACED.test(word));
}

function partsOf(identifier: string): string[] {
  if (/^[a-z]+$/.test(identifier)) {
    return [identifier];
  }
  return (identifier.match(PART) ?? []).map((part) => part.toLowerCase());
}

function pairsOf(part: string): string[] {
  const characters = Array.from(part);
  return characters.length < 2 ? [part] : characters.slice(1).map((last, index) => characters[index] + last);
}

/** The words of a text, with each identifier taken apart. */
export function wordsOf(text: string): string[] {
  return identifiersOf(text).flatMap(partsOf);
}

/** What a text is found by: the parts of each identifier, and the whole of it, so that an exact name counts more. */
export function termsOf(text: string): string[] {
  const terms: string[] = [];
  for (const identifier of identifiersOf(text)) {
    const parts = partsOf(identifier);
    if (UNSPACED.test(identifier)) {
      parts
        .flatMap((part) => (UNSPACED.test(part) ? pairsOf(part) : part))
        .forEach((term) => terms.push(term));
    } else if (parts.length > 1) {
      terms.push(...parts, parts.join(""));
    } else {
      terms.push(...parts);
    }
  }
  return terms;
}

/** Only letters and digits are left, so nothing in a query can be taken for an operator. */
export function queryTerms(text: string): string[] {
  const terms = [...new Set(termsOf(text))];
  const telling = terms.filter((term) => !QUESTION_WORDS.has(term));
  return (telling.length > 0 ? telling : terms).slice(0, MOST_QUERY_TERMS);
}
