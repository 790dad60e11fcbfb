/** Puts `text` in place of the characters from `start` up to `end`. */
export interface Splice {
  start: number;
  end: number;
  text: string;
}

/** The same change as smaller splices, which leave out every line and edge that stays the same. */
export function narrow(source: string, splice: Splice): Splice[] {
  const splices: Splice[] = [];
  let offset = splice.start;
  // With a line break lent to both sides, a last line can equal one that is no longer last.
  const parts = Bun.diff.lines(`${source.slice(offset, splice.end)}\n`, `${splice.text}\n`);
  for (const { value, added, removed } of parts) {
    const start = offset;
    offset += added ? 0 : value.length;
    const last = splices.at(-1);
    if (!added && !removed) {
      continue;
    }
    if (last?.end === start) {
      last.end = offset;
      last.text += added ? value : "";
    } else {
      splices.push({ start, end: offset, text: added ? value : "" });
    }
  }
  return splices.map((changed) => trimEdges(source, withoutLentBreak(changed, splice)));
}

function withoutLentBreak(part: Splice, whole: Splice): Splice {
  if (part.end <= whole.end) {
    return part;
  }
  const earlierBreak = part.start > whole.start ? "\n" : "";
  return {
    start: part.start - earlierBreak.length,
    end: whole.end,
    text: (earlierBreak + part.text).slice(0, -1),
  };
}

function trimEdges(source: string, { start, end, text }: Splice): Splice {
  const room = Math.min(end - start, text.length);
  let head = 0;
  while (head < room && source[start + head] === text[head]) {
    head += 1;
  }
  head -= isInsidePair(text, head) ? 1 : 0;
  let tail = 0;
  while (tail < room - head && source[end - tail - 1] === text[text.length - tail - 1]) {
    tail += 1;
  }
  tail -= isInsidePair(text, text.length - tail) ? 1 : 0;
  return { start: start + head, end: end - tail, text: text.slice(head, text.length - tail) };
}

function isInsidePair(text: string, offset: number): boolean {
  return (text.codePointAt(offset - 1) ?? 0) > 0xffff;
}
