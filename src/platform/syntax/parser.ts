import { readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import type * as TreeSitter from "web-tree-sitter";
import { unpackBundle } from "../assets.ts";
import { TextFile } from "../files/text-file.ts";
import type { Grammar } from "./grammar.ts";

/** A tree takes some thirty times the memory of its text. */
const MAX_SOURCE_LENGTH = 2 * 1024 * 1024;
const DEADLINE_MS = 3000;
/** Fewer characters than the binding's buffer holds, so that it never cuts a piece itself. */
const PIECE_LENGTH = 4096;

interface Source {
  grammar: Grammar;
  text: string;
  deadlineMs?: number;
}

interface Runtime {
  folder: string;
  binding: typeof TreeSitter;
  parsers: Map<Grammar, Promise<TreeSitter.Parser>>;
}

const EXPORT_MACRO =
  /\b[A-Z][A-Z\d_]*_(?:API|EXPORT|EXTERN|INLINE)(?<!(?:define|def|if) +\w+)(?=[ \t]+[A-Za-z_])/g;
/** As in `DEPRECATED(void f(int), "use g");`. */
const WRAPPED_DECLARATION =
  /^([ \t]*(?:[A-Z][A-Z\d_]* )?[A-Z][A-Z\d_]*\()(\s*\w+ [^;{}#"]{1,1000}\))(\s*,\s*"[^"\n]*"\s*\))(?=;)/gm;

let current: Promise<Runtime> | undefined;

/**
 * Parses the text and lends its tree to `use`, which must keep no node. Offsets count UTF-16 units, as
 * strings do. Undefined when the text is too long, the deadline passes or the parser aborts.
 */
export async function withTree<Result>(
  home: string,
  source: Source,
  use: (root: TreeSitter.Node) => Result,
): Promise<Result | undefined> {
  if (source.text.length > MAX_SOURCE_LENGTH) {
    return undefined;
  }
  const runtime = (current ??= start(home));
  const parser = await runtime
    .then((started) => parserFor(started, source.grammar))
    .catch((error: unknown) => {
      current = undefined;
      throw error;
    });
  if (current !== runtime) {
    // Another file aborted it while this one waited.
    return withTree(home, source, use);
  }
  try {
    return parse(parser, source, use);
  } catch (error) {
    // An abort or a stack overflow leaves the instance's heap in an unknown state.
    current = undefined;
    if (error instanceof WebAssembly.RuntimeError || error instanceof RangeError) {
      return undefined;
    }
    throw error;
  }
}

function parse<Result>(
  parser: TreeSitter.Parser,
  { grammar, text: written, deadlineMs = DEADLINE_MS }: Source,
  use: (root: TreeSitter.Node) => Result,
): Result | undefined {
  const text = grammar === "c" || grammar === "cpp" ? withoutDeclarationMacros(written) : written;
  const deadline = performance.now() + deadlineMs;
  const tree = parser.parse((offset) => pieceAt(text, offset), null, {
    progressCallback: () => performance.now() > deadline,
  });
  if (tree === null) {
    // Otherwise the next parse would resume this one.
    parser.reset();
    return undefined;
  }
  const result = use(tree.rootNode);
  tree.delete();
  return result;
}

function pieceAt(text: string, offset: number): string {
  const end = offset + PIECE_LENGTH;
  const splitsPair = (text.codePointAt(end - 1) ?? 0) > 0xffff;
  return text.slice(offset, splitsPair ? end + 1 : end);
}

async function start(home: string): Promise<Runtime> {
  const folder = unpackBundle(home, "syntax");
  // The binding keeps its one instance in module variables, so a new instance needs a new module.
  const path = require.resolve(join(folder, "web-tree-sitter.cjs"));
  const binding = require(path) as typeof TreeSitter;
  delete require.cache[path];
  const silent = () => undefined;
  const wasmBinary = readFileSync(join(folder, "web-tree-sitter.wasm"));
  await binding.Parser.init({ wasmBinary, print: silent, printErr: silent });
  return { folder, binding, parsers: new Map() };
}

function parserFor({ folder, binding, parsers }: Runtime, grammar: Grammar): Promise<TreeSitter.Parser> {
  let parser = parsers.get(grammar);
  if (parser === undefined) {
    const wasm = readFileSync(join(folder, `tree-sitter-${grammar}.wasm`));
    // One at a time, since grammars are linked through a table of symbols that they share.
    parser = Promise.all(parsers.values())
      .then(() => binding.Language.load(wasm))
      .then((language) => new binding.Parser().setLanguage(language));
    parsers.set(grammar, parser);
  }
  return parser;
}

const blank = (text: string) => text.replaceAll(/\S/g, " ");

/** Blanks two common uses of macros, after which the grammars lose declarations. Offsets stay as they are. */
function withoutDeclarationMacros(text: string): string {
  return text
    .replaceAll(
      WRAPPED_DECLARATION,
      (_, before: string, declaration: string, after: string) => blank(before) + declaration + blank(after),
    )
    .replaceAll(EXPORT_MACRO, blank);
}

/** A file's text as `read` shows it. Undefined if it is unreadable, binary or too large to parse. */
export async function readSource(path: string): Promise<string | undefined> {
  try {
    const stats = statSync(path);
    const fits = stats.isFile() && stats.size <= MAX_SOURCE_LENGTH;
    return fits ? (await TextFile.decode(readFileSync(path)))?.text : undefined;
  } catch {
    return undefined;
  }
}
