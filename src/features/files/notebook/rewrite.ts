// Puts changed cells into a notebook's JSON. Parsing and printing it would respell numbers, escapes and spacing.
import { type Node, parseTree } from "jsonc-parser/lib/esm/main.js";
import { type Cell, asShown } from "./cells.ts";

/** After each `\n` of a JSON string that is an escape, and not a backslash and a letter. */
const AFTER_ESCAPED_BREAK = /(?<=\\n)(?<=(?<!\\)(?:\\\\)*\\n)/;

/** `json` is a valid notebook that holds `before`. */
export function withCells(json: string, before: Cell[], after: Cell[]): string {
  const root = parseTree(json) as Node;
  const list = member(root, "cells") as Node;
  const nodes = list.children ?? [];
  const indent = /^\s*\{\n([ \t]+)/.exec(json)?.[1] ?? "";
  const hasIds = Number(member(root, "nbformat_minor")?.value) >= 5;
  const pieces = originsOf(before, after).map((origin, index) => {
    const [cell, node] = [after[index] as Cell, nodes[origin]];
    if (node === undefined || cell.type !== before[origin]?.type) {
      const kept = node
        ? (JSON.parse(textOf(json, node)) as object)
        : hasIds
          ? { id: crypto.randomUUID().slice(0, 8) }
          : {};
      return newCell(cell, kept, indent);
    }
    const source = member(node, "source") as Node;
    const isSame = cell.source === before[origin].source;
    return replace(
      json,
      node,
      source,
      isSame ? textOf(json, source) : withSource(json, source, cell.source, indent),
    );
  });
  return replace(json, { offset: 0, length: json.length }, list, withItems(json, list, pieces, indent, 2));
}

/** For each cell, the index of the one that it was, or -1. Content counts first, as a model may number cells afresh. */
function originsOf(before: Cell[], after: Cell[]): number[] {
  const origins = after.map(() => -1);
  const free = new Set(before.keys());
  const join = (index: number, origin: number | undefined) => {
    if (origins[index] === -1 && origin !== undefined && free.delete(origin)) {
      origins[index] = origin;
    }
  };
  const open = () => [...after.entries()].filter(([index]) => origins[index] === -1);
  const joinBy = (keyOf: (cell: Cell) => string) => {
    const candidates = Map.groupBy(free, (index) => keyOf(before[index] as Cell));
    open().forEach(([index, cell]) => join(index, candidates.get(keyOf(cell))?.shift()));
  };
  joinBy(({ number, type, source }) => `${number} ${type} ${source}`);
  joinBy(({ type, source }) => `${type} ${source}`);
  // A cell that is added or removed shifts the numbers, so a changed one is known by the lines that it kept.
  if (after.length !== before.length) {
    const left = [...before.entries()].filter(([origin]) => free.has(origin));
    likePairs(open(), left).forEach(({ index, origin }) => join(index, origin));
  }
  joinBy(({ number }) => `${number}`);
  return origins;
}

/** The pairs of cells that share lines, those with the most first. */
function likePairs(after: [number, Cell][], before: [number, Cell][]): { index: number; origin: number }[] {
  const linesIn = ({ source }: Cell) => new Set(source.match(/\S.*/g));
  const old = before.map(([origin, cell]) => ({ origin, lines: linesIn(cell) }));
  const pairs = after.flatMap(([index, cell]) => {
    const own = linesIn(cell);
    return old
      .map(({ origin, lines }) => ({ index, origin, shared: lines.intersection(own).size }))
      .filter(({ shared }) => shared > 0);
  });
  return pairs.sort((left, right) => right.shared - left.shared);
}

/** With sorted keys, as Jupyter writes them. The format allows outputs only on code, and attachments only elsewhere. */
function newCell({ type, source }: Cell, kept: object, indent: string): string {
  const byType =
    type === "code"
      ? { execution_count: null, outputs: [], attachments: undefined }
      : { execution_count: undefined, outputs: undefined };
  const fields = Object.entries({
    metadata: {},
    ...kept,
    ...byType,
    cell_type: type,
    source: linesOf(source),
  });
  const sorted = Object.fromEntries(fields.sort(([left], [right]) => (left < right ? -1 : 1)));
  return JSON.stringify(sorted, undefined, indent).replaceAll("\n", `\n${indent.repeat(2)}`);
}

/** A source is one string or a list of them. Either way, a line that stays keeps its spelling. */
function withSource(json: string, node: Node, source: string, indent: string): string {
  const spelled = (node.children ?? [node]).flatMap((part) =>
    textOf(json, part).slice(1, -1).split(AFTER_ESCAPED_BREAK),
  );
  const known = Map.groupBy(spelled, (line) => asShown(JSON.parse(`"${line}"`) as string));
  const ending = spelled.some((line) => line.endsWith("\\r\\n")) ? "\r\n" : "\n";
  const lines = linesOf(source).map(
    (line) => known.get(line)?.shift() ?? JSON.stringify(line.replace("\n", ending)).slice(1, -1),
  );
  const quoted = lines.map((line) => `"${line}"`);
  return node.type === "string" ? `"${lines.join("")}"` : withItems(json, node, quoted, indent, 4);
}

function linesOf(source: string): string[] {
  return source.split(/(?<=\n)/).filter(Boolean);
}

/** An array with other items and the same spacing. `depth` is that of its items. */
function withItems(json: string, array: Node, items: string[], indent: string, depth: number): string {
  if (items.length === 0) {
    return array.children?.length ? "[]" : textOf(json, array);
  }
  const old = array.children ?? [];
  const ends = [array.offset + 1, ...old.map(endOf)];
  const gaps = old.map(({ offset }, index) => json.slice(ends[index], offset));
  const opening = gaps[0] ?? (indent && `\n${indent.repeat(depth)}`);
  const closing =
    old.length > 0 ? json.slice(ends.at(-1), endOf(array) - 1) : indent && `\n${indent.repeat(depth - 1)}`;
  const spaced = items.map(
    (item, index) => (index === 0 ? opening : (gaps[index] ?? gaps[1] ?? `,${opening}`)) + item,
  );
  return `[${spaced.join("")}${closing}]`;
}

type Span = Pick<Node, "offset" | "length">;

/** The text of `outer`, with `text` in place of `inner`. */
function replace(json: string, outer: Span, inner: Span, text: string): string {
  return json.slice(outer.offset, inner.offset) + text + json.slice(endOf(inner), endOf(outer));
}

/** Of two with one name, the last counts, as for `JSON.parse`. */
function member(object: Node, name: string): Node | undefined {
  return object.children?.findLast(({ children }) => children?.[0]?.value === name)?.children?.[1];
}

function endOf({ offset, length }: Span): number {
  return offset + length;
}

function textOf(json: string, span: Span): string {
  return json.slice(span.offset, endOf(span));
}
