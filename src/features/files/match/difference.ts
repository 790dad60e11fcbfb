// An edit whose context is wrong, though what it changes is plain: `old` leaves out a docstring, say.
import type { Splice } from "../../../platform/files/text-file.ts";
import { type Replacement, foldLookalikes } from "./locate.ts";
import { restyle } from "./restyle.ts";

/** Further apart, two lines are not each other's context. */
const MOST_SKIPPED_LINES = 40;
const LARGEST_TEXT = 2_000_000;
const LONGEST_EDIT = 20_000;

/** A line that is not blank. */
interface Row {
  line: string;
  /** As it is compared. */
  key: string;
  indentation: number;
  start: number;
  end: number;
}

/** Rows of `old` that stand together in the file: one line of context, or lines that change, with their `fresh` ones. */
interface Piece {
  rows: Row[];
  fresh?: Row[];
  /** The index of its first row in the file, once it is known. */
  at?: number;
}

/**
 * The change that `new` makes to `old`, if the lines that it replaces occur once in `text`, and the rest of `old` is
 * found around them. An insertion has only its context to place it, so it is never guessed at.
 */
export function locateDifference(text: string, edit: Replacement): Splice | undefined {
  if (text.length > LARGEST_TEXT || edit.old.length > LONGEST_EDIT) {
    return undefined;
  }
  const file = rowsOf(text);
  const pieces = piecesOf(rowsOf(edit.old), rowsOf(edit.new));
  const changes = pieces.filter(({ fresh }) => fresh !== undefined);
  for (const change of changes) {
    const places = change.rows.length === 0 ? [] : [...file.keys()].filter((at) => fits(file, change, at));
    if (places.length !== 1) {
      return undefined;
    }
    change.at = places[0];
  }
  placeContext(file, pieces);
  return changes.length > 0 && isConvincing(file, pieces) ? spliceOf(text, file, changes, edit) : undefined;
}

function rowsOf(text: string): Row[] {
  return [...text.matchAll(/[^\n]+/g)]
    .map(({ 0: line, index: start }) => ({
      line,
      key: foldLookalikes(line).trim().replaceAll(/\s+/g, " "),
      indentation: line.length - line.trimStart().length,
      start,
      end: start + line.length,
    }))
    .filter(({ key }) => key !== "");
}

function piecesOf(old: Row[], fresh: Row[]): Piece[] {
  const pieces: Piece[] = [];
  const linesOf = (rows: Row[]) => rows.map(({ line }) => line.trimEnd());
  let [passed, reached] = [0, 0];
  for (const { added, removed, count } of Bun.diff.arrays(linesOf(old), linesOf(fresh))) {
    const rows = added ? [] : old.slice(passed, (passed += count));
    const coming = removed ? [] : fresh.slice(reached, (reached += count));
    const last = pieces.at(-1);
    if (!added && !removed) {
      pieces.push(...rows.map((row) => ({ rows: [row] })));
    } else if (last?.fresh) {
      last.rows.push(...rows);
      last.fresh.push(...coming);
    } else {
      pieces.push({ rows, fresh: coming });
    }
  }
  return pieces;
}

function fits(file: Row[], { rows }: Piece, at: number): boolean {
  return rows.every(({ key }, offset) => file[at + offset]?.key === key);
}

/** Outwards from the first change, each line of context takes the nearest place that it fits. */
function placeContext(file: Row[], pieces: Piece[]): void {
  const first = pieces.findIndex(({ fresh }) => fresh !== undefined);
  for (const [step, side] of [
    [1, pieces.slice(first)],
    [-1, pieces.slice(0, first + 1).reverse()],
  ] as const) {
    let edge = 0;
    for (const piece of side) {
      const reach = Array.from({ length: MOST_SKIPPED_LINES + 1 }, (_, gap) => edge + step * (gap + 1));
      piece.at ??= reach.find((at) => fits(file, piece, at));
      edge = piece.at === undefined ? edge : piece.at + (step === 1 ? piece.rows.length - 1 : 0);
    }
  }
}

function isConvincing(file: Row[], pieces: Piece[]): boolean {
  const placed = pieces.filter(({ at }) => at !== undefined);
  const found = placed.filter(({ fresh, rows }) => !fresh && /\p{L}/u.test(rows[0]?.key ?? ""));
  const missing = pieces.filter(({ at }) => at === undefined).flatMap(({ rows }) => rows);
  const changed = pieces.flatMap(({ fresh, rows }) => (fresh ? rows : []));
  const fresh = new Set(pieces.flatMap((piece) => piece.fresh ?? []).map(({ key }) => key));
  // A line that the file has elsewhere, or one that heads the block, says that another place is meant.
  const misleads = ({ key, indentation }: Row) =>
    file.some((row) => row.key === key) || changed.some((row) => row.indentation > indentation);
  return (
    found.length >= Math.max(1, missing.length) &&
    !missing.some(misleads) &&
    placed.slice(1).every((piece, index) => adjoins(file, placed[index] ?? piece, piece, fresh))
  );
}

/** Whether the lines that `old` skips between two pieces lie within one block, and `new` does not add them again. */
function adjoins(file: Row[], earlier: Piece, { at: to = 0 }: Piece, fresh: Set<string>): boolean {
  const from = (earlier.at ?? 0) + earlier.rows.length;
  const [above = 0, below = 0] = [file[from - 1]?.indentation, file[to]?.indentation];
  const shallowest = above === below ? above : Math.min(above, below) + 1;
  return (
    from <= to &&
    to - from <= MOST_SKIPPED_LINES &&
    file.slice(from, to).every(({ key, indentation }) => indentation >= shallowest && !fresh.has(key))
  );
}

function spliceOf(text: string, file: Row[], changes: Piece[], edit: Replacement): Splice | undefined {
  const span = (rows: Row[]) => [rows[0]?.start ?? 0, rows.at(-1)?.end ?? 0] as const;
  const start = file[changes[0]?.at ?? 0]?.start ?? 0;
  const splice = { start, end: start, text: "" };
  for (const { rows, fresh = [], at = 0 } of changes) {
    const [from, to] = span(file.slice(at, at + rows.length));
    const [old, found] = [edit.old.slice(...span(rows)), text.slice(from, to)];
    // If `old` starts at the first visible character, nothing tells how the further lines of `new` are indented.
    if (rows[0]?.start === 0 && /^\S/.test(old) && /^\s/.test(found) && fresh.length > rows.length) {
      return undefined;
    }
    const replacement = restyle({ old, new: edit.new.slice(...span(fresh)), found, startsLine: true }, text);
    splice.text += text.slice(splice.end, from) + replacement;
    splice.end = fresh.length === 0 ? Math.min(to + 1, text.length) : to;
  }
  return splice;
}
