const BRAILLE_BLANK = 0x2800;
/** The bit of each dot in a braille cell, by column and then by row from the top. */
const DOTS = [
  [0x01, 0x02, 0x04, 0x40],
  [0x08, 0x10, 0x20, 0x80],
] as const;

/** A line chart from zero to the largest value, newest at the right. Each cell holds two values. */
export function brailleChart(values: number[], width: number, height: number): string[] {
  const shown = values.slice(-width * 2);
  const top = Math.max(...shown, Number.MIN_VALUE);
  const rows = shown.map((value) => Math.round((1 - value / top) * (height * 4 - 1)));
  const cells = new Uint8Array(width * height);
  for (const [index, row] of rows.entries()) {
    const column = width * 2 - rows.length + index;
    const previous = rows[index - 1] ?? row;
    for (let dot = Math.min(row, previous); dot <= Math.max(row, previous); dot++) {
      const cell = Math.floor(dot / 4) * width + Math.floor(column / 2);
      cells[cell] = (cells[cell] ?? 0) | (DOTS[column % 2]?.[dot % 4] ?? 0);
    }
  }
  return Array.from({ length: height }, (_, line) => {
    const bits = [...cells.subarray(line * width, (line + 1) * width)];
    return String.fromCharCode(...bits.map((dots) => BRAILLE_BLANK + dots));
  });
}
