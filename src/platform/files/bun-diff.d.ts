/** The part of `Bun.diff` that plank uses; bun-types lacks it. */
declare module "bun" {
  interface DiffPart<Value> {
    value: Value;
    added: boolean;
    removed: boolean;
    count: number;
  }

  interface DiffHunk {
    oldStart: number;
    oldLines: number;
    newStart: number;
    newLines: number;
    lines: string[];
  }

  const diff: {
    arrays(before: string[], after: string[]): DiffPart<string[]>[];
    lines(before: string, after: string): DiffPart<string>[];
    hunks(before: string, after: string, options: { context: number }): DiffHunk[];
  };
}
