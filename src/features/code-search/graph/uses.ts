import { lineFinder } from "../../../core/lines.ts";
import { plural } from "../../../core/text.ts";
import { type Use, resolveUse } from "./resolve.ts";
import { excerpt, nameOf, placeOf } from "./rows.ts";
import { type Entry, type SourceFile, contains, entryAround, labelOf } from "./source-file.ts";
import { occurrences } from "./symbol.ts";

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
export function useRows(files: SourceFile[], search: UseSearch): { rows: string[]; notes: string[] } {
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

export function callsIn(entry: Entry): Use[] {
  const { file } = entry;
  const calls = [...file.calls].filter(([offset]) => contains(entry, offset));
  return calls
    .map(([offset, name]) => ({ file, offset, name }))
    .sort((left, right) => left.offset - right.offset);
}

/** A row for each thing that `caller` calls, with the lines of the calls and where it is defined. */
export function calleeRows(caller: Entry, files: SourceFile[], cwd: string): string[] {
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
