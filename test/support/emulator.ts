const TOKEN = /\x1b\[([0-?]*)[ -/]*([@-~])|\x1b\][^\x07]*\x07|[\r\n]|[^\x1b\r\n]+/g;
const graphemes = new Intl.Segmenter();

/** Plays `output` on a terminal of `columns` cells and endless height. It knows the codes that plank and clack use. */
export function emulate(output, columns) {
  const rows = [];
  let [row, column] = [0, 0];
  const cells = () => (rows[row] ??= []);
  const eraseRight = () => cells().splice(column);
  const controls = {
    A: (count) => (row = Math.max(0, row - (count || 1))),
    B: (count) => (row += count || 1),
    C: (count) => (column = Math.min(columns - 1, column + (count || 1))),
    D: (count) => (column = Math.max(0, column - (count || 1))),
    G: (count) => (column = (count || 1) - 1),
    J: () => eraseRight() && rows.splice(row + 1),
    K: (mode) => (mode === 2 ? cells().splice(0) : eraseRight()),
  };
  const put = (grapheme) => {
    const width = Bun.stringWidth(grapheme);
    if (column + width > columns) {
      [row, column] = [row + 1, 0];
    }
    for (let cell = 0; cell < width; cell++) {
      cells()[column++] = cell === 0 ? grapheme : "";
    }
  };
  for (const [token, parameter, command] of output.matchAll(TOKEN)) {
    if (token.startsWith("\x1b")) {
      controls[command]?.(Number(parameter));
    } else if (token === "\r") {
      column = 0;
    } else if (token === "\n") {
      row += 1;
    } else {
      Array.from(graphemes.segment(token), ({ segment }) => segment).forEach(put);
    }
  }
  const lines = Array.from(rows, (line = []) =>
    Array.from(line, (cell = " ") => cell)
      .join("")
      .trimEnd(),
  );
  return { text: lines.join("\n").trimEnd(), lines, cursor: { row, column } };
}
