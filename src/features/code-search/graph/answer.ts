import { Failure } from "../../../core/failure.ts";
import { lineFinder } from "../../../core/lines.ts";
import { plural } from "../../../core/text.ts";
import type { ToolContext } from "../../../core/tool.ts";
import { grammarOf } from "../../../platform/syntax/grammar.ts";
import { type Root, rootOf } from "../../files/search/ripgrep.ts";
import { Candidates } from "./candidates.ts";
import { type SymbolName, type Use, matchesSymbol, occurrences, parseSymbol, resolveUse } from "./resolve.ts";
import {
  type Entry,
  MOST_ROWS,
  type SourceFile,
  contains,
  entryAround,
  excerpt,
  fitRows,
  headingOf,
  labelOf,
  nameOf,
  placeOf,
  rangeOf,
} from "./source-file.ts";
import type { Query } from "./tool.ts";

const LANGUAGES = "TypeScript, JavaScript, Python, Go, Rust, Java, C, C++, C#, Ruby and PHP";
const MOST_HEADINGS = 5;
const MOST_OUTLINE_ROWS = 3 * MOST_ROWS;

/** What is known of a symbol before its relation is followed. */
interface Lookup {
  candidates: Candidates;
  context: ToolContext;
  root: Root;
  symbol: SymbolName;
  files: SourceFile[];
}

export async function answer(
  home: string,
  query: Query,
  outlined: string | undefined,
  context: ToolContext,
): Promise<string> {
  const given = outlined ?? (query.path || ".");
  const root = rootOf(context.cwd, given);
  if (root.isFolder ? outlined !== undefined : grammarOf(root.path) === undefined) {
    throw new Failure(`${given} is not a source file in one of ${LANGUAGES}. Use list, read or search.`);
  }
  const candidates = new Candidates(home, context);
  if (outlined !== undefined) {
    return outlineFile(candidates, root, context);
  }
  const symbol = await candidates.spelling(root, parseSymbol(query.symbol));
  const { relation = "definition" } = query;
  if (relation === "references" || relation === "callers") {
    return listUses(
      { candidates, context, root, symbol, files: await candidates.mentioning(root, symbol) },
      relation,
    );
  }
  const hasBody = (entry: Entry) => matchesSymbol(entry, symbol) && !entry.definition.isDeclaration;
  const lookup = {
    candidates,
    context,
    root,
    symbol,
    files: await candidates.defining(root, symbol, hasBody),
  };
  const { targets, remarks } = definitionsOf(symbol, lookup.files);
  if (targets.length === 0) {
    return relation === "outline" && !root.isFolder
      ? outlineFile(candidates, root, context)
      : notDefined(lookup);
  }
  const { cwd } = context;
  if (relation === "outline") {
    const rows = targets.flatMap((target) => [
      headingOf(target, cwd),
      ...outlineRows(membersOf(target), target),
    ]);
    return fitRows([...remarks, ...rows], candidates.limits(), context, MOST_OUTLINE_ROWS);
  }
  const rows =
    relation === "callees"
      ? await listCallees(lookup, targets)
      : targets
          .filter(isNoImpl)
          .map((entry) => `${headingOf(entry, cwd)}: ${excerpt(entry.file, entry.definition.nameStart)}`);
  return fitRows([...remarks, ...rows], candidates.limits(), context);
}

function isNoImpl(entry: Entry, _index: number, all: Entry[]): boolean {
  return entry.definition.kind !== "impl" || all.every(({ definition }) => definition.kind === "impl");
}

/** With bodies first. If none has the qualifier, all that have the name stand in, and a remark says so. */
function definitionsOf(symbol: SymbolName, files: SourceFile[]) {
  const rank = ({ definition }: Entry) =>
    Number(definition.isDeclaration) + 2 * Number(definition.kind === "field");
  const namesakes = files
    .flatMap((file) => file.entries.filter(({ definition }) => definition.name === symbol.name))
    .sort((left, right) => rank(left) - rank(right));
  const matching = namesakes.filter((entry) => matchesSymbol(entry, symbol));
  if (matching.length > 0 || namesakes.length === 0) {
    return { namesakes, targets: matching, remarks: [] };
  }
  const remark = `No ${symbol.name} is defined in ${symbol.qualifiers.join(".")}. These match by name alone:`;
  return { namesakes, targets: namesakes, remarks: [remark] };
}

function notDefined({ symbol, files, candidates }: Lookup): string {
  const advice =
    files.length > 0
      ? "The name does occur: try relation references, or search."
      : "Case matters. Try search.";
  const forFile = grammarOf([...symbol.qualifiers, symbol.name].join("."))
    ? " For a file, use relation outline."
    : "";
  return [`No definition of ${symbol.name} found. ${advice}${forFile}`, ...candidates.limits()].join("\n");
}

async function listUses(lookup: Lookup, relation: "references" | "callers"): Promise<string> {
  const { candidates, context, root, symbol, files } = lookup;
  const { cwd } = context;
  // `path` limits the uses, but what they mean may be defined anywhere.
  const elsewhere =
    root.path === cwd
      ? []
      : await candidates.defining(rootOf(cwd, "."), symbol, (entry) => matchesSymbol(entry, symbol));
  const { namesakes, targets, remarks } = definitionsOf(symbol, [...new Set([...files, ...elsewhere])]);
  const search = { name: symbol.name, onlyCalls: relation === "callers", namesakes, targets, cwd };
  const { rows, notes } = useRows(files, search);
  const headings = targets.filter(isNoImpl).map((entry) => `Defined: ${headingOf(entry, cwd)}`);
  const more = headings.splice(MOST_HEADINGS).length;
  const lines = [
    ...remarks,
    ...(headings.length > 0 ? headings : [`No definition of ${symbol.name} found.`]),
    ...(more > 0 ? [`Defined: ${more} more`] : []),
    ...(rows.length > 0 ? rows : [`No ${relation} found.`]),
  ];
  return fitRows(lines, [...notes, ...candidates.limits()], context);
}

async function listCallees({ candidates, context: { cwd } }: Lookup, targets: Entry[]): Promise<string[]> {
  const bodies = targets.filter(({ definition }) => !definition.isDeclaration);
  const callers = (bodies.length > 0 ? bodies : targets).slice(0, MOST_HEADINGS);
  const names = new Set(callers.flatMap(callsIn).map(({ name }) => name));
  const user = callers[0]?.file ?? { path: cwd, text: "" };
  const files = await candidates.supplying(rootOf(cwd, "."), [...names].slice(0, 2 * MOST_ROWS), user);
  const rows = callers.flatMap((caller) => [
    `${headingOf(caller, cwd)} calls:`,
    ...calleeRows(caller, files, cwd),
  ]);
  const rest = bodies.length - callers.length;
  return rest > 0 ? [...rows, `[${rest} more have this name. Narrow path, or qualify the symbol]`] : rows;
}

async function outlineFile(candidates: Candidates, root: Root, context: ToolContext): Promise<string> {
  const file = await candidates.file(root.path);
  if (file === undefined) {
    throw new Failure(
      "the file is too large, minified, binary or unreadable, so it has no outline. Use read or search.",
    );
  }
  const rows = outlineRows(file.entries, undefined);
  const whole = fitRows(rows.length > 0 ? rows : ["No definitions."], [], context, MOST_OUTLINE_ROWS);
  const outer = file.entries.filter(
    ({ parent }) => parent === undefined || parent.definition.kind === "namespace",
  );
  if (whole.endsWith(rows.at(-1) ?? "") || outer.length === rows.length) {
    return whole;
  }
  // The whole file in less detail says more than its first part in full.
  const note = "[Members are left out. Outline a class by its name]";
  return fitRows(outlineRows(outer, undefined), [note], context, MOST_OUTLINE_ROWS);
}

/** Go and C++ define methods outside their type. */
function membersOf(target: Entry): Entry[] {
  const { name } = target.definition;
  return target.file.entries.filter(
    (entry) =>
      entry !== target && (contains(target, entry.definition.start) || entry.definition.owner === name),
  );
}

function outlineRows(entries: Entry[], top: Entry | undefined): string[] {
  const depthOf = ({ parent }: Entry): number =>
    parent && parent !== top ? depthOf(parent) + 1 : Number(top !== undefined);
  return entries.map((entry) => {
    const { kind, name, owner } = entry.definition;
    return `${"  ".repeat(depthOf(entry))}${rangeOf(entry)} ${kind} ${owner === undefined ? name : labelOf(entry)}`;
  });
}

interface UseSearch {
  name: string;
  onlyCalls: boolean;
  /** Every definition of the name, and those of them that were asked about. */
  namesakes: Entry[];
  targets: Entry[];
  cwd: string;
}

const MOST_PLACES = 2;

/** The uses of the targets: first those that the code around them bears out, then those that only share the name. */
function useRows(files: SourceFile[], search: UseSearch): { rows: string[]; notes: string[] } {
  const { namesakes, targets, cwd } = search;
  const wanted = new Set(targets.map(labelOf));
  const [sure, unsure] = [new Set<string>(), new Set<string>()];
  let others = 0;
  let uncalled = 0;
  for (const file of files.toSorted(
    (left, right) => Number(left.path > right.path) - Number(left.path < right.path),
  )) {
    const lineOf = lineFinder(file.text);
    for (const use of usesIn(file, search)) {
      const isWanted = !search.onlyCalls || isCall(use);
      const { entries, byNameAlone } = resolveUse(use, namesakes);
      const meant = entries.find((entry) => wanted.has(labelOf(entry)));
      if (meant === undefined && targets.length < namesakes.length) {
        others += Number(isWanted);
        continue;
      }
      if (!isWanted) {
        uncalled += Number(!file.imports.some(({ start, end }) => start <= use.offset && use.offset < end));
        continue;
      }
      const around = entryAround(file, use.offset);
      const which = meant && !byNameAlone && wanted.size > 1 ? ` (means ${labelOf(meant)})` : "";
      const place = `${nameOf(file, cwd)}:${lineOf(use.offset)}${around ? ` in ${labelOf(around)}` : ""}`;
      (byNameAlone ? unsure : sure).add(`${place}${which}: ${excerpt(file, use.offset)}`);
    }
  }
  const doubtful = [...unsure].filter((row) => !sure.has(row));
  return {
    rows: [...sure, ...(doubtful.length > 0 ? ["Matched by name alone:", ...doubtful] : [])],
    notes: [
      ...(others > 0 ? [`[Left out ${plural(others, "use")} of another ${search.name}]`] : []),
      // A function that is only passed as a value would otherwise look unused.
      ...(uncalled > 0 ? [`[Relation references shows ${plural(uncalled, "more use")}]`] : []),
    ],
  };
}

function usesIn(file: SourceFile, { name }: UseSearch): Use[] {
  // The name on an `impl` block is a use of the type.
  const defining = file.entries.filter(
    ({ definition }) => definition.name === name && definition.kind !== "impl",
  );
  const defined = new Set(defining.map(({ definition }) => definition.nameStart));
  return [...occurrences(file.text, name)]
    .filter((offset) => file.names.has(offset) && !defined.has(offset) && !isPhpVariable(file, offset))
    .map((offset) => ({ file, offset, name }));
}

/** `$f` has nothing to do with `f`, though `A::$f` is a field. */
function isPhpVariable({ text }: SourceFile, offset: number): boolean {
  return text[offset - 1] === "$" && text[offset - 2] !== ":";
}

/** Ruby calls a method by its bare name, and makes an object with `.new`. */
function isCall({ file, offset, name }: Use): boolean {
  const isRuby = /\.(rb|rake|gemspec)$/.test(file.path);
  const isBare = isRuby && (!/^[A-Z]/.test(name) || file.text.startsWith(".new", offset + name.length));
  return isBare || file.calls.has(offset);
}

function callsIn(entry: Entry): Use[] {
  const { file } = entry;
  const calls = [...file.calls].filter(([offset]) => contains(entry, offset));
  return calls
    .map(([offset, name]) => ({ file, offset, name }))
    .sort((left, right) => left.offset - right.offset);
}

/** A row for each thing that `caller` calls, with the lines of the calls and where it is defined. */
function calleeRows(caller: Entry, files: SourceFile[], cwd: string): string[] {
  const entries = [...new Set([caller.file, ...files])].flatMap((file) => file.entries);
  const callable = entries.filter(
    ({ definition }) => !/^(impl|namespace|module|constructor)$/.test(definition.kind),
  );
  const byName = Map.groupBy(callable, ({ definition }) => definition.name);
  const lineOf = lineFinder(caller.file.text);
  const lines = new Map<string, Set<number>>();
  const unknown = new Set<string>();
  for (const use of callsIn(caller)) {
    const callee = describeCallee(use, byName.get(use.name) ?? [], cwd);
    if (callee === undefined) {
      unknown.add(use.name);
    } else {
      lines.set(callee, (lines.get(callee) ?? new Set<number>()).add(lineOf(use.offset)));
    }
  }
  const rows = [...lines].map(
    ([callee, at]) => `  line ${[...at].slice(0, 5).join(", ")}${at.size > 5 ? ", …" : ""}: ${callee}`,
  );
  const rest =
    unknown.size > 0
      ? [
          `  No definition found for: ${[...unknown].slice(0, 60).join(", ")}${unknown.size > 60 ? ", …" : ""}`,
        ]
      : [];
  return rows.length + rest.length > 0 ? [...rows, ...rest] : ["  nothing"];
}

function describeCallee(use: Use, namesakes: Entry[], cwd: string): string | undefined {
  const { entries, byNameAlone } = resolveUse(use, namesakes);
  const labels = new Set(entries.map(labelOf));
  // A prototype stands for the definition, wherever that is.
  const hasBody = ({ definition }: Entry) => !definition.isDeclaration;
  const bodies = entries.some(hasBody)
    ? entries.filter(hasBody)
    : namesakes.filter((entry) => hasBody(entry) && labels.has(labelOf(entry)));
  const shown = bodies.length > 0 ? bodies : entries;
  if (shown.length === 0) {
    return undefined;
  }
  if (byNameAlone && shown.length > MOST_PLACES) {
    return `${use.name}, defined in several places (by name alone)`;
  }
  const places = shown.slice(0, MOST_PLACES).map((entry) => `${labelOf(entry)} ${placeOf(entry, cwd)}`);
  const more = shown.length > MOST_PLACES ? ` or ${shown.length - MOST_PLACES} more` : "";
  return `${places.join(" or ")}${more}${byNameAlone ? " (by name alone)" : ""}`;
}
