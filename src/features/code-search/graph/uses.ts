import { lineFinder } from "../../../core/lines.ts";
import { plural } from "../../../core/text.ts";
import { type Use, resolveUse } from "./resolve.ts";
import { excerpt, nameOf } from "./rows.ts";
import { type Entry, type SourceFile, entryAround, labelOf } from "./source-file.ts";
import { occurrences } from "./symbol.ts";

export interface UseSearch {
  name: string;
  onlyCalls: boolean;
  /** Every definition of the name, and those of them that were asked about. */
  namesakes: Entry[];
  targets: Entry[];
  cwd: string;
}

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
