const SPLIT_ENDING = /-(\d{5})-of-(\d{5})\.gguf$/;

export interface SplitName {
  /** The path without its part numbers and `.gguf`. All parts of a model share it. */
  stem: string;
  /** Counted from 1. */
  part: number;
  parts: number;
}

export function parseSplitName(path: string): SplitName {
  const match = SPLIT_ENDING.exec(path);
  if (match === null) {
    return { stem: path.replace(/\.gguf$/i, ""), part: 1, parts: 1 };
  }
  return { stem: path.slice(0, match.index), part: Number(match[1]), parts: Number(match[2]) };
}

/** The paths of all parts of the model that `path` belongs to, in order. */
export function allParts(path: string): string[] {
  const { stem, parts } = parseSplitName(path);
  if (parts <= 1) {
    return [path];
  }
  const padded = (number: number) => String(number).padStart(5, "0");
  return Array.from({ length: parts }, (_, index) => `${stem}-${padded(index + 1)}-of-${padded(parts)}.gguf`);
}
