import { type ParseError, parseTree } from "jsonc-parser/lib/esm/main.js";
import { z } from "zod";
import { Failure, orUndefined } from "../../../core/failure.ts";
import { parseJson } from "../../../core/json.ts";
import { lineEnd, lineNumbersAt, lineStart } from "../../../core/lines.ts";
import { type Splice, type TextFile, applySplices } from "../../../platform/files/text-file.ts";
import { formatCells, isMark, isOutputLine, parseCells, storedCell } from "./cells.ts";
import { withCells } from "./rewrite.ts";

const stored = z.object({ cells: z.array(storedCell) });

const EMPTY = `${JSON.stringify({ cells: [], metadata: {}, nbformat: 4, nbformat_minor: 5 }, undefined, 1)}\n`;

/** A Jupyter notebook, which reads and changes like a text file whose text is its cells. */
export class Notebook {
  readonly text: string;
  readonly #file: TextFile;

  /** Undefined for any other file, and for a damaged notebook, which must be mended as text. */
  static of(file: TextFile, path: string): Notebook | undefined {
    const text = cellText(file.text, path);
    return text === undefined ? undefined : new Notebook(file, text);
  }

  private constructor(file: TextFile, text: string) {
    this.#file = file;
    this.text = text;
  }

  /** Those of several matches that are not within an output or a cell's mark. */
  inSources(matches: Splice[]): Splice[] {
    return matches.filter(
      (match) => !isMark(this.#lineAround(match)) && !isOutputLine(this.#lineAround(match)),
    );
  }

  /** The file's bytes after `splices`, which are in order and in terms of `text`. */
  splice(splices: Splice[]): Buffer {
    const text = applySplices(this.text, splices);
    const json = this.#file.text;
    const changed = withCells(json, parseCells(this.text, this.text), parseCells(text, this.text));
    const damages = splices.some((splice) => {
      const line = this.#lineAround(splice);
      const kept = splice.text.includes(this.text.slice(splice.start, splice.end));
      return isOutputLine(line) ? !kept : isMark(line) && splices.length > 1;
    });
    if (damages || (changed === json && text !== this.text)) {
      throw new Failure(
        "this changes no cell's source. Outputs and cell numbers follow from the notebook, and cannot be edited.",
      );
    }
    return this.#file.splice([{ start: 0, end: json.length, text: changed }]);
  }

  /** Empty if the splice spans lines. */
  #lineAround({ start, end }: Splice): string {
    const last = lineEnd(this.text, start);
    return end <= last ? this.text.slice(lineStart(this.text, start), last) : "";
  }
}

/** What `read` shows of a notebook's JSON, if it is that. */
export function cellText(json: string, path: string): string | undefined {
  const cells = isNotebookName(path) ? stored.safeParse(parseJson(json)).data?.cells : undefined;
  return cells && formatCells(cells);
}

/** Why a file with a notebook's name is not one, if it is not. */
export function notebookFault(json: string, path: string): string | undefined {
  if (!isNotebookName(path) || json === "") {
    return undefined;
  }
  const value = parseJson(json);
  const place = stored.safeParse(value).error?.issues[0]?.path;
  if (place === undefined) {
    return undefined;
  }
  const errors: ParseError[] = [];
  orUndefined(() => value ?? parseTree(json, errors, { disallowComments: true }));
  const [line] = lineNumbersAt(
    json,
    errors.slice(0, 1).map(({ offset }) => offset),
  );
  const cause = line
    ? `its JSON breaks at line ${line}`
    : `${place.join(".") || "cells"} is missing or wrong`;
  return `${path} is not a valid notebook of format 4: ${cause}.`;
}

/** Whether `content` for this path is cells as `read` shows them, and not JSON. */
export function isCellText(content: string, path: string): boolean {
  return isNotebookName(path) && /^\s*\[Cell[ ,]/.test(content);
}

export function newNotebook(cells: string): Buffer {
  return Buffer.from(withCells(EMPTY, [], parseCells(cells, "")));
}

export function isNotebookName(path: string): boolean {
  return /\.ipynb$/i.test(path);
}
