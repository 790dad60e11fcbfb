import type { Piece } from "../layout/piece.ts";

/** Radians. Runs that differ by less belong to the same slightly skewed text. */
const SAME_DIRECTION = 0.06;

/** Text in one direction, in the page's own coordinates, where y points up. */
export interface Run extends Pick<Piece, "text" | "size" | "bold" | "fixed" | "spaced"> {
  /** Where the baseline starts. */
  x: number;
  y: number;
  angle: number;
  length: number;
}

/** Groups runs by direction and turns each group upright. The one with the most text comes first. */
export function intoFrames(runs: Run[]): Piece[][] {
  const groups: { angle: number; characters: number; turn: number; runs: Run[] }[] = [];
  for (const run of runs) {
    let group = groups.find(({ angle }) => Math.abs(turnBetween(angle, run.angle)) < SAME_DIRECTION);
    if (group === undefined) {
      group = { angle: run.angle, characters: 0, turn: 0, runs: [] };
      groups.push(group);
    }
    group.runs.push(run);
    group.characters += run.text.length;
    group.turn += turnBetween(group.angle, run.angle) * run.text.length;
  }
  return groups
    .sort((left, right) => right.characters - left.characters)
    .map((group) => upright(group.runs, group.angle + group.turn / group.characters));
}

function turnBetween(from: number, to: number): number {
  const turn = to - from;
  return turn - 2 * Math.PI * Math.round(turn / (2 * Math.PI));
}

function upright(runs: Run[], angle: number): Piece[] {
  const cos = Math.cos(angle);
  const sin = Math.sin(angle);
  return runs.map(({ text, x, y, length, size, bold, fixed, spaced }, order) => {
    const left = x * cos + y * sin;
    return {
      text,
      left,
      right: left + length,
      baseline: x * sin - y * cos,
      size,
      bold,
      fixed,
      spaced,
      order,
    };
  });
}
