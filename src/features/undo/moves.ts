// What has no copy can still come back if it was only moved, and what is left of it must never be removed.
import { isWithin } from "../../core/within.ts";
import type { Transition, Version } from "./history.ts";
import { isSameNode, statsAt } from "./version.ts";

/** Something with no copy that was at `path`, and what the same changes made of it. */
export interface Remains {
  path: string;
  version: Version;
  at: string;
  /** It is the very same file or folder, it replaced nothing, and its old name is free. */
  canReturn: boolean;
}

export function findRemains(changes: Transition[]): Remains[] {
  const lost = changes.filter(({ before }) => before?.kind === "unheld" && before.inode !== undefined);
  const left = lost.length > 0 ? changes.filter(({ after }) => after !== undefined) : [];
  const places = left.map(({ path, before }) => ({ at: path, isNew: !before, stats: statsAt(path) }));
  return lost.flatMap(({ path, before: version, after }) => {
    const moved = places.find(({ at, stats }) => at !== path && isSameNode(version, stats));
    // As after `gzip` or `xz`.
    const packed = places.find(({ at, isNew }) => isNew && after === undefined && at.startsWith(`${path}.`));
    const at = (moved ?? packed)?.at;
    // Where the disk keeps no time of birth, the number may belong to another file by now.
    const canReturn = moved?.isNew === true && version?.born !== 0 && statsAt(path) === undefined;
    return version && at !== undefined ? [{ path, version, at, canReturn }] : [];
  });
}

export function isPartOf({ path, at }: Remains, name: string): boolean {
  return name === path || isWithin(at, name);
}
