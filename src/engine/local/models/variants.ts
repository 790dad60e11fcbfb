import { basename } from "node:path";
import { isSafeFileName } from "./reference.ts";

/** One of the models in a repository. */
export interface Variant {
  /** What follows the colon in its reference. No two in a repository share one. */
  quant: string;
  /** The path of every part inside the repository, whether or not the repository has it. */
  names: string[];
}

const QUANT =
  /(?<=^|[-._/])(?:UD-)?(?:[IT]?Q\d(?:_[A-Z0-9]{1,3})*|BF16|FP?16|FP?32|(?:MX|NV)FP4(?:_MOE)?)(?=$|[-._/])/gi;

/** Vision projectors and draft heads are GGUF files too. */
const COMPANION = /mmproj|^(mtp|eagle3|dflash|dspark)-/i;

/** Roughly what each ending adds to the digit in a quantisation's name, in bits a weight. */
const EXTRA_BITS: Record<string, number> = { K_S: 0.6, K_M: 0.85, K_L: 0.95, K_XL: 0.95, K: 0.7, "0": 0.5 };
const DEFAULT_BITS = 4.85;

/** The largest models come in under a hundred. */
const MOST_PARTS = 512;

const SPLIT_ENDING = /-(\d{5})-of-(\d{5})\.gguf$/;

interface SplitName {
  /** The path without its part numbers and `.gguf`. All parts of a model share it. */
  stem: string;
  /** Counted from 1. */
  part: number;
  parts: number;
}

/** The models among a repository's files. */
export function variantsIn(paths: string[]): Variant[] {
  const models = paths.filter(isModelFile);
  const stemOf = (path: string) => parseSplitName(path).stem;
  const taken = new Set<string>();
  // Of two with one quantisation, the shorter name is the plain model, and the other goes by its file's name.
  const ordered = models.toSorted(
    (left, right) => stemOf(left).length - stemOf(right).length || left.length - right.length,
  );
  return [...Map.groupBy(ordered, stemOf)].map(([stem, [path = ""]]) => {
    const label = quantIn(stem) ?? stem;
    const quant = taken.has(label) ? stem : label;
    taken.add(label);
    return { quant, names: allParts(path) };
  });
}

/** The variant that `quant` names, or with no `quant` the one nearest to Q4_K_M. */
export function chooseVariant<Choice extends Variant>(
  variants: Choice[],
  quant: string | undefined,
): Choice | undefined {
  if (quant === undefined) {
    return variants.toSorted((left, right) => distanceFromDefault(left) - distanceFromDefault(right))[0];
  }
  const wanted = quant.toLowerCase();
  const stem = parseSplitName(wanted).stem;
  const stemOf = ({ names: [first = ""] }: Variant) => parseSplitName(first).stem.toLowerCase();
  return (
    variants.find((variant) => variant.quant.toLowerCase() === wanted) ??
    variants.find((variant) => variant.quant.toLowerCase() === `ud-${wanted}`) ??
    variants.find((variant) => stemOf(variant) === stem) ??
    variants.find((variant) => basename(stemOf(variant)) === stem)
  );
}

function isModelFile(path: string): boolean {
  const wellNamed = /\.gguf$/i.test(path) && isSafeFileName(path);
  return wellNamed && parseSplitName(path).parts <= MOST_PARTS && !isCompanion(path);
}

function isCompanion(path: string): boolean {
  const name = basename(path);
  // A model that was made with an importance matrix may say so, but it names its quantisation too.
  return COMPANION.test(name) || (/imatrix/i.test(name) && quantIn(name) === undefined);
}

/** What the files of one model share, whatever their quantisation, and its projector too if that is named for it. */
export function modelKey(path: string): string {
  const stem = parseSplitName(basename(path)).stem;
  return stem
    .replace(QUANT, "")
    .toLowerCase()
    .replaceAll(/mmproj|model|[^\p{L}\p{N}]/gu, "");
}

export function quantIn(name: string): string | undefined {
  return name.match(QUANT)?.at(-1)?.toUpperCase();
}

/** Fewer bits count double: a model that is too coarse is worse than one that is too large. */
function distanceFromDefault({ quant }: Variant): number {
  const label = quantIn(quant) ?? "F16";
  const [, digits = "16", ending = ""] = /(\d+)_?(.*)/.exec(label) ?? [];
  const difference = Number(digits) + (EXTRA_BITS[ending] ?? 0.3) - DEFAULT_BITS;
  const unusual = label === quant && !label.startsWith("UD-") ? 0 : 0.01;
  return (difference < 0 ? -2 * difference : difference) + unusual;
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
