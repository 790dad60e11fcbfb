import { Failure } from "../../../core/failure.ts";

export interface SymbolName {
  name: string;
  /** The classes, namespaces or modules before it, outermost first. */
  qualifiers: string[];
}

const NAME = /^(?:[#~]?[\p{ID_Continue}$]+[?!=]?|operator\W+)$/u;
const NAME_CHARACTER = /[\p{ID_Continue}$]/u;

export function splitPath(path: string): string[] {
  return path.split(/::|->|[.\\]|(?<=\w)#/).filter((part) => part !== "");
}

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

export function isSelf(word: string): boolean {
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
