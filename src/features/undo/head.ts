import { join } from "node:path";
import { findGitDirectories } from "../../platform/git-directories.ts";
import { readSmallText } from "../../platform/files/entry.ts";
import { orUndefined } from "../../core/failure.ts";
import type { Head } from "./history.ts";

const MOST_BYTES = 100_000_000;

const textOf = (path: string) => orUndefined(() => readSmallText(path, MOST_BYTES).trim());

/** Read from git's files, since starting git would cost more than most edits do. Undefined outside a repository. */
export function headAt(folder: string): Head | undefined {
  const git = findGitDirectories(folder);
  const head = git && textOf(join(git.own, "HEAD"));
  if (git === undefined || head === undefined) {
    return undefined;
  }
  const ref = /^ref: (refs\/(?!.*\.\.).+)$/.exec(head)?.[1];
  const commit = ref === undefined ? head : (textOf(join(git.common, ref)) ?? packedRef(git.common, ref));
  if (/^[0-9a-f]{40,64}$/.test(commit)) {
    return { folder, commit };
  }
  // A reftable is binary. Its list of tables changes when any ref does, which errs on the side of asking.
  const tables = [git.own, git.common].flatMap((each) => textOf(join(each, "reftable/tables.list")) ?? []);
  return { folder, commit: tables.length > 0 ? `reftable ${Bun.hash(tables.join())}` : "" };
}

function packedRef(common: string, ref: string): string {
  const lines = textOf(join(common, "packed-refs"))?.split("\n");
  return lines?.find((line) => line.endsWith(` ${ref}`))?.split(" ")[0] ?? "";
}

/** Says how HEAD has moved since it was `then`, if it has. */
export function describeMove(then: Head | undefined): string | undefined {
  const now = then && headAt(then.folder);
  if (then === undefined || now === undefined || now.commit === then.commit) {
    return undefined;
  }
  const short = ({ commit }: Head) => commit.slice(0, 7) || "no commit";
  return now.commit.startsWith("reftable")
    ? "HEAD or another ref has moved"
    : `HEAD has moved from ${short(then)} to ${short(now)}`;
}
