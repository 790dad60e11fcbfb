import { oneLine } from "../../../core/sanitize.ts";
import { plural } from "../../../core/text.ts";
import { type Layout, layOut } from "../input/editor.ts";
import type { Menu, Prompt } from "../input/prompt.ts";
import { clip, style } from "./style.ts";

const MOST_INPUT_ROWS = 10;
const MOST_MENU_ROWS = 8;
const MARK_WIDTH = 2;

export interface Size {
  columns: number;
  rows: number;
}

/** The line being typed, and under it a menu or else `footer`. */
export function renderInput(prompt: Prompt, footer: string, size: Size): Layout {
  const { text, cursor } = prompt.editor;
  const mostRows = Math.max(1, Math.min(MOST_INPUT_ROWS, Math.floor(size.rows / 2) - 1));
  // The last column stays free for the cursor.
  const layout = layOut(text, cursor, size.columns - MARK_WIDTH - 1, mostRows);
  const rows = layout.rows.map((row, index) => `${index === 0 ? style.cyan("›") : " "} ${row}`);
  const below = rowsBelow(prompt, rows.length >= mostRows && mostRows > 1, mostRows) ?? [footer];
  return {
    rows: [...rows, ...below.map((row) => clip(row, size.columns - 1))],
    cursor: { row: layout.cursor.row, column: layout.cursor.column + MARK_WIDTH },
  };
}

function rowsBelow(prompt: Prompt, full: boolean, mostRows: number): string[] | undefined {
  const menu = prompt.menu();
  if (prompt.query !== undefined) {
    return [`${style.dim("  Search history:")} ${oneLine(prompt.query)}`];
  }
  if (menu !== undefined) {
    return renderMenu(menu, Math.min(mostRows, MOST_MENU_ROWS));
  }
  const { text } = prompt.editor;
  return full
    ? [style.dim(`  ${plural(text.split("\n").length, "line")}, ${plural(text.length, "character")}`)]
    : undefined;
}

function renderMenu({ candidates, selected }: Menu, mostRows: number): string[] {
  const first = Math.max(0, selected + 1 - mostRows);
  const shown = candidates.slice(first, first + mostRows);
  const width = Math.max(...shown.map(({ label }) => label.length));
  const rows = shown.map(({ label, hint = "" }, index) => {
    const name = oneLine(label).padEnd(width);
    return `  ${first + index === selected ? style.cyan(name) : name}  ${style.dim(oneLine(hint))}`;
  });
  const hidden = candidates.length - first - shown.length;
  return hidden > 0 ? [...rows, style.dim(`  … ${hidden} more`)] : rows;
}
