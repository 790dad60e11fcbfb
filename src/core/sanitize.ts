/** Characters that a terminal obeys, or that reorder the text around them. Tab and line feed are layout. */
const UNSAFE = /[\0-\x08\x0b-\x1f\x7f-\x9f\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069]/g;

/** These also hide text from someone who is asked to approve it. */
const UNSAFE_OR_INVISIBLE = /[\0-\x08\x0b-\x1f\x7f-\x9f\u2028\u2029]|(?!\u200d)\p{Cf}/gu;

// Sequences are bounded and stay within a line, so that an unfinished one cannot swallow the text after it.
const CONTROL_BODY = String.raw`(?:\x1b\[|\x9b)[0-?]{0,64}[ -/]{0,4}`;
const STRING_BODY = String.raw`(?:\x1b[\]PX^_]|[\x90\x98\x9d-\x9f])[^\x07\x1b\x9c\n]{0,4096}`;
const SHORT_BODY = String.raw`\x1b[ -/]{0,4}`;
const SEQUENCE = new RegExp(
  String.raw`${CONTROL_BODY}[@-~]|${STRING_BODY}(?:[\x07\x9c]|\x1b\\)|${SHORT_BODY}[0-~]`,
  "g",
);
const UNFINISHED = new RegExp(
  String.raw`(?:${CONTROL_BODY}|${STRING_BODY}\x1b?|${SHORT_BODY}|\r|[\ud800-\udbff])$`,
);

/** Text that a terminal can only print. */
export function sanitize(text: string): string {
  return text.replaceAll(SEQUENCE, "").replaceAll(/\r\n?/g, "\n").replaceAll(UNSAFE, "").toWellFormed();
}

/** Like `sanitize`, but spells out what that would drop, for text that must be seen exactly. */
export function reveal(text: string): string {
  return text.toWellFormed().replaceAll(UNSAFE_OR_INVISIBLE, (character) => {
    const code = character.codePointAt(0) ?? 0;
    return code < 0x20
      ? `^${String.fromCharCode(code + 0x40)}`
      : `<U+${code.toString(16).toUpperCase().padStart(4, "0")}>`;
  });
}

/** JSON with the same meaning, safe on a terminal and for a reader that splits at Unicode line separators. */
export function escapeUnsafe(json: string): string {
  return json.replaceAll(
    UNSAFE,
    (character) => `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`,
  );
}

export function oneLine(text: string): string {
  return sanitize(text).replaceAll(/\s+/g, " ").trim();
}

/** Sanitizes a stream, holding back a sequence or a character that the next piece may finish. */
export class Sanitizer {
  #held = "";

  push(piece: string): string {
    const text = this.#held + piece;
    const end = UNFINISHED.exec(text)?.index ?? text.length;
    this.#held = text.slice(end);
    return sanitize(text.slice(0, end));
  }

  flush(): string {
    const rest = sanitize(this.#held);
    this.#held = "";
    return rest;
  }
}
