import { reveal } from "../../../core/sanitize.ts";
import { plural } from "../../../core/text.ts";
import type { Display, FileDiff } from "../../../core/tool.ts";
import { clip, fold, style } from "./style.ts";

const MOST_CARD_LINES = 40;
const MOST_CHANGED_ROWS = 3;
const VERBS = { create: "Create", update: "Update", delete: "Delete" };

/** An `exact` card is for approval: it leaves nothing out. */
export function renderCard(display: Display, width: number, exact: boolean): string[] {
  if (display.kind === "diff") {
    return display.files.flatMap((file) => renderDiff(file, width, exact));
  }
  const lines = reveal(display.command).split("\n");
  return lines.flatMap((line, index) =>
    gutter(index === 0 ? "  $ " : "  > ", fold(style.bold(line), width - 4)),
  );
}

function renderDiff(file: FileDiff, width: number, exact: boolean): string[] {
  const counts = [
    ...(file.added > 0 ? [style.green(`+${file.added}`)] : []),
    ...(file.removed > 0 ? [style.red(`-${file.removed}`)] : []),
  ];
  const path = reveal(file.path).replaceAll("\n", "^J");
  const title = [`● ${VERBS[file.change]}`, style.bold(path), ...counts].join(" ");
  const lines = numberLines(file.hunks);
  const shown = exact ? lines : lines.slice(0, MOST_CARD_LINES);
  const digits = shown.reduce((most, { number }) => Math.max(most, number.length), 1);
  const room = width - digits - 3;
  const rows = shown.flatMap(({ number, text }) => {
    const painted = paint(reveal(exact ? text : text.replace(/\r$/, "")));
    // Cut to one row, the old line and the new may look the same.
    const mostRows = file.change === "update" && /^[-+]/.test(text) ? MOST_CHANGED_ROWS : 1;
    return gutter(
      `  ${number.padStart(digits)} `,
      exact ? fold(painted, room) : foldWithin(painted, room, mostRows),
    );
  });
  const hidden = lines.length - shown.length;
  return [title, ...rows, ...(hidden > 0 ? [style.dim(`  … ${plural(hidden, "more line")}`)] : [])];
}

function foldWithin(line: string, width: number, mostRows: number): string[] {
  const rows = fold(clip(line, width * mostRows + 1), width);
  const last = rows.splice(mostRows - 1).join("");
  return last === "" && rows.length > 0 ? rows : [...rows, clip(last, width)];
}

/** A removed line has its old number, and any other its new one. */
function numberLines(hunks: string): { number: string; text: string }[] {
  let [before, after] = [1, 1];
  const lines = hunks === "" ? [] : hunks.replace(/\n$/, "").split("\n");
  return lines.flatMap((text, index) => {
    const header = /^@@ -(\d+)\S* \+(\d+)/.exec(text);
    if (header !== null) {
      [before, after] = [Number(header[1]), Number(header[2])];
      return index === 0 ? [] : [{ number: "⋮", text: "" }];
    }
    if (!/^[-+ ]/.test(text)) {
      return [{ number: "", text }];
    }
    const number = String(text.startsWith("-") ? before : after);
    before += text.startsWith("+") ? 0 : 1;
    after += text.startsWith("-") ? 0 : 1;
    return [{ number, text }];
  });
}

function paint(line: string): string {
  if (line.startsWith("+")) {
    return style.green(line);
  }
  return line.startsWith("-") ? style.red(line) : style.dim(line);
}

function gutter(label: string, rows: string[]): string[] {
  return rows.map((row, index) => (index === 0 ? style.dim(label) : " ".repeat(label.length)) + row);
}
