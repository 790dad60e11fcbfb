const SPECIAL = [/[[\]]/g, /[[\]{}]/g];

/** A glob as in `.gitignore`: with no slash it fits a name at any depth, and a leading `!` negates. */
export class PathPattern {
  readonly negated: boolean;
  readonly #whole: Bun.Glob[];
  /** For each part of the pattern, the glob that ends there. */
  readonly #stages: { glob: Bun.Glob; isName: boolean; isLast: boolean }[];

  constructor(pattern: string) {
    this.negated = pattern.startsWith("!");
    const readings = readingsOf(pattern.slice(this.negated ? 1 : 0).normalize());
    this.#whole = readings.map((reading) => new Bun.Glob(reading));
    this.#stages = readings.flatMap((reading) =>
      reading.split("/").map((part, index, parts) => ({
        glob: new Bun.Glob(parts.slice(0, index + 1).join("/")),
        isName: !/[*?]/.test(part),
        isLast: index === parts.length - 1,
      })),
    );
  }

  /** `names` are the ways to write one file's path. */
  fits(names: string[]): boolean {
    return this.#whole.some((glob) => fitsAny(glob, names)) !== this.negated;
  }

  /** Whether a file that fits could lie in this folder. */
  passesThrough(names: string[]): boolean {
    return this.negated || this.#stages.some(({ glob, isLast }) => !isLast && fitsAny(glob, names));
  }

  /** Whether the pattern spells out this file or folder, as `dist/*.js` does `dist`. */
  spellsOut(names: string[], isFolder: boolean): boolean {
    return (
      !this.negated &&
      this.#stages.some(({ glob, isName, isLast }) => isName && isLast !== isFolder && fitsAny(glob, names))
    );
  }
}

/** A Mac often stores é as two characters, and a model writes one. */
function fitsAny(glob: Bun.Glob, names: string[]): boolean {
  return names.some((name) => glob.match(name.normalize()));
}

/** Brackets and braces are also parts of names, as in `[id]/page.tsx`, and a comma may part several patterns. */
function readingsOf(pattern: string): string[] {
  const listed = pattern.includes("{") ? [] : pattern.split(/\s*,\s*/).filter(Boolean);
  const readings = [pattern, ...listed].map(anchor).flatMap((glob) => {
    const cut = glob.lastIndexOf("/");
    const escaped = SPECIAL.flatMap((special) => [
      glob.replace(special, "\\$&"),
      glob.slice(0, cut).replace(special, "\\$&") + glob.slice(cut),
    ]);
    return [glob, ...escaped];
  });
  return [...new Set(readings)];
}

function anchor(pattern: string): string {
  return pattern.includes("/") ? pattern.replace(/^(?:\.\/)+/, "").replace(/\/$/, "/**") : `**/${pattern}`;
}
