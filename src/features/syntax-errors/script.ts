import type { Grammar } from "../../platform/syntax/grammar.ts";
import { type Fault, treeFaults } from "./tree.ts";

/** Bun's parser has no deadline, and tries each `<` of such a run afresh as the start of type arguments. */
const ENDLESS_TYPE_ARGUMENTS = /(?:<[^<>;]{0,200}){200}/;

/** Bun's own parser is already loaded, knows newer syntax than the grammars do, and says what is wrong. */
export async function scriptFaults(
  home: string,
  path: string,
  grammar: Grammar,
  text: string,
): Promise<Fault[] | undefined> {
  if (/@flow\b/.test(text.slice(0, 2000)) || ENDLESS_TYPE_ARGUMENTS.test(text)) {
    return undefined;
  }
  const faults = parse(grammar, text);
  const [first] = faults;
  if (first === undefined) {
    return faults;
  }
  if (first.message.startsWith("Maximum call stack")) {
    return undefined;
  }
  if (/\.d\.[cm]?ts$/.test(path) || first.message === "Unexpected @") {
    // Bun takes a declaration file for ordinary code, and refuses some decorators, so the grammar must agree.
    const tree = await treeFaults(home, grammar, text);
    return tree?.faults.length ? [tree.bracket ?? first] : [];
  }
  // A parser notices a lost bracket only far below the slip.
  const mayBeBracket = /^(Unexpected|Expected)|export/.test(first.message);
  const bracket = mayBeBracket ? (await treeFaults(home, grammar, text))?.bracket : undefined;
  return bracket !== undefined && bracket.offset <= first.offset ? [bracket] : faults;
}

function parse(grammar: Grammar, text: string): Fault[] {
  const loader = grammar === "typescript" ? "ts" : grammar === "tsx" ? "tsx" : "jsx";
  try {
    // Listing imports parses the whole file, but neither resolves names nor runs macros.
    new Bun.Transpiler({ loader }).scanImports(text.replace(/^#!/, "//"));
    return [];
  } catch (error) {
    const errors: unknown[] = error instanceof AggregateError ? error.errors : [error];
    return errors.flatMap((each) => faultOf(each, text));
  }
}

function faultOf(error: unknown, text: string): Fault[] {
  const { position, message } = error as Partial<BuildMessage>;
  if (!position || message === undefined) {
    return [];
  }
  return [{ offset: Buffer.from(text).toString("utf8", 0, position.offset).length, message }];
}
