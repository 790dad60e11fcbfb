import type { Definition } from "../../core/syntax.ts";
import { estimateTokens } from "../../core/text.ts";

/** Room for the words around the list. */
const FRAME_TOKENS = 25;
/** A definition this short, such as a field or a constant, is the first to be left out. */
const SHORT_LINES = 2;

interface Landmark {
  line: number;
  text: string;
  /** The lowest are listed first when not all fit. */
  rank: number;
}

/** One line within `tokens` that names the definitions from `line` on, each with the line where it starts. */
export function outlineFrom(definitions: Definition[], line: number, tokens: number): string | undefined {
  const landmarks = landmarksOf(definitions, 0).filter((landmark) => landmark.line >= line);
  let room = tokens - FRAME_TOKENS;
  const listed = landmarks
    .toSorted((left, right) => left.rank - right.rank)
    .filter(({ text }) => (room -= estimateTokens(`${text}, `)) >= 0)
    .sort((left, right) => left.line - right.line);
  const more = listed.length < landmarks.length ? `, and ${landmarks.length - listed.length} more` : "";
  return listed.length === 0
    ? undefined
    : `[Further on, by line: ${listed.map(({ text }) => text).join(", ")}${more}]`;
}

function landmarksOf(definitions: Definition[], depth: number): Landmark[] {
  return definitions.flatMap(({ name, startLine: line, endLine, children }) => [
    { line, text: `${line} ${name}`, rank: depth + (endLine - line < SHORT_LINES ? 2 : 0) },
    ...landmarksOf(children, depth + 1),
  ]);
}
