import { Failure } from "../../core/failure.ts";
import { headWithin } from "../../core/text.ts";
import { type GitArguments, type GitOptions, runCheckoutGit } from "../../platform/git.ts";

const MOST_COMPLAINT_TOKENS = 200;
/** The status with which a query answers that it found nothing. */
const NONE_FOUND = 1;

/** What the command prints. If it fails, git's own words are the error. */
export async function git(
  folder: string,
  args: GitArguments,
  options: GitOptions = {},
  worstStatus = 0,
): Promise<string> {
  const { status, stdout, stderr } = await runCheckoutGit(folder, args, options);
  if (status > worstStatus) {
    const complaint = headWithin(stderr.replaceAll(/\p{Cc}+/gu, " ").trim(), MOST_COMPLAINT_TOKENS);
    const outcome = options.signal?.aborted
      ? "was interrupted"
      : `failed: ${complaint || `status ${status}`}`;
    throw new Failure(`git ${args[0]} ${outcome}`);
  }
  return stdout;
}

/** The commit that a ref names, if there is one. */
export async function commitOf(folder: string, ref: string): Promise<string | undefined> {
  const commit = await git(folder, ["rev-parse", "--verify", "--quiet", `${ref}^{commit}`], {}, NONE_FOUND);
  return commit.trim() || undefined;
}

/** Those of the paths that git ignores. A tracked file never counts. */
export async function ignoredAmong(folder: string, paths: string[]): Promise<string[]> {
  // The opening keeps a name that starts with a colon from being read as a pattern.
  const input = paths.map((path) => `./${path}\0`).join("");
  const ignored =
    input === "" ? "" : await git(folder, ["check-ignore", "--stdin", "-z"], { input }, NONE_FOUND);
  return records(ignored).map((path) => path.replace(/^\.\//, ""));
}

export function records(output: string): string[] {
  return output.split("\0").filter(Boolean);
}
