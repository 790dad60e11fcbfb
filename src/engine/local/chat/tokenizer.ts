import type { ModelFacts, SpecialToken } from "../native/model.ts";

/** A stretch of a prompt. Only the template's own text may hold control tokens. */
export interface Segment {
  text: string;
  from: "template" | "content";
}

interface Vocabulary {
  facts: Pick<ModelFacts, "specialTokens">;
  tokenize(text: string): number[];
}

/** Marks in content that stand for tokens of their own, as an image's does. */
export interface Inserts {
  /** Its one group is the whole mark. */
  markPattern: RegExp;
  tokensOf(mark: string): number[];
}

/**
 * Turns segments into the tokens that the model was trained on, except that markers inside content stay text.
 * Plain text is tokenized in whole runs between special tokens, as llama.cpp does, so the seams between
 * template and content leave no trace.
 */
export class PromptTokenizer {
  readonly #vocabulary: Vocabulary;
  readonly #specials: Map<string, SpecialToken>;
  readonly #specialPattern: RegExp;
  readonly #markerPattern: RegExp;
  readonly #endPattern: RegExp;
  readonly #inserts: Inserts | undefined;

  constructor(vocabulary: Vocabulary, template: string, inserts?: Inserts) {
    const tokens = vocabulary.facts.specialTokens.filter(({ text }) => text !== "");
    const markers = tokens.filter((token) => token.userDefined && isMarker(token, template));
    const specials = [...tokens.filter((token) => !token.userDefined), ...markers];
    this.#vocabulary = vocabulary;
    this.#inserts = inserts;
    this.#specials = new Map(specials.map((token) => [token.text, token]));
    this.#specialPattern = anyOf(specials);
    this.#markerPattern = anyOf(markers);
    this.#endPattern = anyOf(tokens.filter((token) => token.ends));
  }

  tokenize(segments: Segment[]): number[] {
    const parts: number[][] = [];
    let run = "";
    let previous: SpecialToken | undefined;
    for (const piece of segments.flatMap((segment) => this.#pieces(segment))) {
      if (typeof piece === "string") {
        run += piece;
        continue;
      }
      const [special, tokens] = Array.isArray(piece) ? [undefined, piece] : [piece, [piece.id]];
      parts.push(this.#plain(trimBetween(run, previous, special)), tokens);
      run = "";
      previous = special;
    }
    parts.push(this.#plain(trimBetween(run, previous, undefined)));
    return parts.flat();
  }

  /** Where the first end-of-generation token stands in template text, or -1. */
  findEndToken(text: string): number {
    return text.search(this.#endPattern);
  }

  #pieces({ text, from }: Segment): (string | SpecialToken | number[])[] {
    if (from === "content") {
      const inserts = this.#inserts;
      return inserts === undefined
        ? [text]
        : text
            .split(inserts.markPattern)
            .map((part, index) => (index % 2 === 0 ? part : inserts.tokensOf(part)));
    }
    return text.split(this.#specialPattern).map((piece) => this.#specials.get(piece) ?? piece);
  }

  /** llama.cpp matches user-defined tokens in any text, so each marker is cut after its first character. */
  #plain(text: string): number[] {
    const cuts = [...text.matchAll(this.#markerPattern)].map((match) => match.index + firstLength(match[0]));
    return [0, ...cuts].flatMap((start, index) => {
      const piece = text.slice(start, cuts[index]);
      return index === 0 ? this.#vocabulary.tokenize(piece) : this.#continuing(piece);
    });
  }

  /** SentencePiece puts a space before every text. A line break takes that space, and is dropped with it. */
  #continuing(text: string): number[] {
    const lead = this.#vocabulary.tokenize("\n");
    const tokens = this.#vocabulary.tokenize(`\n${text}`);
    const intact = lead.every((token, index) => tokens[index] === token);
    return intact ? tokens.slice(lead.length) : this.#vocabulary.tokenize(text);
  }
}

/** Vocabularies also use user-defined tokens for runs of spaces and for HTML tags, which are ordinary text. */
function isMarker({ text, ends }: SpecialToken, template: string): boolean {
  const bracketed = /^[<[].+[>\]]$/s.test(text);
  return ends || (bracketed && (/[|｜]/.test(text) || template.includes(text)));
}

function anyOf(tokens: SpecialToken[]): RegExp {
  const longestFirst = tokens.map(({ text }) => text).sort((left, right) => right.length - left.length);
  return new RegExp(`(${longestFirst.map((text) => RegExp.escape(text)).join("|") || "(?!)"})`, "g");
}

function firstLength(text: string): number {
  return String.fromCodePoint(text.codePointAt(0) ?? 0).length;
}

function trimBetween(
  text: string,
  before: SpecialToken | undefined,
  after: SpecialToken | undefined,
): string {
  const started = before?.stripsAfter ? text.trimStart() : text;
  return after?.stripsBefore ? started.trimEnd() : started;
}
