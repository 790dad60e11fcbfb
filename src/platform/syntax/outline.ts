import type { Node } from "web-tree-sitter";
import type { Definition } from "../../core/syntax.ts";
import { grammarOf } from "./grammar.ts";
import type { Language, Named } from "./language.ts";
import { LANGUAGES } from "./languages.ts";
import { withTree } from "./parser.ts";

/** Definitions nested deeper are left out, so that whoever walks an outline may recurse. */
const MAX_DEPTH = 32;
const CALLABLE_KINDS = new Set(["function", "method", "constructor", "property"]);
export const TYPE_KINDS = new Set([
  "class",
  "struct",
  "union",
  "interface",
  "trait",
  "impl",
  "record",
  "enum",
]);
const MEMBER_KINDS = new Map(Object.entries({ function: "method", variable: "field" }));

export interface Located extends Definition {
  owner: string | undefined;
  isDeclaration: boolean;
  /** Offsets into the text. */
  start: number;
  end: number;
  nameStart: number;
  children: Located[];
}

/** A node that the walk is inside. */
interface Frame {
  end: number;
  isLocal: boolean;
  depth: number;
  parent: Located | undefined;
  /** The first line of a wrapper that no definition has claimed yet. */
  wrapperLine?: number | undefined;
}

export async function outlineFile(home: string, path: string, text: string): Promise<Located[] | undefined> {
  const grammar = grammarOf(path, text);
  return grammar && withTree(home, { grammar, text }, (root) => outline(root, LANGUAGES[grammar], text));
}

/** One walk inside the parser lists every node of interest, in order; their ranges give the nesting. */
export function outline(root: Node, language: Language, text: string): Located[] {
  const { definitions, wrappers, preambles, closures } = language;
  const topLevel: Located[] = [];
  const file: Frame = { end: Infinity, isLocal: false, depth: 0, parent: undefined };
  const frames: Frame[] = [];
  /** From the last line of a run of comments and attributes to its first. */
  const preambleStarts = new Map<number, number>();
  const withPreamble = (line: number) => {
    const start = preambleStarts.get(line - 1);
    preambleStarts.delete(line - 1);
    return start ?? line;
  };

  for (const node of root.descendantsOfType([
    ...Object.keys(definitions),
    ...wrappers,
    ...preambles,
    ...closures,
  ])) {
    while ((frames.at(-1) ?? file).end <= node.startIndex) {
      frames.pop();
    }
    const frame = frames.at(-1) ?? file;
    const type = node.type;
    const line = node.startPosition.row + 1;
    if (preambles.includes(type)) {
      if (standsAlone(node, text)) {
        preambleStarts.set(lastLine(node), withPreamble(line));
      }
    } else if (wrappers.includes(type)) {
      frames.push({
        ...frame,
        end: node.endIndex,
        wrapperLine: claimWrapper(frame, node) ?? withPreamble(line),
      });
    } else if (closures.includes(type)) {
      frames.push({ ...frame, end: node.endIndex, isLocal: true, wrapperLine: undefined });
    } else if (frame.depth < MAX_DEPTH) {
      const found = definitions[type]?.(node, frame.isLocal);
      if (found === undefined || found.name.isMissing || repeatsParent(found, frame.parent)) {
        continue;
      }
      const startLine = claimWrapper(frame, node) ?? withPreamble(line);
      const definition = locate(node, found, Math.max(startLine, frame.parent?.startLine ?? 1), frame.parent);
      (frame.parent?.children ?? topLevel).push(definition);
      const isLocal =
        CALLABLE_KINDS.has(definition.kind) || (frame.isLocal && !TYPE_KINDS.has(definition.kind));
      frames.push({ end: definition.end, isLocal, depth: frame.depth + 1, parent: definition });
    }
  }
  return topLevel;
}

/** A wrapper belongs to the first definition in it, if the two end together but for a semicolon. */
function claimWrapper(frame: Frame, node: Node): number | undefined {
  const line = frame.wrapperLine;
  frame.wrapperLine = undefined;
  return frame.end - node.endIndex <= 1 ? line : undefined;
}

/** `typedef struct point { … } point` is one definition. */
function repeatsParent({ name, kind }: Named, parent: Located | undefined): boolean {
  return kind === parent?.kind && name.startIndex < parent.nameStart && name.text === parent.name;
}

function locate(node: Node, found: Named, startLine: number, parent: Located | undefined): Located {
  const isMember = found.owner !== undefined || TYPE_KINDS.has(parent?.kind ?? "");
  return {
    name: found.name.text,
    kind: (isMember ? MEMBER_KINDS.get(found.kind) : undefined) ?? found.kind,
    startLine,
    endLine: lastLine(node),
    children: [],
    owner: found.owner,
    isDeclaration: found.isDeclaration ?? false,
    start: node.startIndex,
    end: node.endIndex,
    nameStart: found.name.startIndex,
  };
}

/** Some nodes, such as `#define`, take in the line break that ends them. */
function lastLine(node: Node): number {
  const { row, column } = node.endPosition;
  return column === 0 && row > node.startPosition.row ? row : row + 1;
}

/** Whether a node shares its lines with no code. Only so much is looked at, since a line may be huge. */
function standsAlone(node: Node, text: string): boolean {
  const { startIndex, endIndex } = node;
  const before = text.slice(startIndex - Math.min(node.startPosition.column, 200), startIndex);
  return before.trim() === "" && /^\n|^[^][ \t\r]*(\n|$|\/\/)/.test(text.slice(endIndex - 1, endIndex + 80));
}
