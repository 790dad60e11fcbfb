import type { JsonObject } from "../../../core/json.ts";

/** A node of llama.cpp's parsing expression grammar. `child` and `children` are indexes of other nodes. */
export interface PegNode {
  type: string;
  child?: number;
  children?: number[];
  literal?: string;
  /** What the matched text means, such as `tool-name`. */
  tag?: string;
  delimiters?: string[];
  schema?: JsonObject | null;
  /** On a rule: a lazy grammar starts here. */
  trigger?: boolean;
  [field: string]: unknown;
}

interface Saved {
  parsers: PegNode[];
  rules: Record<string, number>;
  root: number;
}

/** The tree from which llama.cpp makes both a reply's parser and its grammar, opened for editing. */
export class Peg {
  readonly #saved: Saved;

  constructor(saved = '{"parsers":[],"rules":{},"root":0}') {
    this.#saved = JSON.parse(saved) as Saved;
  }

  save(): string {
    return JSON.stringify(this.#saved);
  }

  node(id: number | undefined): PegNode {
    return this.#saved.parsers[id ?? -1] ?? { type: "epsilon" };
  }

  ruleNamed(name: string): number | undefined {
    return this.#saved.rules[name.replaceAll(/[^a-zA-Z0-9-]+/g, "-")];
  }

  /** The nodes at or below `from` that match, in reading order. It does not look inside a match. */
  find(matches: (node: PegNode) => boolean, from = this.#saved.root, seen = new Set<number>()): number[] {
    if (seen.has(from)) {
      return [];
    }
    seen.add(from);
    const node = this.node(from);
    const below = node.children ?? (node.child === undefined ? [] : [node.child]);
    return matches(node) ? [from] : below.flatMap((id) => this.find(matches, id, seen));
  }

  /** Every matching node, nested or not. */
  filter(matches: (node: PegNode) => boolean): number[] {
    return this.#saved.parsers.flatMap((node, id) => (matches(node) ? [id] : []));
  }

  tagged(tag: string, from?: number): number[] {
    return this.find((node) => node.tag === tag, from);
  }

  /** Whatever refers to `id` now gets the node at `by`. */
  replace(id: number, by: number): void {
    this.#saved.parsers[id] = this.node(by);
  }

  add(node: PegNode): number {
    return this.#saved.parsers.push(node) - 1;
  }

  /** A text stands for itself. */
  sequence(...parts: (number | string)[]): number {
    return this.add({ type: "sequence", children: parts.map((part) => this.#part(part)) });
  }

  choice(...parts: (number | string)[]): number {
    return this.add({ type: "choice", children: parts.map((part) => this.#part(part)) });
  }

  optional(part: number | string): number {
    return this.add({ type: "repetition", child: this.#part(part), min_count: 0, max_count: 1 });
  }

  space(): number {
    return this.add({ type: "space" });
  }

  /** One to `most` characters from `ranges`, each a character or such as `a-z`. */
  characters(ranges: string[], most: number, negated = false): number {
    const bounds = ranges.map((range) => ({
      start: range.charCodeAt(0),
      end: range.charCodeAt(range.length - 1),
    }));
    const escape = (code: number) => `\\x${code.toString(16).padStart(2, "0")}`;
    const listed = bounds.map(({ start, end }) => `${escape(start)}-${escape(end)}`).join("");
    const pattern = `[${negated ? "^" : ""}${listed}]`;
    return this.add({ type: "chars", pattern, ranges: bounds, negated, min_count: 1, max_count: most });
  }

  /** JSON that fits `schema`. It is for grammars only, and parses nothing. */
  json(schema: JsonObject): number {
    const child = this.add({ type: "epsilon" });
    return this.add({ type: "schema", child, name: `json-${child}`, schema, raw: false });
  }

  /** A rule that the grammar can refer to without repeating it. `body` gets the rule, so it may recur. */
  rule(body: (rule: number) => number, trigger = false): number {
    const node: PegNode = { type: "rule", trigger };
    const id = this.add(node);
    node.name = `rule-${id}`;
    node.child = body(id);
    this.#saved.rules[`rule-${id}`] = id;
    this.#saved.root = trigger ? id : this.#saved.root;
    return id;
  }

  #part(part: number | string): number {
    return typeof part === "number" ? part : this.add({ type: "literal", literal: part });
  }
}
