import { basename, dirname, parse } from "node:path";
import { Failure } from "../../../core/failure.ts";
import { TYPE_KINDS } from "../../../platform/syntax/outline.ts";
import { type Entry, type SourceFile, contains, entryAround, splitPath } from "./source-file.ts";

/** A name in code. */
export interface Use {
  file: SourceFile;
  offset: number;
  name: string;
}

interface Resolution {
  /** The definitions that it may mean. */
  entries: Entry[];
  /** Nothing but the spelling speaks for them. */
  byNameAlone: boolean;
}

/** A module by one of these names is known by its folder's. */
const FOLDER_MODULES = new Set(["index", "__init__", "mod"]);
const RECEIVER = /([\p{ID_Continue}$]*)(?:(?:::)?<[^<>\n]*>)?\s*(?<!\.)(?:[?!&]?\.|\??->|::|\\)\s*$/u;

export function matchesSymbol(entry: Entry, { name, qualifiers }: SymbolName): boolean {
  const outer = qualifiers.slice(0, Math.max(0, qualifiers.length - entry.scopes.length));
  const inner = qualifiers.slice(outer.length);
  const modules = entry.file.path.replace(/\.\w+$/, "").split("/");
  return (
    entry.definition.name === name &&
    inner.every((part, index) => part === entry.scopes.at(index - inner.length)) &&
    outer.every((part) => part === "crate" || modules.includes(part))
  );
}

/** Which of `candidates`, all of the use's name, it means. There is no type checker behind this, only nearby text. */
export function resolveUse(use: Use, candidates: Entry[]): Resolution {
  const { file, offset } = use;
  // A call may be chained from the line above, but a comment there may end in a full stop.
  const before = file.text
    .slice(Math.max(0, offset - 200), offset)
    .replace(/(?:\/\/|#).*\n\s*$/, ";")
    .slice(-100);
  const receiver = RECEIVER.exec(before)?.[1];
  const reachable = candidates.filter(
    (entry) => entry.file.language === file.language && isReachable(entry, use, receiver),
  );
  const clues = receiver === undefined ? cluesForBareName(use, reachable) : cluesForReceiver(use, receiver);
  for (const clue of clues) {
    const entries = reachable.filter(clue);
    if (entries.length > 0) {
      return { entries, byNameAlone: false };
    }
  }
  return { entries: reachable, byNameAlone: true };
}

function isReachable(entry: Entry, use: Use, receiver: string | undefined): boolean {
  const { file, offset } = use;
  const { parent } = entry;
  if (
    parent !== undefined &&
    /^(function|method)$/.test(parent.definition.kind) &&
    entry.definition.kind === "function"
  ) {
    return entry.file === file && contains(parent, offset);
  }
  if (receiver !== undefined) {
    return receiver !== "std" || entry.scopes[0] === "std";
  }
  const isMethod = entry.isMember && entry.definition.kind === "method";
  return !isMethod || (file.language.hasImplicitSelf && typeAround(use) !== undefined);
}

type Clue = (entry: Entry) => boolean;

function cluesForBareName(use: Use, reachable: Entry[]): Clue[] {
  const { file, offset, name } = use;
  const isFree = (entry: Entry) => !entry.isMember || entry.parent?.definition.kind === "enum";
  const imported = (entry: Entry) =>
    importsOf(file).some(
      (text) => (spells(text, name) || /\*|^#/.test(text)) && spells(text, moduleOf(entry.file)),
    );
  const ownType = typeAround(use);
  return [
    (entry) =>
      entry.file === file && !entry.isMember && entry.parent !== undefined && contains(entry.parent, offset),
    (entry) => file.language.hasImplicitSelf && belongsTo(entry, ownType),
    (entry) => entry.file === file && isFree(entry),
    (entry) => isFree(entry) && imported(entry),
    // C has one global scope, which a header puts a name in, whether it is included directly or not.
    (entry) => /\.h\w*$/.test(entry.file.path) && reachable.every((each) => each.scopes.length === 0),
    // A folder is a package in these.
    (entry) =>
      isFree(entry) && /\.(go|java|cs)$/.test(file.path) && dirname(entry.file.path) === dirname(file.path),
  ];
}

function cluesForReceiver(use: Use, receiver: string): Clue[] {
  if (receiver === "") {
    return [];
  }
  if (isSelf(receiver)) {
    const ownType = typeAround(use);
    return [
      (entry) => entry.file === use.file && belongsTo(entry, ownType),
      (entry) => belongsTo(entry, ownType),
    ];
  }
  const around = entryAround(use.file, use.offset);
  const declaredIn = (text: string): Clue => {
    const types = declaredTypes(text, receiver);
    return (entry) => entry.isMember && types.has(entry.scopes.at(-1) ?? "");
  };
  const ownText = use.file.text.slice(around?.definition.start ?? 0, use.offset);
  const fields = use.file.entries.filter(({ definition }) => definition.name === receiver);
  const fieldLines = fields.map(({ definition }) =>
    use.file.text.slice(Math.max(0, definition.nameStart - 80), definition.end).slice(0, 200),
  );
  return [
    (entry) => entry.scopes.at(-1) === receiver,
    declaredIn(ownText),
    declaredIn(fieldLines.join("\n")),
    (entry) => !entry.isMember && moduleOf(entry.file) === receiver,
  ];
}

/** The words that stand where a type would in `x: T`, `x = new T`, `x := &T{`, `x *T` and `T *x`. */
function declaredTypes(text: string, variable: string): Set<string> {
  const types = new Set<string>();
  for (const at of occurrences(text, variable)) {
    const before = text.slice(Math.max(0, at - 80), at);
    const after = text.slice(at + variable.length, at + variable.length + 80);
    const written = /(\w+)(?:<[^<>\n]*>)?[ *&?]+$/.exec(before)?.[1];
    const assigned = /^(?: *:?= *(?:new |&)?|\??: *(?:&mut |&)?| \*?)((?:\w+(?:\.|::))*\w+)/.exec(after)?.[1];
    [written ?? [], assigned?.split(/\.|::/) ?? []].flat().forEach((word) => types.add(word));
  }
  return types;
}

function typeAround({ file, offset }: Use): string | undefined {
  let entry = entryAround(file, offset);
  while (entry !== undefined && !entry.isMember && !TYPE_KINDS.has(entry.definition.kind)) {
    entry = entry.parent;
  }
  return entry && TYPE_KINDS.has(entry.definition.kind) ? entry.definition.name : entry?.scopes.at(-1);
}

function belongsTo(entry: Entry, type: string | undefined): boolean {
  return entry.isMember && entry.scopes.at(-1) === type;
}

function moduleOf({ path }: SourceFile): string {
  const { name, ext, dir } = parse(path);
  return ext === ".go" || FOLDER_MODULES.has(name) ? basename(dir) : name;
}

/** JavaScript and Ruby also import by a call, which is no node of its own. */
function importsOf({ text, imports }: SourceFile): string[] {
  const required = text
    .slice(0, 5000)
    .split("\n")
    .filter((line) => /\brequire(_relative)?[( ]["']/.test(line));
  const opened = required.map((line) => (line.startsWith("require") ? `${line} *` : line));
  return [...imports.map(({ start, end }) => text.slice(start, end)), ...opened];
}

function spells(text: string, word: string): boolean {
  return occurrences(text, word).some(() => true);
}

export interface SymbolName {
  name: string;
  /** The classes, namespaces or modules before it, outermost first. */
  qualifiers: string[];
}

const NAME = /^(?:[#~]?[\p{ID_Continue}$]+[?!=]?|operator\W+)$/u;
const NAME_CHARACTER = /[\p{ID_Continue}$]/u;

/** Takes `f`, `A.f`, `a::f`, `A#f` and `a->f`, also with the `def` before or the `()` after that models add. */
export function parseSymbol(symbol: string): SymbolName {
  const bare = symbol
    .replace(/^(?:class|def|fn|func|function|struct|interface|type|enum) +/, "")
    .replace(/^\(\*?(\w+)\)/, "$1")
    .replace(/(?<!operator)\(.*\)$/, "")
    .replaceAll(/(?<!operator<?)<[^<>]*>/g, "");
  const parts = splitPath(bare);
  const name = parts.at(-1);
  if (name === undefined || !parts.every((part) => NAME.test(part))) {
    throw new Failure(
      "symbol must be one name, such as parse or Parser.parse. To find other text, use search.",
    );
  }
  return { name, qualifiers: parts.slice(0, -1).filter((part) => !isSelf(part)) };
}

function isSelf(word: string): boolean {
  return /^(\$?this|self|Self|cls|static)$/.test(word);
}

/** The offsets at which `name` stands as a whole word. */
export function* occurrences(text: string, name: string): Generator<number> {
  for (let at = text.indexOf(name); at !== -1; at = text.indexOf(name, at + name.length)) {
    if (
      !/[\p{ID_Continue}]/u.test(text.charAt(at - 1)) &&
      !NAME_CHARACTER.test(text.charAt(at + name.length))
    ) {
      yield at;
    }
  }
}

const AFTER_KEYWORD =
  /\b(?:class|struct|enum|union|interface|trait|impl|type|typedef|def|fn|func|function|define|module|mod|namespace|record|const|let|var|using|macro_rules!)[ *]+(?:\(.*\) |self\.)?$|^\} *$|\btypedef /;
const ONLY_TYPE_WORDS =
  /^(?!\s*(?:return|await|new|throw|yield|else|if|case)\b)[\w\s:<>,*&[\]?~]*[\w>*&\]?][\s*&]+(?:\w+::)*$/;

/** A guess from the text alone, to choose which files to parse first. */
export function looksDefined(text: string, name: string): boolean {
  return occurrences(text, name).some((at) => {
    const before = text.slice(Math.max(0, at - 120), at).replace(/^[^]*\n/, "");
    const after = text.slice(at + name.length, at + name.length + 200).replace(/\n[^]*/, "");
    if (AFTER_KEYWORD.test(before)) {
      // `struct point *p` only uses the type.
      return !/^ *[*&]|^ +(?!extends|implements|struct|interface|final|func|for)\w+ *[,;)=]/.test(after);
    }
    const standsFirst =
      /^\s*(\w+::)*$|(exports|prototype)\.$/.test(before) &&
      /^ *=[^=]|^[(:].*[{:(]$|^\(.*\{.*\}$/.test(after);
    return standsFirst || (ONLY_TYPE_WORDS.test(before) && /^ *[(<]/.test(after));
  });
}
