import picocolors from "picocolors";

const { NO_COLOR, TERM } = process.env;

export const style = picocolors.createColors(process.stdout.isTTY === true && !NO_COLOR && TERM !== "dumb");

function expandTabs(text: string): string {
  return text.replaceAll("\t", "    ");
}

/** At most one row of `width` cells. */
export function clip(text: string, width: number): string {
  const cut = (cells: number) => Bun.sliceAnsi(expandTabs(text), 0, Math.max(1, cells), "…");
  const row = cut(width);
  // A wide character that starts in the last cell is kept whole.
  return Bun.stringWidth(row) > width ? cut(width - 1) : row;
}

/** Breaks prose between words. Rows after the first start with `hanging`. */
export function wrap(
  text: string,
  width: number,
  lead = "",
  hanging = " ".repeat(Bun.stringWidth(lead)),
): string[] {
  const room = Math.max(2, width - Bun.stringWidth(lead));
  const rows = Bun.wrapAnsi(expandTabs(text), room, { hard: true }).split("\n");
  return rows.map((row, index) => (index === 0 ? lead : hanging) + row);
}

/** Breaks code at the edge, and keeps every space. */
export function fold(text: string, width: number): string[] {
  const options = { hard: true, wordWrap: false, trim: false };
  return Bun.wrapAnsi(expandTabs(text), Math.max(2, width), options).split("\n");
}

/** Breaks a row of a report between words, under its last column. A word too long for that stays whole. */
export function wrapRow(row: string, width: number): string[] {
  const line = expandTabs(row);
  if (Bun.stringWidth(line) <= width) {
    return [row];
  }
  const lead = /^.* {2}(?=\S)|^[-*] /.exec(line.slice(0, width / 2))?.[0] ?? "";
  const indent = Bun.stringWidth(lead);
  const rows = Bun.wrapAnsi(line.slice(lead.length), Math.max(2, width - indent)).split("\n");
  return rows.map((text, index) => (index === 0 ? lead : " ".repeat(indent)) + text);
}

export function formatSeconds(seconds: number): string {
  const whole = Math.round(seconds);
  return whole < 60 ? `${whole}s` : `${Math.floor(whole / 60)}m ${whole % 60}s`;
}
