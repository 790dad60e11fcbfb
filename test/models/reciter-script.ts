// What a reciting model says: replies in each family's own syntax, and how they are cut into tokens.
import type { Special } from "./tiny-vocabulary.ts";

export type Line = string | { cue: string } | { wanted: string; otherwise: string };

/**
 * The replies that follow are said once `text` is anywhere in the prompt: a subagent's task, the request for a summary, a
 * note. A later cue wins over an earlier one, so list them in the order in which one context can meet them.
 */
export const cue = (text: string): Line => ({ cue: text });

/** Says `wanted`, unless the sampler refuses the token at which it parts from `otherwise`. */
export const orElse = (wanted: string, otherwise: string): Line => ({ wanted, otherwise });

/** `say(text, ...calls)` writes one reply, up to its end token. A call is `[name, arguments]`. A null thought is none. */
export function sayer(family: string, thought: string | null = "Next step.") {
  return (text: string, ...calls): string => WRITERS[family](thought, text, calls);
}

const plain = (value) => (typeof value === "string" ? value : JSON.stringify(value));
const each = (args, write) => Object.entries(args).map(write).join("");
const thinking = (thought, open, close) => (thought === null ? "" : open + thought + close);

const WRITERS = {
  "qwen3.5": (thought, text, calls) => {
    const parameter = ([key, value]) => `<parameter=${key}>\n${plain(value)}\n</parameter>\n`;
    const call = ([name, args]) =>
      `<tool_call>\n<function=${name}>\n${each(args, parameter)}</function>\n</tool_call>`;
    return thinking(thought, "", "\n</think>\n\n") + text + calls.map(call).join("\n");
  },
  qwen3: (thought, text, calls) => {
    const call = ([name, args]) =>
      `<tool_call>\n{"name": "${name}", "arguments": ${JSON.stringify(args)}}\n</tool_call>`;
    return thinking(thought, "<think>\n", "\n</think>\n\n") + text + calls.map(call).join("\n");
  },
  glm: (thought, text, calls) => {
    const argument = ([key, value]) => `<arg_key>${key}</arg_key><arg_value>${plain(value)}</arg_value>`;
    const call = ([name, args]) => `<tool_call>${name}${each(args, argument)}</tool_call>`;
    return thinking(thought, "", "</think>") + text + calls.map(call).join("");
  },
  "gpt-oss": (thought, text, [call]) => {
    const message = call
      ? `commentary to=functions.${call[0]} <|constrain|>json<|message|>${JSON.stringify(call[1])}`
      : `final<|message|>${text}`;
    return `${thinking(thought, "<|channel|>analysis<|message|>", "<|end|><|start|>assistant")}<|channel|>${message}`;
  },
  devstral: (_thought, text, calls) =>
    text + calls.map(([name, args]) => `[TOOL_CALLS]${name}[ARGS]${JSON.stringify(args)}`).join(""),
  gemma4: (thought, text, calls) => {
    const call = ([name, args]) => `<|tool_call>call:${name}${gemmaValue(args)}<tool_call|>`;
    return thinking(thought, "<|channel>thought\n", "<channel|>") + text + calls.map(call).join("");
  },
};

/** The families that `sayer` can write. */
export const RECITED_FAMILIES = Object.keys(WRITERS);

function gemmaValue(value) {
  if (Array.isArray(value)) {
    return `[${value.map(gemmaValue).join(",")}]`;
  }
  if (typeof value === "object" && value !== null) {
    const members = Object.entries(value).map(([key, item]) => `${key}:${gemmaValue(item)}`);
    return `{${members.join(",")}}`;
  }
  return typeof value === "string" ? `<|"|>${value}<|"|>` : JSON.stringify(value);
}

/** The usual number of bytes in a piece. Pieces are held as Latin-1, so that one may end inside a character. */
const PIECE_BYTES = 12;
/** Markers that only the grammar and the parser read, as text, so a piece may swallow one. */
const INNER_MARKER = /^(?:<\/?arg_\w+>|<\|"\|>)$/;

/** At `place`, `next` follows the token `after`. A step with no `after` opens a reply, whatever the prompt ends with. */
interface Step {
  place: number;
  after?: number;
  next: number;
  second?: number;
}

export function cutScript({ specials }, lines: Line[]) {
  const cues = lines.flatMap((line) => (line.cue === undefined ? [] : [{ text: line.cue, type: "user" }]));
  const script = new Script([...specials, ...cues]);
  // The places from which the next reply starts.
  let ends = [0];
  for (const line of lines) {
    if (line.cue !== undefined) {
      ends = [script.mark(line.cue)];
      continue;
    }
    const [shared, ...branches] = typeof line === "string" ? ["", line] : fork(line);
    const head = script.cut(shared);
    const tails = branches.map((text) => [...script.cut(text), script.end]);
    ends = [...new Set(ends.flatMap((place) => script.addReply(place, head, tails)))];
  }
  return script;
}

/** What two replies share, up to the start of a word or marker, and the rest of each. */
function fork({ wanted, otherwise }): string[] {
  const differs = wanted.split("").findIndex((character, index) => character !== otherwise[index]);
  const shared = wanted.slice(0, differs).replace(/[<[][^<>[\]\s]*$/, "");
  return [shared, wanted.slice(shared.length), otherwise.slice(shared.length)];
}

class Script {
  readonly specials: Special[];
  readonly end: number;
  /** The place that each piece or cue stands for. */
  readonly places = new Map<number, number>();
  readonly steps: Step[] = [];
  readonly #pieces = new Map<string, number>();
  readonly #markers: RegExp;

  constructor(specials: Special[]) {
    const markers = specials.filter((special) => /^[<[]/.test(special.text)).map(({ text }) => text);
    this.specials = specials;
    this.end = 256 + specials.findIndex(({ role }) => role === "eos");
    this.#markers = new RegExp(`(${markers.map((text) => RegExp.escape(text)).join("|")})`);
  }

  get size(): number {
    return 256 + this.specials.length + this.#pieces.size;
  }

  get pieces(): Buffer[] {
    return [...this.#pieces.keys()].map((piece) => Buffer.from(piece, "latin1"));
  }

  /** Gives a cue the next place. */
  mark(text: string): number {
    return this.places.set(this.#special(text), this.places.size + 1).size;
  }

  cut(text: string): number[] {
    const parts = text.split(this.#markers).map((part) => Buffer.from(part).toString("latin1"));
    const tokens = [];
    while (parts.length > 0) {
      const plainText = parts.shift();
      // Short texts between markers recur, and soon have no unused piece left.
      if (plainText !== "" && !this.#fresh(plainText) && INNER_MARKER.test(parts[0] ?? "")) {
        parts.unshift(plainText + parts.shift() + parts.shift());
        continue;
      }
      tokens.push(...this.#cutPlain(plainText), ...parts.splice(0, 1).map((marker) => this.#special(marker)));
    }
    return tokens;
  }

  /** Returns the place at which each tail ends. The second tail is the second choice where they part. */
  addReply(start: number, head: number[], tails: number[][]): number[] {
    const parting = this.#addSteps({ place: start }, head);
    this.#add({ ...parting, next: tails[0][0], second: tails[1]?.[0] });
    const ends = tails.map(([first, ...rest]) => this.#addSteps(this.#moved(parting, first), rest).place);
    if (ends.includes(start)) {
      throw new Error("A reply has no text that is new to the script: vary the wording.");
    }
    return ends;
  }

  #addSteps(from, tokens: number[]) {
    let at = from;
    for (const next of tokens) {
      this.#add({ ...at, next });
      at = this.#moved(at, next);
    }
    return at;
  }

  #moved({ place }, token: number) {
    return { place: Math.max(this.places.get(token) ?? 0, place), after: token };
  }

  #add(step: Step): void {
    const same = this.steps.find(({ place, after }) => place === step.place && after === step.after);
    if (same === undefined) {
      this.steps.push(step);
    } else if (same.next !== step.next) {
      throw new Error(`The script repeats itself too closely at piece ${step.place}: vary the wording.`);
    }
  }

  #cutPlain(text: string): number[] {
    const tokens = [];
    for (let rest = text; rest !== "";) {
      // A short text that recurs, such as two line breaks, is its earlier piece again, which leaves the place as it is.
      const piece = this.#fresh(rest) ?? (this.#pieces.has(rest) ? rest : undefined);
      if (piece !== undefined && !this.#pieces.has(piece)) {
        this.places.set(this.size, this.places.size + 1);
        this.#pieces.set(piece, this.size);
      }
      tokens.push(this.#pieces.get(piece) ?? rest.charCodeAt(0));
      rest = rest.slice(piece?.length ?? 1);
    }
    return tokens;
  }

  /** The start of `text` that no piece is yet: of the usual length or longer, and failing that, shorter. */
  #fresh(text: string): string | undefined {
    const lengths = Array.from({ length: Math.min(text.length, 200) - 1 }, (_, index) => index + 2);
    const long = lengths.filter((length) => length >= PIECE_BYTES && length < text.length - 3);
    // A byte left over could also end a prompt, and would then be taken for part of this reply.
    return [...long, ...lengths.toReversed().filter((length) => length !== text.length - 1)]
      .map((length) => text.slice(0, length))
      .find((piece) => !this.#pieces.has(piece) && !this.specials.some((special) => special.text === piece));
  }

  #special(text: string): number {
    return 256 + this.specials.findIndex((special) => special.text === text);
  }
}
