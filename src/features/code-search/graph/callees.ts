import { lineFinder } from "../../../core/lines.ts";
import { type Use, resolveUse } from "./resolve.ts";
import { placeOf } from "./rows.ts";
import { type Entry, type SourceFile, contains, labelOf } from "./source-file.ts";

const MOST_PLACES = 2;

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
