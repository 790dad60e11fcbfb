import { Failure } from "../../../core/failure.ts";
import { plural } from "../../../core/text.ts";
import type { IndexParts } from "./parts.ts";
import { readSource, stampAt } from "./source.ts";
import type { FileRow, Store } from "./store.ts";

/** How the tree differs from the index. Paths are relative to the root. */
export interface Survey {
  /** New, or with other content. */
  changed: string[];
  /** The same content under a new stamp. */
  touched: FileRow[];
  deleted: string[];
  /** In the index and still on disk, but now ignored or denied. */
  withdrawn: string[];
  /** How many files the rules keep out. */
  sensitive: number;
}

export interface Tree {
  root: string;
  parts: IndexParts;
  store: Store;
}

export class Unreadable extends Failure {}

/** When the rules close the whole project, as unreadable ones do, the index is left as it is and not emptied. */
export function requireReadable(parts: IndexParts, root: string): void {
  if (!parts.admits(root)) {
    throw new Unreadable(`The permission rules do not let plank read ${root} without asking.`);
  }
}

export async function listTree(parts: IndexParts, root: string, signal: AbortSignal): Promise<string[]> {
  const listed = await parts.listFiles(root, signal);
  const most = parts.limits().files;
  if (listed.length > most) {
    const found = plural(listed.length, "file");
    throw new Failure(`${root} holds ${found}, and index.maxFiles is ${most}. Ignore some, or raise it.`);
  }
  return listed;
}

/** Costs one `lstat` a file, made while ripgrep walks the tree. Only a file with a new stamp is read. */
export async function surveyTree(
  { root, parts, store }: Tree,
  known: Map<string, FileRow>,
  listing: Promise<string[]> | string[],
): Promise<Survey> {
  const { fileBytes } = parts.limits();
  const sameLimit = store.fact("fileBytes") === String(fileBytes);
  const sameRules = store.fact("rules") === parts.rules();
  const suspects = new Set<FileRow>();
  for (const row of known.values()) {
    if (!sameLimit || stampAt(`${root}/${row.path}`) !== row.stamp) {
      suspects.add(row);
    }
  }
  const listed = await listing;
  const admitted = listed.filter((path) => (sameRules && known.has(path)) || parts.admits(`${root}/${path}`));
  const sensitive = listed.length - admitted.length;
  const survey: Survey = { changed: [], touched: [], deleted: [], withdrawn: [], sensitive };
  let stillThere = 0;
  for (const path of admitted) {
    const row = known.get(path);
    stillThere += row === undefined ? 0 : 1;
    if (row === undefined) {
      survey.changed.push(path);
    } else if (suspects.has(row)) {
      compare(survey, row, readSource(`${root}/${path}`, fileBytes));
    }
  }
  for (const path of stillThere < known.size ? new Set(known.keys()).difference(new Set(admitted)) : []) {
    (stampAt(`${root}/${path}`) === undefined ? survey.deleted : survey.withdrawn).push(path);
  }
  return survey;
}

function compare(survey: Survey, row: FileRow, { stamp, hash }: Pick<FileRow, "stamp" | "hash">): void {
  if (hash !== row.hash) {
    survey.changed.push(row.path);
  } else if (stamp !== row.stamp) {
    survey.touched.push({ ...row, stamp });
  }
}
