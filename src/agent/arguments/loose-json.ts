import { type Node, parseTree } from "jsonc-parser/lib/esm/main.js";
import { jsonrepair } from "jsonrepair";

export type JsonProblem = "cut" | "malformed" | "deep";

type Scanned = { value: unknown; end: number } | { problem: JsonProblem; repeated?: string };

/** Well within what `parseJson` reads, so that arguments still fit when a log entry or a request holds them. */
export const MOST_ARGUMENT_DEPTH = 100;

interface Token {
  text: string;
  end: number;
  /** The content, if the token is a string or a bare word. */
  string?: string;
}

/** Gemma 4 opens and closes a string with this, and escapes nothing in between. */
const GEMMA_QUOTE = '<|"|>';
const BLANK = /(?:\s|\/\/.*|\/\*[^]*?\*\/)*/y;
const WORD_OR_MARK = /[{}[\],:]|[\p{L}\p{N}_$./@~+-]+/uy;
const LITERAL = /^(?:[Tt]rue|[Ff]alse|null|None|-?(?:0|[1-9]\d*)(?:\.\d+)?(?:[eE][+-]?\d+)?)$/;
const ESCAPES: Record<string, string> = { n: "\n", r: "\r", t: "\t", b: "\b", f: "\f" };
const SIMPLE_ESCAPE = /^[nrtbf"\\/]$/;

/**
 * Reads the object or array that opens at `start`, forgiving its punctuation and never its content.
 * jsonrepair would close a string that was cut, turn `\d` into `d` and guess at stray quotes. So it sees
 * only a value that is closed, with a stand-in for each string.
 * A number that JavaScript would respell, such as 1.10, is kept as raw JSON.
 */
export function scanJson(text: string, start: number): Scanned {
  const strings: string[] = [];
  const parts: string[] = [];
  const closers: string[] = [];
  let previous: Token | undefined;
  do {
    const token = nextToken(text, previous?.end ?? start);
    if (typeof token === "string") {
      return { problem: token };
    }
    if (!mayFollow(previous, token, text) || (/^[}\]]$/.test(token.text) && closers.pop() !== token.text)) {
      return { problem: "malformed" };
    }
    if (token.text === "{" || token.text === "[") {
      closers.push(token.text === "{" ? "}" : "]");
    }
    if (closers.length > MOST_ARGUMENT_DEPTH) {
      return { problem: "deep" };
    }
    parts.push(token.string === undefined ? token.text : `"#${strings.push(token.string) - 1}"`);
    previous = token;
  } while (closers.length > 0);
  try {
    const skeleton = jsonrepair(parts.join(" "));
    const json = skeleton.replaceAll(/"#(\d+)"/g, (_match, index) => JSON.stringify(strings[Number(index)]));
    const repeated = repeatedKey(json, parseTree(json));
    return repeated === undefined
      ? { value: JSON.parse(json, keepSpelling), end: previous.end }
      : { problem: "malformed", repeated };
  } catch {
    return { problem: "malformed" };
  }
}

/** The value that all of `text` spells. A code fence around it, and stray closers after it, are form. */
export function parseLooseJson(text: string): Scanned {
  const start = /^\s*(?:```\w*\s*)?(?=[{[])/.exec(text)?.[0].length;
  const scanned: Scanned = start === undefined ? { problem: "malformed" } : scanJson(text, start);
  const rest = "end" in scanned ? text.slice(scanned.end) : "";
  return /^(?:[\s}\];`]|<\/?[\w|]+>)*$/.test(rest) ? scanned : { problem: "malformed" };
}

/** A key that one object has twice, with different values. `JSON.parse` would drop the first without a word. */
function repeatedKey(json: string, node: Node | undefined): string | undefined {
  const values = new Map<string, string>();
  for (const { children: [key, value] = [] } of node?.type === "object" ? (node.children ?? []) : []) {
    const [name, text] = [
      String(key?.value),
      value ? json.slice(value.offset, value.offset + value.length) : "",
    ];
    if ((values.get(name) ?? text) !== text) {
      return name;
    }
    values.set(name, text);
  }
  return node?.children?.map((child) => repeatedKey(json, child)).find((name) => name !== undefined);
}

function keepSpelling(_key: string, value: unknown, context?: { source?: string }): unknown {
  const source = context?.source;
  return typeof value === "number" && source && source !== String(value) ? JSON.rawJSON(source) : value;
}

function nextToken(text: string, from: number): Token | "cut" | "malformed" {
  BLANK.lastIndex = from;
  const start = from + (BLANK.exec(text)?.[0].length ?? 0);
  if (text.startsWith(GEMMA_QUOTE, start)) {
    const close = text.indexOf(GEMMA_QUOTE, start + GEMMA_QUOTE.length);
    const string = text.slice(start + GEMMA_QUOTE.length, close);
    return close === -1 ? "cut" : { text: '"', end: close + GEMMA_QUOTE.length, string };
  }
  if (text[start] === '"' || text[start] === "'") {
    return quotedString(text, start);
  }
  WORD_OR_MARK.lastIndex = start;
  const word = WORD_OR_MARK.exec(text)?.[0];
  if (word === undefined || word.startsWith("...")) {
    return GEMMA_QUOTE.startsWith(text.slice(start)) ? "cut" : "malformed";
  }
  const isString = !isMark(word) && !LITERAL.test(word);
  return { text: word, end: start + word.length, string: isString ? word : undefined };
}

function quotedString(text: string, start: number): Token | "cut" {
  const quote = text.charAt(start);
  let close = start + 1;
  while (close < text.length && text[close] !== quote) {
    close += text[close] === "\\" ? 2 : 1;
  }
  if (close >= text.length) {
    return "cut";
  }
  return { text: '"', end: close + 1, string: unescape(text.slice(start + 1, close), quote) };
}

/** An escape that JSON lacks keeps its backslash. Beside one, `\b` and `\f` are a regex's or a path's too. */
function unescape(body: string, quote: string): string {
  const escape = /\\(u[\da-fA-F]{4}|[^])/g;
  const isKnown = (code: string) => code.length > 1 || code === quote || SIMPLE_ESCAPE.test(code);
  const careless = body.matchAll(escape).some(([, code = ""]) => !isKnown(code));
  return body.replaceAll(escape, (whole, code: string) => {
    if (!isKnown(code) || (careless && (code === "b" || code === "f"))) {
      return whole;
    }
    return code.length > 1
      ? String.fromCharCode(Number.parseInt(code.slice(1), 16))
      : (ESCAPES[code] ?? code);
  });
}

function isMark(text: string): boolean {
  return /^[{}[\],:]$/.test(text);
}

/**
 * A missing value would have to be invented. Two values in a row usually mean an unescaped quote, so they
 * pass only as a comma left out between one member and the quoted key of the next.
 */
function mayFollow(previous: Token | undefined, token: Token, text: string): boolean {
  if (previous === undefined) {
    return token.text === "{" || token.text === "[";
  }
  const afterValue = !/^[{[,:]$/.test(previous.text);
  if (token.text === "," || token.text === ":") {
    return afterValue;
  }
  if (token.text === "}" || token.text === "]") {
    return previous.text !== ":";
  }
  return (
    !afterValue || (/\s/.test(text.charAt(previous.end)) && token.text === '"' && text[token.end] === ":")
  );
}
